"""Nix's tokens. Strings are read in pieces, because the parser handles their interpolations."""

import re
from typing import NamedTuple

from feedstock_tool.nix.source import NixError, Position, Source

_KEYWORDS = frozenset(["assert", "else", "if", "in", "inherit", "let", "or", "rec", "then", "with"])
_PATH_CHAR = r"[a-zA-Z0-9._+-]"
_TOKENS = {
    "path": rf"(?:~|{_PATH_CHAR}{{0,255}}+)(?:(?:/{_PATH_CHAR}++)++/?|/(?=\$\{{))",
    "search_path": rf"<{_PATH_CHAR}++(?:/{_PATH_CHAR}++)*+>",
    "uri": r"[a-zA-Z][a-zA-Z0-9+.-]{0,255}+:[a-zA-Z0-9%/?:@&=+$,_.!~*'-]+",
    "float": r"(?:[1-9][0-9]*+\.[0-9]*|0?\.[0-9]+)(?:[Ee][+-]?[0-9]+)?",
    "integer": r"[0-9]+",
    "name": r"[a-zA-Z_][a-zA-Z0-9_'-]*",
    "symbol": r"\.\.\.|\$\{|''|==|!=|<=|>=|&&|\|\||->|//|\+\+|\|>|<\||/(?!\*)|[-+*<>!?@:;,.=(){}\[\]\"]",
    "end": r"\Z",
}
_SPACE = re.compile(r"(?:[ \t\r\n]+|#[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKENS.items()))


class Token(NamedTuple):
    kind: str  # for a keyword or symbol, its own text
    text: str
    start: int


class Tokenizer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.offset = 0
        self._next: Token | None = None

    def peek(self) -> Token:
        if self._next is None:
            space = _SPACE.match(self.source.text, self.offset)
            start = space.end() if space else self.offset
            match = _TOKEN.match(self.source.text, start)
            if match is None or match.lastgroup is None:
                if self.source.text.startswith("/*", start):
                    raise self.error("this comment is never closed", start, "end it with `*/`")
                character = self.source.text[start]
                raise self.error(
                    f"unexpected character {character!a}", start, "Nix allows it only in strings"
                )
            kind, text = match.lastgroup, match[0]
            self._next = Token(text if kind == "symbol" or text in _KEYWORDS else kind, text, start)
        return self._next

    def take(self) -> Token:
        token = self.peek()
        self.seek(token.start + len(token.text))
        return token

    def accept(self, kind: str) -> Token | None:
        return self.take() if self.peek().kind == kind else None

    def expect(self, kind: str, help: str = "") -> Token:
        if self.peek().kind != kind:
            raise self.unexpected(
                {"name": "a name", "end": "the end of the file"}.get(kind, f"`{kind}`"), help
            )
        return self.take()

    def raw(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Read inside a string or path, where spaces and comments are text."""
        match = pattern.match(self.source.text, self.offset)
        if match:
            self.seek(match.end())
        return match

    def seek(self, offset: int) -> None:
        self.offset = offset
        self._next = None

    def unexpected(self, expected: str, help: str = "") -> NixError:
        token = self.peek()
        at_end = token.kind == "end"
        found = "the end of the file" if at_end else f"`{token.text}`"
        offset = max(0, len(self.source.text.rstrip()) - 1) if at_end else token.start
        help = help or "look for a missing `;` or bracket here or just above"
        return self.error(f"expected {expected}, found {found}", offset, help)

    def error(self, message: str, offset: int, help: str) -> NixError:
        return NixError(f"syntax error: {message}", Position(self.source, offset), help)
