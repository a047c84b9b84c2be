"""Compares our jobs and requirements with conda-build's and rattler-build's.

agreement.py CORPUS HARD PINNING CACHE [SEED]

HARD is a folder of whole feedstocks, which are compared for each linux-64 file of their .ci_support.
PINNING is conda-forge's conda_build_config.yaml. The peers' answers are kept in the folder CACHE.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rattler import MatchSpec

from benchmarks.shared import ORACLE, drawn, program, recipes
from feedstock_tool.recipe.discovery import Feedstock, feedstocks_below
from feedstock_tool.recipe.functions import with_star
from feedstock_tool.recipe.reader import ReadOptions, load_pinning, read_recipe

SECTIONS = ("build", "host", "run")
Package = tuple[object, ...]


def normal(text: str, siblings: set[str], is_v1: bool) -> str:
    """Without a solver, the peers leave pins on sibling outputs open. rattler-build respells match specs."""
    text = " ".join(text.split())
    name = text.partition(" ")[0]
    if name in siblings:
        return name
    return str(MatchSpec(text)) if is_v1 else text


def package(
    name: str, version: str, number: int, lists: dict[str, list[str]], siblings: set[str], is_v1: bool
) -> Package:
    sections = (tuple(sorted({normal(text, siblings, is_v1) for text in lists[s]})) for s in SECTIONS)
    return name, str(version), number, *sections


def ours(feedstock: Feedstock, pinning: Path | None) -> Counter[Package]:
    recipe = read_recipe(feedstock, ReadOptions(platforms=("linux-64",), pinning=load_pinning(pinning)))
    outputs = {(o.name, *o.variant.items()): o for job in recipe.jobs for o in job.outputs}.values()
    names = {output.name for output in outputs}
    return Counter(
        package(
            o.name,
            o.version,
            o.build_number,
            {s: [r.text for r in o.required(s)] for s in SECTIONS},
            names,
            feedstock.is_v1,
        )
        for o in outputs
    )


def ask(feedstock: Feedstock, variants: Path, cache: Path) -> Any:
    answer = cache / hashlib.sha256(f"{feedstock.recipe} {variants}".encode()).hexdigest()
    if not answer.exists():
        with_cuda = re.search(r"""compiler\(['"]cuda""", feedstock.recipe.read_text()) is not None
        environment = os.environ | {"CF_CUDA_ENABLED": str(with_cuda), "BUILD_PLATFORM": "linux-64"}
        command = [
            program("conda-build >=25", "python"),
            ORACLE,
            "linux-64",
            variants,
            feedstock.recipe_folder,
        ]
        if feedstock.is_v1:
            own = [
                path
                for name in ("conda_build_config.yaml", "variants.yaml")
                if (path := feedstock.recipe_folder / name).exists()
            ]
            files = [variants] if ".ci_support" in variants.parts else [variants, *own]
            command = [
                program("rattler-build", "rattler-build"),
                "build",
                "--render-only",
                "--ignore-recipe-variants",
            ]
            command += [
                "--experimental",
                "-r",
                feedstock.recipe,
                *(part for file in files for part in ("-m", file)),
            ]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=cache)
        failure = json.dumps({"error": process.stderr[-600:]})
        answer.write_text(failure if process.returncode else process.stdout or "[]")
    return json.loads(answer.read_text())


def from_rattler_build(entry: dict[str, Any]) -> dict[str, Any]:
    recipe, variant = entry["recipe"], entry["build_configuration"]["variant"]

    def texts(section: str) -> Iterator[str]:
        for item in recipe.get("requirements", {}).get(section, []):
            if isinstance(item, dict):
                yield next(iter(item.values()))["name"]
            elif (
                section != "run"
                and (key := item.replace("-", "_")) in variant
                and recipe["package"]["name"] != item
            ):
                yield with_star(f"{item} {variant[key]}")
            else:
                yield item

    lists = {section: list(texts(section)) for section in SECTIONS}
    return {
        **recipe["package"],
        "build_number": recipe["build"].get("number", 0),
        "requirements": lists,
        "variant": variant,
    }


def theirs(feedstock: Feedstock, variant_files: list[Path], cache: Path) -> Counter[Package] | str:
    found = {}
    for path in variant_files:
        if isinstance(answer := ask(feedstock, path, cache), dict):
            return " ".join(answer["error"].split())
        for entry in map(from_rattler_build, answer) if feedstock.is_v1 else answer:
            found[entry["name"], json.dumps(entry["variant"], sort_keys=True)] = entry
    names = {entry["name"] for entry in found.values()}
    return Counter(
        package(e["name"], e["version"], e["build_number"], e["requirements"], names, feedstock.is_v1)
        for e in found.values()
    )


def compare(feedstock: Feedstock, pinning: Path, cache: Path) -> str:
    generated = sorted(feedstock.root.glob(".ci_support/linux_64*.yaml"))
    expected = theirs(feedstock, generated or [pinning], cache)
    if isinstance(expected, str):
        print(f"{feedstock.name}: the peer fails: {expected[-250:]}")
        return "the peer fails"
    found = ours(feedstock, None if generated else pinning)
    if found != expected:
        print(f"{feedstock.name}: we have {found.total()} packages, and the peer {expected.total()}")
        for side, one, other in (("only ours", found, expected), ("only theirs", expected, found)):
            words = [set(re.findall(r"'(.*?)'", str(list(packages)))) for packages in (one, other)]
            print(f"  {side}: {sorted({p[0] for p in one - other})}, with {sorted(words[0] - words[1])}")
    return "agree" if found == expected else "differ"


if __name__ == "__main__":
    corpus, hard, pinning, cache = (Path(argument).absolute() for argument in sys.argv[1:5])
    cache.mkdir(exist_ok=True)
    sample = drawn(recipes(corpus, since=2024), 300, seed=int(sys.argv[5]) if sys.argv[5:] else 1)
    for title, feedstocks in (("hard", list(feedstocks_below(hard))), ("drawn", sample)):
        print(
            title, dict(Counter(compare(feedstock, pinning, cache) for feedstock in feedstocks)), flush=True
        )
