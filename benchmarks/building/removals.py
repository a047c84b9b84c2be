"""Takes one needed requirement out of real recipes, and lets `build --fix` mend them.

    removals.py WORK PINNING sound|again|remove [NAME]...

The recipes are those that conda-forge's packages carry, for the names in removals.txt. `sound` builds each as
it is, and `again` shows what the compile cache gives a second build. `remove` draws a section and a
requirement of it until one is needed, so that the build fails without it. A recipe that is not mended counts
only if it builds as it was.
WORK keeps each result, so a run that was stopped goes on.
"""

import json
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.building.carried_recipes import WORK, build, hindrance, job_of
from feedstock_tool.recipe.model import Job, Requirement

MOST_DRAWS = 4


def sound(name: str) -> dict:
    return hindrance(name) or build(WORK / "sound" / name)


def again(name: str) -> dict:
    if not stored("sound", name).get("calls") or stored("sound", name)["status"] != "built":
        return {"status": "compiles nothing"}
    result = build(WORK / "sound" / name)
    return result | {"warnings": [str(result["compile_cache"])]}


def drawn(name: str, job: Job) -> list[tuple[str, Requirement]]:
    """Each section has the same chance. Python itself is left, as are the requirements of the tests."""
    chance, order = random.Random(name), []
    left = {
        section: [found for found in job.outputs[-1].required(section) if found.name != "python"]
        for section in ("build", "host", "run")
    }
    while sections := [section for section in left if left[section]]:
        section = chance.choice(sections)
        order.append((section, left[section].pop(chance.randrange(len(left[section])))))
    return order[:MOST_DRAWS]


def remove(name: str) -> dict:
    original, feedstock = WORK / "sound" / name, WORK / "remove" / name
    if hindered := hindrance(name):
        return hindered
    unneeded = []
    for section, requirement in drawn(name, job_of(original)):
        shutil.rmtree(feedstock, ignore_errors=True)
        shutil.copytree(original, feedstock)
        recipe = feedstock / "recipe" / requirement.node.location.path.name
        lines = recipe.read_text(encoding="utf-8").splitlines(keepends=True)
        number = requirement.node.location.line - 1
        if not lines.pop(number).lstrip().startswith("- "):
            continue  # it is the only item of a condition
        recipe.write_text("".join(lines), encoding="utf-8")
        result = build(feedstock, "--fix")
        removed = f"{requirement.text} from {section}"
        if result["status"] != "built" and (stored("sound", name) or sound(name))["status"] != "built":
            return {"status": "not sound"}
        if result["status"] != "built" or result["edits"]:
            return result | {"removed": removed, "unneeded": unneeded}
        unneeded.append(removed)
    return {"status": "none needed", "unneeded": unneeded}


def stored(step: str, name: str) -> dict:
    path = WORK / step / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def measure(name: str) -> str:
    step = sys.argv[3]
    if not (result := stored(step, name)):
        result = {"sound": sound, "again": again, "remove": remove}[step](name)
        (WORK / step / f"{name}.json").write_text(json.dumps(result), encoding="utf-8")
    edits = "; ".join(edit["edit"] for edit in result.get("edits", ()))
    notes = [*result.get("warnings", ()), *result.get("problem", "").splitlines()[:6]]
    notes += (f"it builds without {removed}" for removed in result.get("unneeded", ()))
    title = f"{result['status']:9} {name}: {result.get('removed', '')} | {edits}"
    print(title, *notes, sep="\n    ", flush=True)
    return result["status"]


if __name__ == "__main__":
    listed = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[1:]
    (WORK / sys.argv[3]).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(measure, sys.argv[4:] or listed))
    print({status: statuses.count(status) for status in dict.fromkeys(statuses)})
