"""Findings that a comment or a setting turns off."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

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
    """By a comment in its file's `text`: on its line, alone above its command, or for the whole file."""
    for comment in SUPPRESSION.finditer(text):
        if finding.rule in suppressed_ids(comment):
            line = text.count("\n", 0, comment.start()) + 1
            stands_alone = not text[text.rfind("\n", 0, comment.start()) + 1 : comment.start()].strip()
            continued = (
                re.match(r"(?:.*\\\n)*", text[text.find("\n", comment.end()) + 1 :]) if stands_alone else None
            )
            last = line + stands_alone + (continued[0].count("\n") if continued else 0)
            if comment[1] or line + stands_alone <= finding.location.line <= last:
                return True
    return False
