"""Puts recipes of `render --for conda-forge` through conda-forge's own checks that run offline.

for_conda_forge.py STAGED WORK INPUT...

STAGED is a checkout of conda-forge/staged-recipes, and each INPUT is an argument of `render`. For each recipe
this prints conda-smithy's lints, and the jobs that `conda-smithy rerender` makes. Then it prints what
staged-recipes' linter says, and the packages that its build_all.py would build in each of its Linux jobs.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import ORACLE, program

SMITHY = program("conda-smithy", "conda-smithy")
# conda-smithy looks up a badge, and a proxy that refuses keeps that on this machine.
OFFLINE = {
    "PATH": f"{SMITHY.parent}:{os.environ['PATH']}",
    **dict.fromkeys(["https_proxy", "HTTPS_PROXY"], "http://127.0.0.1:9"),
}


def run(*command: object, folder: Path, **variables: str) -> str:
    environment = os.environ | OFFLINE | variables
    process = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
    )
    return (
        process.stdout.strip()
        if process.returncode == 0
        else f"FAILED: {(process.stdout + process.stderr)[-1500:]}"
    )


def rerendered(recipe: Path, work: Path) -> list[str]:
    """Makes a feedstock of the recipe alone, as staged-recipes does."""
    folder = work / f"{recipe.name}-feedstock"
    shutil.copytree(recipe, folder / "recipe")
    (folder / "conda-forge.yml").write_text("conda_build_tool: rattler-build\n")
    run("git", "init", "-q", folder=folder)
    pinning = SMITHY.parent.parent / "conda_build_config.yaml"
    result = run(SMITHY, "rerender", "--no-check-uptodate", "-e", pinning, folder=folder, HOME=str(work))
    return (
        [result]
        if result.startswith("FAILED")
        else sorted(path.stem for path in folder.glob(".ci_support/*.yaml"))
    )


if __name__ == "__main__":
    staged, work = (Path(argument).absolute() for argument in sys.argv[1:3])
    shutil.rmtree(work, ignore_errors=True)
    checkout = shutil.copytree(staged, work / "staged-recipes")
    shutil.rmtree(checkout / "recipes")  # as its CI removes those that are on main
    render = [sys.executable, "-m", "feedstock_tool", "render", *sys.argv[3:], "-o", work / "feedstocks"]
    subprocess.run(
        [*render, "--for", "conda-forge", "--maintainer", "conda-forge/cuda"], check=True, capture_output=True
    )
    for feedstock in sorted((work / "feedstocks").iterdir()):
        recipe = shutil.copytree(feedstock / "recipe", checkout / "recipes" / feedstock.name)
        print(f"{feedstock.name}: {run(SMITHY, 'recipe-lint', recipe, folder=work)}")
        print("  rerendered:", *rerendered(recipe, work))
    for job in ("linux64", "linux64_cuda129", "linux64_cuda130"):
        checks = ORACLE.with_name("staged_recipes_checks.py")
        print(f"{job}:", run(SMITHY.with_name("python"), checks, checkout, folder=checkout, CONFIG=job))
