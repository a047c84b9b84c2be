"""Findings as text and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence

from feedstock_tool.diagnostics import counted, describe, shown
from feedstock_tool.lint.engine import Finding
from feedstock_tool.lint.rule import Severity


def as_text(findings: Sequence[Finding]) -> str:
    return "".join(
        describe(f"{f.severity}[{f.rule}]", f.message, f.location, note=_affected(f), help=f.help) + "\n\n"
        for f in findings
    )


def summary(findings: Sequence[Finding], recipes: int) -> str:
    counts = Counter(finding.severity for finding in findings)
    return f"{counted(recipes, 'recipe')}: " + ", ".join(
        counted(counts[severity], severity) for severity in Severity
    )


def _affected(finding: Finding) -> str:
    count, total = len(finding.variants), finding.variant_count
    if not count or total == 1:
        return ""
    if count == total:
        return f"in all {total} variants"
    return f"in {finding.variants[0]}" + (f" and {count - 1} more of {total} variants" if count > 1 else "")


def as_json(findings: Sequence[Finding]) -> str:
    entries = [
        {
            "rule": finding.rule,
            "severity": finding.severity,
            "path": shown(finding.location.path),
            "line": finding.location.line,
            "column": finding.location.column,
            "message": finding.message,
            "help": finding.help,
            "variants": finding.variants,
        }
        for finding in findings
    ]
    return json.dumps(entries, indent=2) + "\n"
