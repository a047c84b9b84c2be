"""Translates meta.yaml files, and has conda-build and rattler-build themselves render both sides.

translations.py CORPUS PINNING WORK [COUNT [SEED]]     draws from the accepted recipes since 2022
translations.py --whole FOLDER PINNING WORK            takes each meta.yaml feedstock below FOLDER

The translator was written against the recipes whose folder's name has an odd first byte in its SHA-256, so
the draw takes only the others. PINNING is conda-forge's conda_build_config.yaml, which the peers get and the
translator does not. A whole feedstock is rendered with each file of its .ci_support instead. conda-build's
answers are kept in WORK. If `conda-recipe-manager` is on the PATH, its results are counted too.
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.converting.peers import (
    Rendered,
    ask_conda_build,
    ask_rattler_build,
    described_by_conda_build,
    described_by_rattler_build,
)
from benchmarks.shared import drawn, recipes
from feedstock_tool.recipe.discovery import Feedstock, feedstocks_below

Views = list[tuple[str, Path]]  # platforms, each with its variant file


def is_held_out(feedstock: Feedstock) -> bool:
    return not feedstock.is_v1 and hashlib.sha256(feedstock.name.encode()).digest()[0] % 2 == 0


def views_of(feedstock: Feedstock, pinning: Path) -> Views:
    """Linux, and the other systems where the recipe or its files tell them apart."""
    if generated := sorted(feedstock.root.glob(".ci_support/*.yaml")):
        return [("-".join(path.stem.split("_")[:2]), path) for path in generated]
    text = "\n".join(re.findall(r"(?m)^[^#\n]*(?:# *\[.*|\{%.*)$", feedstock.recipe.read_text()))
    is_special = {
        "linux-64": True,
        "win-64": re.search(r"\b(win|win64|unix|linux)\b", text)
        or (feedstock.recipe_folder / "bld.bat").exists(),
        "osx-arm64": re.search(r"\b(osx|arm64|linux|x86_64|x86)\b", text),
        "linux-aarch64": re.search(r"\b(aarch64|linux64)\b", text),
    }
    return [(platform, pinning) for platform, is_told in is_special.items() if is_told]


def translate(feedstocks: list[Feedstock], folder: Path) -> dict[str, dict]:
    shutil.rmtree(folder, ignore_errors=True)
    for feedstock in feedstocks:
        shutil.copytree(feedstock.root, folder / feedstock.name)
    command = [sys.executable, "-m", "feedstock_tool", "render", folder, "--recipe-format", "v1", "--offline"]
    process = subprocess.run(
        [*command, "--output-format", "json"], capture_output=True, text=True, cwd=folder
    )
    entries = json.loads(process.stdout)
    return {Path(e.get("feedstock") or e["error"]["path"]).parts[0]: e for e in entries}


def compare(feedstock: Feedstock, recipe: Path, views: Views, answers: dict[str, Rendered]) -> str:
    for platform, variants in views:
        old = answers[f"{platform}\t{variants}\t{feedstock.recipe_folder}"]
        if isinstance(old, dict):
            if platform == "linux-64":
                print(f"{feedstock.name}: conda-build fails: {' '.join(old['error'].split())[:200]}")
                return "conda-build fails"
            continue
        if isinstance(new := ask_rattler_build(recipe, platform, variants), dict):
            print(
                f"{feedstock.name}: rattler-build fails on {platform}: {' '.join(new['error'].split())[:400]}"
            )
            return "rattler-build fails"
        before = [described_by_conda_build(package, feedstock.recipe_folder, platform) for package in old]
        after = [described_by_rattler_build(package, recipe.parent, platform) for package in new]
        if sorted(map(sorted, before)) != sorted(map(sorted, after)):
            lost, gained = (set().union(*a) - set().union(*b) for a, b in ((before, after), (after, before)))
            counts = f"{len(before)} and {len(after)} packages"
            print(f"{feedstock.name} on {platform}, {counts}: -{sorted(lost)[:3]} +{sorted(gained)[:3]}")
            return "they differ"
    return "they agree"


def by_recipe_manager(feedstock: Feedstock, folder: Path, views: Views, answers: dict[str, Rendered]) -> str:
    """Counts generously: a result is good if rattler-build renders as many packages as conda-build."""
    shutil.copytree(feedstock.recipe_folder, folder, dirs_exist_ok=True)
    command = ["conda-recipe-manager", "convert", feedstock.recipe, "--output", folder / "recipe.yaml"]
    subprocess.run(command, capture_output=True)
    if not (folder / "recipe.yaml").exists():
        return "nothing written"
    for platform, variants in views:
        old = answers[f"{platform}\t{variants}\t{feedstock.recipe_folder}"]
        if isinstance(new := ask_rattler_build(folder / "recipe.yaml", platform, variants), dict):
            return "rattler-build fails"
        if isinstance(old, list) and len(old) != len(new):
            return "other packages"
    return "renders"


def main(feedstocks: list[Feedstock], pinning: Path, work: Path) -> None:
    views = {feedstock.name: views_of(feedstock, pinning) for feedstock in feedstocks}
    questions = [f"{p}\t{file}\t{f.recipe_folder}" for f in feedstocks for p, file in views[f.name]]
    answers = ask_conda_build(questions, work / "conda-build")
    results, ours, theirs = translate(feedstocks, work / "translated"), Counter[str](), Counter[str]()
    for feedstock in feedstocks:
        result = results[feedstock.name]
        if problem := result.get("error") or next(iter(result["open_items"]), None):
            print(f"{feedstock.name}: {problem['message'][:300]}")
            ours["refused" if "error" in result else "open item"] += 1
        else:
            recipe = next((work / "translated" / feedstock.name).glob("**/recipe.yaml"))
            ours[compare(feedstock, recipe, views[feedstock.name], answers)] += 1
        if shutil.which("conda-recipe-manager"):
            theirs[
                by_recipe_manager(feedstock, work / "peer" / feedstock.name, views[feedstock.name], answers)
            ] += 1
    print("feedstock-tool:", dict(ours), "\nconda-recipe-manager:", dict(theirs))


if __name__ == "__main__":
    is_whole = sys.argv[1] == "--whole"
    source, pinning, work = (Path(argument).absolute() for argument in sys.argv[1 + is_whole : 4 + is_whole])
    if is_whole:
        main([feedstock for feedstock in feedstocks_below(source) if not feedstock.is_v1], pinning, work)
    else:
        count, seed = (*map(int, sys.argv[4:]), *(1000, 1)[len(sys.argv[4:]) :])
        main(drawn(list(filter(is_held_out, recipes(source, since=2022))), count, seed), pinning, work)
