"""Fetches and builds the recipes that conda-forge's packages carry. Its users take WORK and PINNING first."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.plan import plan
from feedstock_tool.settings import Matrix, Settings
from feedstock_tool.upstream.channels import builds_of, gateway
from feedstock_tool.upstream.package_store import unpacked

PYTHON = "3.13"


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
