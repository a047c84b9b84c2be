"""The Jinja tags of a file with their positions, from Jinja's own lexer."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError

from feedstock_tool.recipe.editing.text import Span


class Token(NamedTuple):
    kind: str  # Jinja's name for it, such as `name`, `string`, `float` or `operator`
    text: str
    span: Span


class Tag(NamedTuple):
    kind: str  # `block` for a statement, `variable` for an expression, or `comment`
    span: Span
    tokens: tuple[Token, ...]


def tags_in(text: str, environment: Environment) -> Iterator[Tag]:
    """The tags up to the first fault of syntax, which the reader reports. `text` may hold no `\\r`."""
    position = start = 0
    tokens: list[Token] = []
    with suppress(TemplateSyntaxError):
        for _, kind, value in environment.lex(text):
            begin = text.index(value, position)  # the lexer drops the spaces that `{%-` strips
            position = begin + len(value)
            if kind.endswith("_begin"):
                start, tokens = begin, []
            elif kind in ("block_end", "variable_end", "comment_end"):
                yield Tag(kind.removesuffix("_end"), Span(start, begin + len(value.rstrip())), tuple(tokens))
            elif kind not in ("data", "whitespace"):
                tokens.append(Token(kind, value, Span(begin, position)))
