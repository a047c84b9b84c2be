"""Times feedstock-tool against its peers, as whole processes on one core, in one run: speed.py CORPUS."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.shared import ORACLE, ROOT, TOOL, drawn, program, recipes, run

EXAMPLES = ROOT / "examples"


def in_turns(ours: Sequence[object], theirs: Sequence[object], rounds: int) -> list[tuple[float, float]]:
    """The best run of each. They take turns, so that a slow spell of the machine meets both."""
    runs = [(run(ours, one_core=True), run(theirs, one_core=True)) for _ in range(rounds)]
    return [min(own) for own in zip(*runs, strict=True)]


def compare(title: str, ours: tuple[float, float], theirs: tuple[float, float]) -> None:
    print(
        f"{title}: {ours[0]:.2f} s against {theirs[0]:.2f} s, {theirs[0] / ours[0]:.1f} times as fast",
        flush=True,
    )


def main(corpus: Path) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # so that each side's first run compiles its modules
    smithy = [program("conda-smithy", "conda-smithy"), "recipe-lint"]
    run([*TOOL, "render", EXAMPLES, "--cuda", "12.9", "--maintainer", "conda-forge/cuda"])
    recipe = "feedstocks/tiny-saxpy/recipe"  # six capabilities and four Pythons
    compare("lint, 24 variants", *in_turns([*TOOL, "lint", recipe], [*smithy, recipe], 15))
    renderer = [program("conda-build >=25", "python"), ORACLE, "linux-64", "", recipe]
    compare("matrix, 24 variants", *in_turns([*TOOL, "matrix", recipe], renderer, 5))

    # conda-smithy stops at the first recipe that it crashes on, so it runs in a loop that goes on.
    sample = [feedstock.recipe_folder for feedstock in drawn(recipes(corpus, since=2024), 1000, seed=2)]
    loop = "import contextlib, sys\nfrom conda_smithy.lint_recipe import main\nfor path in sys.argv[1:]:\n"
    loop += "    with contextlib.suppress(Exception): main(path, return_hints=True)"
    theirs = [program("conda-smithy", "python"), "-c", loop, *sample]
    compare("lint, 1,000 recipes", *in_turns([*TOOL, "lint", *sample], theirs, 2))

    many = [feedstock.recipe_folder for feedstock in drawn(recipes(corpus), 10_000, seed=3)]
    for count in (1000, 10_000):
        seconds, memory = run([*TOOL, "lint", *many[:count]])
        print(
            f"lint, {count:,} recipes of any year: {1000 * seconds / count:.1f} ms each, {memory:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder)
