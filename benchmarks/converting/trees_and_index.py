"""Compares the requirements from an sdist's files with those from the index: trees_and_index.py WORK.

Each sdist is unpacked without PKG-INFO and without its egg-info, as a checkout would be.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.shared import TOOL, sdist_as_tree
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.recipe.reader import ReadOptions, read_recipe

PROJECTS = """
    accelerate alembic anndata attrs bokeh cachetools coverage dask docutils fastapi fsspec gradio-client
    gymnasium imageio isort joblib loguru lpips mako marshmallow monai nibabel omegaconf optuna peft
    pint sqlalchemy tifffile torchdiffeq zarr
"""


def rendered(given: str, output: Path) -> tuple[set[object], list[str]]:
    """The run requirements of every job, and the open items."""
    options = ["--python", "3.12,3.13", "--cuda", "12.9", "--capabilities", "9.0", "--output-format", "json"]
    done = subprocess.run([*TOOL, "render", given, "-o", output, *options], capture_output=True, text=True)
    (result,) = json.loads(done.stdout)
    if "error" in result:
        raise SystemExit(f"{given}: {result['error']}")
    jobs = read_recipe(find_feedstocks([Path(result["feedstock"])])[0], ReadOptions()).jobs
    needs = {requirement.text for job in jobs for requirement in job.outputs[0].required("run")}
    return set(needs), [item["message"] for item in result["open_items"]]


def main(work: Path, projects: list[str]) -> None:
    counts: Counter[str] = Counter()
    for project in projects:
        version, tree = sdist_as_tree(project, work / "trees")
        expected, _ = rendered(f"pypi:{project}=={version}", work / "from-index")
        found, open_items = rendered(str(tree), work / "from-trees")
        gap = next((message for message in open_items if "dependencies are not all known" in message), "")
        outcome = "open" if gap else "same" if found == expected else "differs silently"
        counts[outcome] += 1
        print(f"{project} {version}: {outcome} {gap or sorted(map(str, found ^ expected)) or ''}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or PROJECTS.split())
