"""`lint --fix`: replaces spans, and keeps a change only if the recipe is no worse for it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from feedstock_tool.files import is_within, write_files
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Fix, Severity
from feedstock_tool.recipe.discovery import Feedstock

_PASSES = 5  # a fix can uncover another, or share its span with one
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BOM = "\ufeff"


def fix(feedstock: Feedstock, linter: Linter) -> int:
    """Gives the number of fixes that were made."""
    count = 0
    findings = list(linter.lint([feedstock]))
    for _ in range(_PASSES):
        by_file: dict[Path, list[Fix]] = {}
        for found in filter(None, (finding.fix for finding in findings)):
            by_file.setdefault(found.span.path, []).append(found)
        originals = {path: path.read_bytes() for path in by_file if is_within(path, feedstock.root)}
        edited = {path: applied(original, by_file[path]) for path, original in originals.items()}
        if not any(made for _, made in edited.values()):
            break
        _write({path: content for path, (content, _) in edited.items()})
        before, findings = findings, list(linter.lint([feedstock]))
        if _unreadable(findings) - _unreadable(before):
            _write(originals)
            break
        count += sum(made for _, made in edited.values())
    return count


def _unreadable(findings: Sequence[Finding]) -> Counter[str]:
    return Counter(
        f.rule
        for f in findings
        if f.severity is Severity.ERROR and f.rule in ("unreadable", "malformed-selector")
    )


def _write(contents: dict[Path, bytes]) -> None:
    for path, content in contents.items():
        write_files(path.resolve().parent, {path.resolve().name: content})


def applied(content: bytes, fixes: Iterable[Fix]) -> tuple[bytes, int]:
    """The file with the fixes that don't overlap, and their number. Its BOM and line ends stay."""
    text = content.decode("utf-8", "surrogateescape")
    lines = _LINE.findall(text.removeprefix(_BOM))
    line_end = "\r\n" if "\r\n" in text else "\n"
    made, last = 0, (len(lines) + 1, 0)
    for span, replacement, whole in sorted(
        set(fixes), key=lambda f: (f.span.line, f.span.column, f.text), reverse=True
    ):
        index, start, end = span.line - 1, span.column - 1, span.column - 1 + span.width
        if whole:
            lines[index : index + whole] = [replacement]
        elif (index, end) <= last and lines[index][start:end] == span.excerpt[start:end]:
            lines[index] = lines[index][:start] + replacement.replace("\n", line_end) + lines[index][end:]
        else:
            continue
        made, last = made + 1, (index, start)
    start_mark = _BOM if text.startswith(_BOM) else ""
    return (start_mark + "".join(lines)).encode("utf-8", "surrogateescape"), made
