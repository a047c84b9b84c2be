"""Checks, without a GPU, that an installed package can be used."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.findings import Finding
from feedstock_tool.runner.verify.entry_points import check_entry_points
from feedstock_tool.runner.verify.imports import check_imports
from feedstock_tool.runner.verify.installed import Installed
from feedstock_tool.runner.verify.libraries import check_glibc, check_libraries
from feedstock_tool.runner.verify.run_time_sources import check_run_time_sources
from feedstock_tool.yaml_nodes import Node


def can_be_used(files: Mapping[str, Path]) -> bool:
    """Whether a package has modules, commands or binaries, so that installing it can show something."""
    return any(
        "site-packages/" in name or _start(path) in (b"\x7fELF", b"#!/") for name, path in files.items()
    )


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(4)
    return start[:3] if start.startswith(b"#!") else start


def check_usage(job: Job, installed: Installed, has_stand_ins: bool) -> Iterator[Finding]:
    nodes = [job.document, *(output.node for output in job.outputs if output.name == installed.name)]
    if installed.has_python:
        tested = [name for node in nodes for name in node["test"]["imports"].texts]
        yield from check_imports(installed, tested, has_stand_ins)
        yield from check_entry_points(installed, has_stand_ins)
    if sys.platform == "linux":
        allowed = [pattern for node in nodes for pattern in _allowed_libraries(node["build"])]
        # Such a recipe is linked against libraries of the system on purpose.
        if job.folder.has("yum_requirements.txt"):
            allowed.append("*")
        yield from check_libraries(installed, allowed, has_stand_ins)
        yield from check_glibc(installed)
    yield from check_run_time_sources(installed)


def _allowed_libraries(build: Node) -> list[str]:
    lists = build["missing_dso_whitelist"], build["missing_dso_allowlist"]
    return [
        p for patterns in (*lists, build["dynamic_linking"]["missing_dso_allowlist"]) for p in patterns.texts
    ]
