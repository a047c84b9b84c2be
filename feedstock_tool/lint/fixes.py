"""`lint --fix`: makes the findings' edits, and keeps a change only if the recipe is no worse for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from feedstock_tool.files import is_within
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Fix, Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.saving import finish_saving, save
from feedstock_tool.recipe.editing.text import Edit, Text, compatible

_PASSES = 5  # a fix can uncover another, or share its span with one


def fix(feedstock: Feedstock, linter: Linter) -> int:
    """Saves the feedstock once all passes are done. Gives the number of fixes that were made."""
    finish_saving(feedstock.root)
    count = 0
    findings = list(linter.lint([feedstock]))
    for _ in range(_PASSES):
        fixes = [f.fix for f in findings if f.fix and is_within(f.fix.span.path, feedstock.root)]
        edited, made = feedstock, 0
        for path in dict.fromkeys(fix.span.path for fix in fixes):
            text = Text.of(feedstock.content(path))
            if edits := compatible(_edits(text, (fix for fix in fixes if fix.span.path == path))):
                edited = edited.with_pending({feedstock.name_of(path): text.edited(edits).content})
                made += len(edits)
        if not made:
            break
        before, findings = findings, list(linter.lint([edited]))
        if _unreadable(findings) - _unreadable(before):
            break
        feedstock, count = edited, count + made
    if feedstock.pending:
        save(feedstock.root, feedstock.pending)
    return count


def _edits(text: Text, fixes: Iterable[Fix]) -> Iterator[Edit]:
    for location, replacement, lines in fixes:
        span = text.whole_lines(location.line, location.line + lines - 1) if lines else text.span_at(location)
        if span:
            yield Edit(span, replacement)


def _unreadable(findings: Sequence[Finding]) -> Counter[str]:
    rules = ("unreadable", "malformed-selector")
    return Counter(f.rule for f in findings if f.severity is Severity.ERROR and f.rule in rules)
