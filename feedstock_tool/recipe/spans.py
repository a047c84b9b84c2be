"""A recipe file as it was saved, in which spans are found and replaced. No edit adds or removes a line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_LINE_END = re.compile(r"\r\n|\r|\n")
_COMMENT = re.compile(r"\{#.{0,5000}?#\}|(?<![^\s\ufeff])#[^\r\n]*", re.DOTALL)
_SET = re.compile(r"\{%[-+]? *set +([\w, ]{1,200}?) *=(.{0,20000}?)[-+]?%\}", re.DOTALL)
_CONTEXT = re.compile(r"(?<![^\r\n\ufeff])context *:[ \t]*((?:[\r\n]+[ \t][^\r\n]*)*)")
_ENTRY = re.compile(r"""[\r\n]( +)["']?(\w+)["']? *:([^\r\n]*(?:[\r\n]+\1[ -][^\r\n]*)*)""")
_EXPRESSION = re.compile(r"\{\{(.{0,2000}?)\}\}", re.DOTALL)


class Span(NamedTuple):
    start: int
    end: int


class Edit(NamedTuple):
    span: Span
    text: str


class Setter(NamedTuple):
    """A Jinja `set`, or an entry of `context`."""

    name: str
    value: Span
    is_jinja: bool  # the whole value is an expression


@dataclass(frozen=True)
class RecipeText:
    raw: str  # with its BOM and line ends

    @cached_property
    def plain(self) -> str:
        """As the reader wants it."""
        return _LINE_END.sub("\n", self.raw.removeprefix("\ufeff"))

    @cached_property
    def code(self) -> str:
        """`raw`, with spaces in place of comments and selectors."""
        return _COMMENT.sub(lambda comment: re.sub(r"[^\r\n]", " ", comment[0]), self.raw)

    @property
    def whole(self) -> Span:
        return Span(0, len(self.raw))

    def __getitem__(self, span: Span) -> str:
        return self.code[span.start : span.end]

    @cached_property
    def _lines(self) -> list[Span]:
        ends = list(_LINE_END.finditer(self.raw))
        starts = [0, *(end.end() for end in ends)]
        return list(map(Span, starts, [*(end.start() for end in ends), len(self.raw)]))

    def line(self, number: int) -> Span:
        return self._lines[number - 1]

    def line_of(self, offset: int) -> int:
        return len(_LINE_END.findall(self.raw, 0, offset)) + 1

    def search(self, pattern: str, *within: Span) -> Iterator[re.Match[str]]:
        compiled = re.compile(pattern)
        return (found for span in dict.fromkeys(within) for found in compiled.finditer(self.code, *span))

    @cached_property
    def setters(self) -> list[Setter]:
        found = [
            Setter(name.strip(), Span(*statement.span(2)), True)
            for statement in _SET.finditer(self.code)
            for name in statement[1].split(",")
        ]
        if context := _CONTEXT.search(self.code):
            entries = _ENTRY.finditer(self.code, *context.span(1))
            found += (Setter(entry[2], Span(*entry.span(3)), False) for entry in entries)
        return found

    def setters_behind(self, span: Span) -> list[Setter]:
        """Those of the variables that a span reads, directly or through others."""
        found: list[Setter] = []
        pending = [self._names_in(span, is_jinja=False)]
        for names in pending:
            new = [setter for setter in self.setters if setter.name in names and setter not in found]
            found += new
            pending += (self._names_in(setter.value, setter.is_jinja) for setter in new)
        return found

    def with_variables(self, lines: Sequence[Span]) -> list[Span]:
        """Some lines, and the values of the variables that they read."""
        return [*lines, *(setter.value for line in lines for setter in self.setters_behind(line))]

    def _names_in(self, span: Span, is_jinja: bool) -> set[str]:
        code = self[span] if is_jinja else " ".join(_EXPRESSION.findall(self[span]))
        return set(re.findall(r"[A-Za-z_]\w*", re.sub(r""""[^"]*"|'[^']*'""", " ", code)))

    def edited(self, edits: Iterable[Edit]) -> "RecipeText":
        """Of edits that overlap, the first in the file is made. Callers check the result by reading it."""
        pieces, position = [], 0
        for span, text in sorted(set(edits)):
            if span.start >= position:
                pieces += [self.raw[position : span.start], text]
                position = span.end
        return RecipeText("".join(pieces) + self.raw[position:])
