"""`lint --fix`: makes those of the findings' edits that change only what they state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from feedstock_tool.diagnostics import Location
from feedstock_tool.files import is_within
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Effect, Fix, Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import recipe_text
from feedstock_tool.recipe.editing.saving import finish_saving, save
from feedstock_tool.recipe.editing.text import Edit, Text, compatible
from feedstock_tool.recipe.proof import Claim, Difference, nothing, unclaimed

_PASSES = 8  # a fix can uncover another, or share its span with one


@dataclass
class Fixed:
    """A feedstock with its fixes, which are not saved yet."""

    feedstock: Feedstock
    made: list[Finding] = field(default_factory=list)
    held_back: dict[tuple[str, str, str], tuple[Finding, str]] = field(
        default_factory=dict
    )  # with the reason

    def hold_back(self, finding: Finding, reason: str) -> None:
        self.held_back[_identity(finding)] = finding, reason


def fix(feedstock: Feedstock, linter: Linter) -> Fixed:
    """Saves the feedstock once all passes are done."""
    finish_saving(feedstock.root)
    result = fixed(feedstock, linter)
    if result.feedstock.pending:
        save(feedstock.root, result.feedstock.pending)
    return result


def fixed(feedstock: Feedstock, linter: Linter) -> Fixed:
    result, findings = Fixed(feedstock), list(linter.lint([feedstock]))
    for _ in range(_PASSES):
        due = [
            (finding, finding.fix)
            for finding in findings
            if finding.fix
            and is_within(finding.fix.span.path, feedstock.root)
            and _identity(finding) not in result.held_back
        ]
        if _unreadable(findings):  # nothing can be compared yet, so only a fix that acts on its line is safe
            due = [pair for pair in due if pair[1].effect is not Effect.NUMBER]
        if not due:
            break
        earlier, count = result.feedstock, len(result.made)
        _make(result, [pair for pair in due if pair[1].effect is Effect.NONE] or due, linter)
        if len(result.made) > count:
            before, findings = findings, list(linter.lint([result.feedstock]))
            if _unreadable(findings) - _unreadable(before):
                for finding in result.made[count:]:
                    result.hold_back(finding, "the recipe would be unreadable")
                result.feedstock, result.made, findings = earlier, result.made[:count], before
    return result


def _identity(finding: Finding) -> tuple[str, str, str]:
    """What a finding is known by when its line has moved."""
    return finding.rule, finding.message, "".join(finding.location.excerpt.split())


def _make(result: Fixed, due: Sequence[tuple[Finding, Fix]], linter: Linter) -> None:
    """Checks each fix alone, from the end of its file upwards, so that the others keep their places."""
    apart = list(_apart(result.feedstock, due))
    if all(fix.effect is Effect.NONE for _, fix, _ in apart):  # most are, and one check serves them all
        edited = _edited(result.feedstock, [(fix, edit) for _, fix, edit in apart])
        if not unclaimed(result.feedstock, edited, nothing, linter.read_options):
            result.feedstock = edited
            result.made += (finding for finding, _, _ in apart)
            return
    for finding, fix, edit in reversed(apart):
        edited = _edited(result.feedstock, [(fix, edit)])
        if other := unclaimed(result.feedstock, edited, _claim(fix, result.feedstock), linter.read_options):
            result.hold_back(finding, str(other))
        else:
            result.feedstock = edited
            result.made.append(finding)


def _apart(feedstock: Feedstock, due: Sequence[tuple[Finding, Fix]]) -> Iterator[tuple[Finding, Fix, Edit]]:
    """The fixes whose edits do not overlap, in the order of each file."""
    for path in dict.fromkeys(fix.span.path for _, fix in due):
        text, by_edit = Text.of(feedstock.content(path)), {}
        for finding, fix in (pair for pair in due if pair[1].span.path == path):
            line = fix.span.line
            if span := text.whole_lines(line, line + fix.lines - 1) if fix.lines else text.span_at(fix.span):
                by_edit[Edit(span, fix.text)] = finding, fix
        yield from ((*by_edit[edit], edit) for edit in compatible(by_edit))


def _edited(feedstock: Feedstock, edits: Sequence[tuple[Fix, Edit]]) -> Feedstock:
    contents = {}
    for path in {fix.span.path for fix, _ in edits}:
        own = [edit for fix, edit in edits if fix.span.path == path]
        contents[feedstock.name_of(path)] = Text.of(feedstock.content(path)).edited(own).content
    return feedstock.with_pending(contents)


def _claim(fix: Fix, feedstock: Feedstock) -> Claim:
    span = fix.span
    if fix.effect is Effect.NONE:
        return nothing
    if fix.effect is Effect.NUMBER:
        written = fix.text.strip('"')
        return lambda difference: difference.replaces(str(float(written)), written)
    lines, is_in_skip = _reach(span, feedstock)
    lines = range(lines.start, lines.stop + fix.text.count("\n"))

    def claim(difference: Difference) -> bool:
        if difference.is_skip:
            return is_in_skip
        places = (fact.location for fact in difference.facts)
        is_own = all(place.path == span.path and place.line in lines for place in places)
        return is_own and (fix.effect is Effect.CONDITION or len(difference.facts) == 2)

    return claim


def _reach(span: Location, feedstock: Feedstock) -> tuple[range, bool]:
    """A line with those that its key or its `if` has under it, and whether they belong to `skip`."""
    if span.path.suffix != ".yaml":
        return range(span.line, span.line + 1), False
    text = recipe_text(span.path.name, feedstock.content(span.path))
    own = [entry for entry in text.entries if entry.line == span.line]
    last = span.line
    for entry in (entry for entry in text.entries if own and entry.line > span.line):
        is_listed = entry.is_item and not own[0].is_item and entry.column == own[0].column
        is_branch = own[-1].key == "if" and entry.key in ("then", "else") and entry.column == own[-1].column
        if entry.column <= own[0].column and not is_listed and not is_branch:
            break
        last = entry.line
    return range(span.line, last + 1), any("skip" in entry.path for entry in own)


def _unreadable(findings: Iterable[Finding]) -> Counter[str]:
    rules = ("unreadable", "malformed-selector")
    return Counter(f.rule for f in findings if f.severity is Severity.ERROR and f.rule in rules)
