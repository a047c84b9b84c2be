"""A Windows batch file, as lines with the blocks that they stand in."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from feedstock_tool.lint.scripts.script import Script

_COMMENT = re.compile(r"\s*@?(rem\b|:)", re.IGNORECASE)
_SPECIAL = re.compile(r'"[^"]*"?|\^.|[()]')
_OPENS_AFTER = re.compile(r"(^|[&|(]|\b(if\b.*|else|do|in))\s*$", re.IGNORECASE)


class Line(NamedTuple):
    start: int
    text: str
    is_comment: bool
    block: int  # the offset of the outermost `(` that is open where it begins, or -1
    closing: tuple[int, ...]  # the columns of the parentheses on it that end a block


class BatchScript(Script):
    @cached_property
    def _read(self) -> tuple[list[Line], list[int]]:
        lines: list[Line] = []
        opened: list[int] = []
        start = 0
        for text in self.text.split("\n"):
            is_comment, block, closing = bool(_COMMENT.match(text)), opened[0] if opened else -1, []
            for found in () if is_comment else _SPECIAL.finditer(text):
                before = text[: found.start()]
                if (
                    found[0] == "("
                    and _OPENS_AFTER.search(before)
                    and not re.search(r"(?i)\becho\b[^&|)]*$", before)
                ):
                    opened.append(start + found.start())
                elif found[0] == ")" and opened:
                    opened.pop()
                    closing.append(found.start())
            lines.append(Line(start, text, is_comment, block, tuple(closing)))
            start += len(text) + 1
        return lines, opened

    @property
    def lines(self) -> list[Line]:
        return self._read[0]

    @property
    def unclosed(self) -> list[int]:
        """The offsets of the blocks that never end."""
        return self._read[1]

    def search(self, pattern: re.Pattern[str]) -> Iterator[tuple[Line, re.Match[str]]]:
        """The matches outside comments.

        A pattern sees one line at a time, and gives offsets into the script.
        """
        for line in self.lines if pattern.search(self.text) else ():
            if not line.is_comment:
                yield from (
                    (line, found)
                    for found in pattern.finditer(self.text, line.start, line.start + len(line.text))
                )
