"""Builds real recipes before and after they are translated, and compares the packages.

translated_builds.py WORK PINNING NAME...

Each recipe is the one that conda-forge's package of that name carries. One that is a recipe.yaml already, or
whose source is not on the package index, is passed over. `build` runs both build tools, with the tests.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from rattler import MatchSpec
from rattler.package_streaming import extract

from benchmarks.building.carried_recipes import WORK, build, hindrance
from benchmarks.shared import TOOL


def binding(texts: list[str]) -> list[MatchSpec]:
    """Leaves out what says nothing more: a bare name beside its bound, and `python` beside `python_abi`."""
    specs = list(map(MatchSpec, texts))
    bounded = {spec.name.normalized for spec in specs if spec.version}
    return [
        spec
        for spec in specs
        if (spec.version or spec.name.normalized not in bounded)
        and not (spec.name.normalized == "python" and "python_abi" in bounded)
    ]


def contents(feedstock: Path) -> dict[str, set[str]] | str:
    result = build(feedstock)
    if result["status"] != "built":
        return f"{result['status']}: {result.get('problem') or result.get('failure')}"
    found: dict[str, set[str]] = {"files": set(), "requirements": set(), "licences": set()}
    for package in feedstock.with_name(f"{feedstock.name}.output").glob("*/*.conda"):
        extract(package, folder := feedstock.with_name(f"{feedstock.name}.unpacked") / package.name)
        index, paths = (json.loads((folder / f"info/{name}.json").read_text()) for name in ("index", "paths"))
        found["files"] |= {f"{index['name']}: {entry['_path']}" for entry in paths["paths"]}
        found["licences"] |= {path.name for path in folder.glob("info/licenses/**/*")}
        for key in ("depends", "constrains"):
            found["requirements"] |= {
                f"{index['name']} {key}: {spec}" for spec in binding(index.get(key, ()))
            }
    return found


def compared(name: str) -> str:
    old, new = WORK / "sound" / name, WORK / "translated" / name
    if (problem := hindrance(name)) or not (old / "recipe/meta.yaml").exists():
        return f"passed over: {problem.get('status', 'it is a recipe.yaml')}"
    shutil.rmtree(new, ignore_errors=True)
    shutil.copytree(old, new)
    if subprocess.run(
        [*TOOL, "render", new, "--recipe-format", "v1", "--offline"], capture_output=True
    ).returncode:
        return "it has an open item, or is refused"
    before, after = contents(old), contents(new)
    if isinstance(before, str) or isinstance(after, str):
        return " and then ".join(side if isinstance(side, str) else "built" for side in (before, after))
    kind = "compiled" if any(".so" in file for file in before["files"]) else "pure"
    differences = {key: sorted(before[key] ^ after[key]) for key in before if before[key] != after[key]}
    return f"{kind}, {len(before['files'])} files: {differences or 'the same'}"


if __name__ == "__main__":
    for name in sys.argv[3:]:
        print(f"{name}: {compared(name)}", flush=True)
