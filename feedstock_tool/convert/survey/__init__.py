"""Reads a source for what its spec does not say, and runs none of it."""

from collections.abc import Iterator

from feedstock_tool.archives import Tree
from feedstock_tool.convert.evidence import Evidence, Finding
from feedstock_tool.convert.survey import (
    cmake_project,
    includes,
    layout,
    libraries,
    portability,
    run_time,
    setup_script,
)
from feedstock_tool.convert.survey.files import Files

_MOST_OF_A_KIND = 200


def survey(tree: Tree, folder: str) -> Evidence:
    """Collects the evidence in a source. `folder` is where the Python project lies inside it."""
    files = Files(tree, folder)
    parts = (layout, setup_script, cmake_project, includes, run_time, libraries, portability)
    return Evidence(tuple(_distinct(finding for part in parts for finding in part.findings(files))))


def _distinct(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Keeps the first finding of each kind and value; if it leads to an edit, the first in each file."""
    seen: dict[str, set[tuple[str, str]]] = {}
    for finding in findings:
        known = seen.setdefault(finding.kind, set())
        key = finding.value, finding.file if finding.kind.startswith(("fixed", "toolkit-path")) else ""
        if key not in known and len(known) < _MOST_OF_A_KIND:
            known.add(key)
            yield finding
