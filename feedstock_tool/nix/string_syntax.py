"""The insides of string and path literals: escapes, interpolation and indentation."""

import re
from collections.abc import Callable

from feedstock_tool.nix.source import Position
from feedstock_tool.nix.syntax import Node, Text
from feedstock_tool.nix.tokenizer import Token, Tokenizer

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_QUOTED = re.compile(
    r'(?P<end>")|(?P<open>\$\{)|\\(?P<escape>.)|(?P<text>(?:[^"\\$\n]|\$\$|\$(?!\{))++\n?|\n)', re.DOTALL
)
_INDENTED = re.compile(
    r"''\\(?P<escape>.)|''(?P<dollar>\$)|'(?P<quotes>'')|(?P<end>'')|(?P<open>\$\{)"
    r"|(?P<text>(?:[^'$\n]|\$\$|\$(?!\{)|'(?!'))++\n?|\n)",
    re.DOTALL,
)
_PATH_REST = re.compile(r"(?P<open>\$\{)|(?P<text>[a-zA-Z0-9._+/-]+)")
_BLANK_FIRST_LINE = re.compile(r" *\n")

Interpolation = Callable[[], Node]


def quoted_parts(tokens: Tokenizer, opening: Token, interpolation: Interpolation) -> list[Node]:
    return [part for part, _ in _parts(tokens, opening, _QUOTED, interpolation)]


def indented_parts(tokens: Tokenizer, opening: Token, interpolation: Interpolation) -> list[Node]:
    """The parts of a `''` string, less the indentation that its lines share."""
    tokens.raw(_BLANK_FIRST_LINE)
    parts = _parts(tokens, opening, _INDENTED, interpolation)
    line_starts: list[Text] = []
    indents: list[int] = []
    at_line_start = True
    for index, (part, literal) in enumerate(parts):
        text = part if literal and isinstance(part, Text) else None
        if at_line_start and text is None:
            indents.append(0)
        elif at_line_start and text is not None:
            line_starts.append(text)
            content = text.value.lstrip(" ")
            if not content and index == len(parts) - 1:
                text.value = ""
            elif content != "\n":
                indents.append(len(text.value) - len(content))
        at_line_start = text is not None and text.value.endswith("\n")
    shared = min(indents, default=len(tokens.source.text))
    for text in line_starts:
        cut = min(shared, len(text.value) - len(text.value.lstrip(" ")))
        text.value = text.value[cut:]
        text.position = Position(tokens.source, text.position.offset + cut)
    return [part for part, _ in parts]


def path_parts(tokens: Tokenizer, first: Token, interpolation: Interpolation) -> list[Node]:
    parts: list[Node] = [Text(Position(tokens.source, first.start), first.text)]
    while match := tokens.raw(_PATH_REST):
        parts.append(
            interpolation() if match["open"] else Text(Position(tokens.source, match.start()), match[0])
        )
    if isinstance(parts[-1], Text) and parts[-1].value.endswith("/"):
        raise tokens.error("a path cannot end in `/`", first.start, "remove the last `/`")
    return parts


def _parts(
    tokens: Tokenizer, opening: Token, pattern: re.Pattern[str], interpolation: Interpolation
) -> list[tuple[Node, bool]]:
    """Each part, and whether it is text as it was typed."""
    parts: list[tuple[Node, bool]] = []
    while match := tokens.raw(pattern):
        kind = match.lastgroup or ""
        if kind == "end":
            return parts
        if kind == "open":
            parts.append((interpolation(), False))
            continue
        value = _ESCAPES.get(match[kind], match[kind]) if kind == "escape" else match[kind]
        parts.append((Text(Position(tokens.source, match.start()), value), kind == "text"))
    raise tokens.error("this string is never closed", opening.start, f"end it with `{opening.text}`")
