"""Renders and builds 30 specs, drawn at random, with no edit: spec_builds.py SPECS WORK SEED.

It draws from those with a PyPI source, no open item, and dependencies in the channel. Nothing is fetched
but from the package index and the channel.
"""

import itertools
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.shared import spec_folders
from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Computed, Slot, Source
from feedstock_tool.convert.spec.files import specs_below
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.names import names_for_specs
from feedstock_tool.policy import load_policy
from feedstock_tool.settings import Matrix
from feedstock_tool.upstream.channels import package_names

COUNT = 30
SETTINGS = (
    'python = ["3.12"]\nmirrors = { "https://" = "http://127.0.0.1:9", "http://" = "http://127.0.0.1:9" }\n'
)


def candidates(corpus: Path, work: Path) -> Iterator[Path]:
    """Judged offline, so that only the specs that are drawn are looked up."""
    channel = package_names(("conda-forge",), ("linux-64",))
    names = names_for_specs({}).with_spellings(channel)
    for spec in (spec for folder in spec_folders(corpus) for spec in specs_below(folder)):
        try:
            package, _ = Converter(
                [spec], names, load_policy(work), Matrix(python=("3.12",)), built_in_toolkits()
            ).convert(SpecFile(spec), Options())
        except ToolError:
            continue
        sources = (entry.item for entry in package.contents[Slot.SOURCE])
        if (
            any(isinstance(s, Source) and Computed("pypi") in s.url for s in sources)
            and channel >= package.inputs.keys()
        ):
            yield spec


def tool(folder: Path, *arguments: object) -> Any:
    command = [sys.executable, "-m", "feedstock_tool", *map(str, arguments), "--output-format", "json"]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return (
        json.loads(process.stdout)[0] if process.stdout else {"status": "refused", "problem": process.stderr}
    )


def rendered(specs: list[Path], work: Path) -> Iterator[tuple[Path, Path]]:
    for number, spec in enumerate(specs):
        folder = work / str(number)
        folder.mkdir(parents=True)
        (folder / "feedstock-tool.toml").write_text(SETTINGS)
        result = tool(folder, "render", spec)
        assert "status" not in result, result
        if "error" in result or result["open_items"] or "not in the channel" in str(result["warnings"]):
            print(f"{number:3} left out  {spec}", flush=True)
        else:
            yield spec, folder


def build(case: tuple[Path, Path]) -> bool:
    spec, folder = case
    status = tool(folder, "build")["status"]
    print(f"{folder.name:>3} {status:9} {spec}", flush=True)
    return status == "built"


def main(corpus: Path, work: Path, seed: int) -> None:
    specs = list(candidates(corpus, work))
    print(f"{len(specs)} candidates", flush=True)
    random.Random(seed).shuffle(specs)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(build, itertools.islice(rendered(specs, work), COUNT)))
    print(f"{sum(results)} of {len(results)} built and passed their tests")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), int(sys.argv[3]))
