"""Findings that a comment or a setting turns off."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import takewhile

from feedstock_tool.lint.finding import Finding
from feedstock_tool.yaml_nodes import Node

# No brackets, which conda-build would read as a selector.
SUPPRESSION = re.compile(r"#\s*feedstock-tool:\s*ignore(-file)?[ =:]+([\w-]+(?:\s*,\s*[\w-]+)*)")
# conda-smithy's names, in `linter.skip` of conda-forge.yml.
_SKIPS = {
    "hint_os_version": ["forge-config"],
    "hint_pip_no_build_backend": ["missing-build-backend"],
    "hint_python_min": ["python-min"],
    "lint_noarch_selectors": ["noarch-selector"],
    "lint_stdlib": ["missing-stdlib", "legacy-requirement"],
}


def suppressed_ids(comment: re.Match[str]) -> list[str]:
    return re.findall(r"[\w-]+", comment[2])


def ignored_in(name: str, by_feedstock: Mapping[str, Iterable[str]]) -> set[str]:
    """The rules that the settings turn off for one feedstock."""
    return {id for pattern, ids in by_feedstock.items() if fnmatchcase(name, pattern) for id in ids}


def skipped_by(forge_config: Node) -> set[str]:
    return {id for skip in forge_config["linter"]["skip"].texts for id in _SKIPS.get(skip, ())}


def is_suppressed(finding: Finding, text: str) -> bool:
    """Whether a comment in `text` turns a finding off: on its line, above its command, or for the file."""
    for comment in SUPPRESSION.finditer(text):
        is_for_file = comment[1] is not None
        if finding.rule in suppressed_ids(comment) and (
            is_for_file or finding.location.line in _lines_covered(comment, text)
        ):
            return True
    return False


def _lines_covered(comment: re.Match[str], text: str) -> range:
    line = text.count("\n", 0, comment.start()) + 1
    if text[text.rfind("\n", 0, comment.start()) + 1 : comment.start()].strip():
        return range(line, line + 1)
    following = text[comment.end() :].split("\n")[1:]
    continued = sum(1 for _ in takewhile(lambda part: part.endswith("\\"), following))
    return range(line + 1, line + 2 + continued)
