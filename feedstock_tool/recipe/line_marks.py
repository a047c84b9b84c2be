"""Carries each line's number through Jinja, as one character of Unicode's private planes."""

import re
from collections.abc import Iterator

from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

RECIPE_TEMPLATE = "<recipe>"
_FIRST, _LAST = 0xF0000, 0x10FFFD
_MARK = re.compile(f"[{chr(_FIRST)}-{chr(_LAST)}]")
_LEADING_MARK = re.compile(rf"({_MARK.pattern}) *(?!{_MARK.pattern})\S")


class LineMarks(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        # The text of a `{% set %}` block or `{% filter %}` is a value, which marks would change.
        capturing = 0
        statement: list[str] | None = None
        for token in stream:
            if token.type == "block_begin":
                statement = []
            elif token.type == "block_end" and statement:
                capturing += statement[0] == "filter" or (statement[0] == "set" and "=" not in statement)
                capturing -= statement[0] in ("endset", "endfilter")
                statement = None
            elif statement is not None:
                statement.append(token.value)
            elif token.type == "data" and stream.name == RECIPE_TEMPLATE and not capturing:
                lines = enumerate(token.value.split("\n"), _FIRST + token.lineno)
                token = Token(
                    token.lineno, "data", "\n".join([chr(min(n, _LAST)) + line for n, line in lines])
                )
            yield token


def without_marks(marked: str) -> str:
    return _MARK.sub("", marked)


def source_line(marked_lines: list[str], index: int) -> int:
    """The line of the recipe, from 1, that a rendered line came from."""
    for line in map(marked_lines.__getitem__, range(min(index, len(marked_lines) - 1), -1, -1)):
        if found := _LEADING_MARK.search(line) or _MARK.search(line):
            return ord(found[0][0]) - _FIRST
    return 1
