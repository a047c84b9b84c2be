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
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from speed import TOOL

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.recipe.model import Job, Requirement
from feedstock_tool.runner.plan import plan
from feedstock_tool.settings import Matrix, Settings
from feedstock_tool.upstream.channels import builds_of, gateway
from feedstock_tool.upstream.package_store import unpacked

PYTHON = "3.13"
MOST_DRAWS = 4
WRITTEN_BY_THE_TOOL = ("conda_build_config.yaml", "rendered_recipe.yaml", "variant_config.yaml")
WORK, PINNING = (Path(name).absolute() for name in sys.argv[1:3])


def fetch_recipe(name: str, feedstock: Path) -> bool:
    records = builds_of(("conda-forge",), name, "linux-64", gateway())
    if not records:
        return False
    carried = unpacked(max(records, key=lambda record: (record.version, record.build_number))) / "info/recipe"
    recipe = feedstock / "recipe"
    ignored = shutil.ignore_patterns(*WRITTEN_BY_THE_TOOL)
    shutil.copytree(next(carried.glob("parent"), carried), recipe, ignore=ignored, dirs_exist_ok=True)
    for template in recipe.glob("meta.yaml.template"):
        template.replace(recipe / "meta.yaml")
    return True


def job_of(feedstock: Path) -> Job:
    settings = Settings(WORK, pinning=PINNING)
    return plan(find_feedstocks([feedstock]), Matrix(python=(PYTHON,)), [], settings)[0].job


def build(feedstock: Path, *options: str) -> dict:
    output = feedstock.with_name(f"{feedstock.name}.output")
    command = [*TOOL, "build", feedstock, "--job", job_of(feedstock).id, "--python", PYTHON, "-o", output]
    command += ["--pinning", PINNING, "--timeout", "10m", "--force", "--output-format", "json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        return {"status": "refused", "problem": done.stderr, "warnings": [], "edits": []}
    return json.loads(done.stdout)[-1] | {"progress": done.stderr}


def hindrance(name: str) -> dict:
    """Fetches a recipe. The result is empty if it can be built without any other host than the index."""
    feedstock = WORK / "sound" / name
    if not fetch_recipe(name, feedstock):
        return {"status": "absent"}
    try:
        job = job_of(feedstock)
    except ToolError as error:
        return {"status": "no job", "problem": error.message}
    if not all("/packages/" in "".join(source["url"].texts[:1]) for source in job.sources):
        return {"status": "not from the index"}
    return {}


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
