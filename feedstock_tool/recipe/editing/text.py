"""A file's text as it was saved, and edits that replace spans of it and leave every other byte."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from feedstock_tool.diagnostics import Location

BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")


class Span(NamedTuple):
    """Offsets into a file's text. The end is exclusive."""

    start: int
    end: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


class Edit(NamedTuple):
    """New text for a span. Each `\\n` in it is written as the file's own line end."""

    span: Span
    text: str


@dataclass(frozen=True)
class Text:
    raw: str  # with its BOM and line ends

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(content.decode("utf-8", "surrogateescape"))

    @property
    def content(self) -> bytes:
        return self.raw.encode("utf-8", "surrogateescape")

    @cached_property
    def plain(self) -> str:
        """The text without a BOM and with `\\n` line ends, which is how the readers take it."""
        return _LINE_END.sub("\n", self.raw.removeprefix(BOM))

    @property
    def line_end(self) -> str:
        return "\r\n" if "\r\n" in self.raw else "\n"

    def saved_alike(self, plain: str) -> Self:
        """Another text, with this one's BOM and line ends."""
        return replace(
            self, raw=(BOM if self.raw.startswith(BOM) else "") + plain.replace("\n", self.line_end)
        )

    @property
    def whole(self) -> Span:
        return Span(0, len(self.raw))

    @cached_property
    def lines(self) -> list[Span]:
        """The span of each line, without its line end."""
        ends = list(_LINE_END.finditer(self.raw))
        starts = [int(self.raw.startswith(BOM)), *(end.end() for end in ends)]
        return list(map(Span, starts, [*(end.start() for end in ends), len(self.raw)]))

    def line(self, number: int) -> Span:
        return self.lines[number - 1]

    def line_of(self, offset: int) -> int:
        return max(1, bisect_right(self.lines, offset, key=lambda line: line.start))

    def whole_lines(self, first: int, last: int) -> Span:
        """The span from the start of one line to the start of the line after another."""
        return Span(
            self.line(first).start, self.lines[last].start if last < len(self.lines) else len(self.raw)
        )

    def written(self, span: Span) -> str:
        return self.raw[span.start : span.end]

    def span_at(self, location: Location) -> Span | None:
        """The span that a location marks, or None if the text there is not what the location quotes."""
        start, end = location.column - 1, location.column - 1 + location.width
        line = self.line(min(location.line, len(self.lines)))
        is_same = self.written(line)[start:end] == location.excerpt[start:end]
        return Span(line.start + start, line.start + end) if is_same else None

    def removing(self, first: int, last: int) -> Edit:
        return Edit(self.whole_lines(first, last), "")

    def inserting(self, after: int, lines: Iterable[str]) -> Edit:
        """An edit that adds lines after the line of that number, or at the top for 0."""
        if after == 0:
            return Edit(Span(self.line(1).start, self.line(1).start), "".join(f"{line}\n" for line in lines))
        end = self.whole_lines(after, after).end
        is_unended = after == len(self.lines)
        return Edit(Span(end, end), "".join(f"\n{line}" if is_unended else f"{line}\n" for line in lines))

    def edited(self, edits: Iterable[Edit]) -> Self:
        """The text with the edits that `compatible` keeps. Callers check the result by reading it again."""
        pieces, position = [], 0
        for span, text in compatible(edits):
            pieces += [self.raw[position : span.start], text.replace("\n", self.line_end)]
            position = span.end
        return replace(self, raw="".join(pieces) + self.raw[position:])


def compatible(edits: Iterable[Edit]) -> list[Edit]:
    """The edits in the order of the file. Of two that overlap, the first is kept."""
    kept: list[Edit] = []
    for edit in sorted(set(edits)):
        if not kept or edit.span.start >= kept[-1].span.end:
            kept.append(edit)
    return kept
