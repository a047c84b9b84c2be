"""Findings in each output format."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote

from feedstock_tool.diagnostics import counted, describe, shown
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Severity
from feedstock_tool.lint.rules import all_rules

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def as_text(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        label = f"{finding.severity}[{finding.rule}]"
        help = f"{finding.help} (fixable with --fix)" if finding.fix else finding.help
        yield describe(label, finding.message, finding.location, note=_affected(finding), help=help) + "\n\n"


class Tally:
    """Counts findings as they pass."""

    def __init__(self) -> None:
        self.counts: Counter[Severity] = Counter()
        self.fixable = 0

    def count(self, finding: Finding) -> Finding:
        self.counts[finding.severity] += 1
        self.fixable += finding.fix is not None
        return finding

    def summary(self, recipes: int) -> str:
        parts = ", ".join(counted(self.counts[severity], severity) for severity in Severity)
        fixable = f" ({self.fixable} fixable with --fix)" if self.fixable else ""
        return f"{counted(recipes, 'recipe')}: {parts}{fixable}"


def _affected(finding: Finding) -> str:
    count, total = len(finding.variants), finding.variant_count
    if not count or total == 1:
        return ""
    if count == total:
        return f"in all {total} variants"
    if not total:
        return f"in {finding.variants[0]}, which the feedstock does not build yet"
    return f"in {finding.variants[0]}" + (f" and {count - 1} more of {total} variants" if count > 1 else "")


def _whole_message(finding: Finding) -> str:
    affected = f" ({note})" if (note := _affected(finding)) else ""
    return f"{finding.message}{affected}\nhelp: {finding.help}"


def _end_column(finding: Finding) -> int:
    return finding.location.column + max(1, finding.location.width)


def _in_repository(path: Path) -> Path:
    """GitHub knows a file by its real path from the repository's root, wherever the command ran."""
    root, real = _repository_around(Path.cwd()), Path(os.path.realpath(path))
    return real.relative_to(root) if root and real.is_relative_to(root) else Path(shown(path))


@cache
def _repository_around(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def as_json(findings: Iterable[Finding]) -> Iterator[str]:
    """Writes the findings as a JSON list, with one on each line."""
    before = "["
    for finding in findings:
        entry = {
            "rule": finding.rule,
            "severity": finding.severity,
            "path": shown(finding.location.path),
            "line": finding.location.line,
            "column": finding.location.column,
            "message": finding.message,
            "help": finding.help,
            "fixable": finding.fix is not None,
            "variants": finding.variants,
        }
        yield f"{before}\n  {json.dumps(entry)}"
        before = ","
    yield "\n]\n" if before == "," else "[]\n"


def as_github(findings: Iterable[Finding]) -> Iterator[str]:
    """Workflow commands, escaped so that no text of a recipe can end one or begin another."""
    in_data = {ord(character): quote(character) for character in "%\r\n"}
    in_property = in_data | {ord(character): quote(character) for character in ":,"}
    for finding in findings:
        location = finding.location
        properties = {
            "file": _in_repository(location.path).as_posix(),
            "line": location.line,
            "col": location.column,
            "endColumn": _end_column(finding),
            "title": finding.rule,
        }
        listed = ",".join(f"{name}={str(value).translate(in_property)}" for name, value in properties.items())
        yield f"::{finding.severity} {listed}::{_whole_message(finding).translate(in_data)}\n"


def as_sarif(findings: Iterable[Finding]) -> Iterator[str]:
    from importlib.metadata import version

    indices = {rule.id: index for index, rule in enumerate(all_rules())}
    rules = [
        {
            "id": rule.id,
            "shortDescription": _sarif_text(rule.summary),
            "fullDescription": _sarif_text(rule.reason),
            "help": _sarif_text(f"{rule.reason} `feedstock-tool rule {rule.id}` shows examples."),
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in all_rules()
    ]
    results = [
        {
            "ruleId": finding.rule,
            "ruleIndex": indices[finding.rule],
            "level": finding.severity,
            "message": _sarif_text(_whole_message(finding)),
            "locations": [{"physicalLocation": _physical_location(finding)}],
        }
        for finding in findings
    ]
    driver = {"name": "feedstock-tool", "version": version("feedstock-tool"), "rules": rules}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    yield json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_text(text: str) -> dict[str, str]:
    """A single brace would begin or end a placeholder."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _physical_location(finding: Finding) -> dict[str, object]:
    location, path = finding.location, _in_repository(finding.location.path)
    return {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())},
        "region": {
            "startLine": location.line,
            "startColumn": location.column,
            "endLine": location.line,
            "endColumn": _end_column(finding),
        },
    }


FORMATS: dict[str, Callable[[Iterable[Finding]], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
