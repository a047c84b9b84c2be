"""Nix strings that remember where each of their pieces came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from feedstock_tool.nix.source import LimitExceeded, Position, Unknowable

MAX_STRING_LENGTH = 2_000_000


@dataclass(frozen=True)
class Placeholder:
    """The meaning of a piece whose real text is unknown, so that nothing may look into it."""

    name: str

    def refusal(self) -> Unknowable:
        return Unknowable(f"the value of `{self.name}` is unknown", help=f"give it with --set {self.name}=…")


@dataclass(frozen=True)
class UnknownText(Placeholder):
    """An interpolation that could not be evaluated."""

    cause: Unknowable

    def refusal(self) -> Unknowable:
        return self.cause


class Piece(NamedTuple):
    text: str
    origin: Position | None = None  # the literal that it is, or is cut from
    meaning: object = None  # what it stands for, as Nix's string context does


class Str:
    __slots__ = ("pieces", "text")

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.pieces = tuple(piece for piece in pieces if piece.text)
        self.text = "".join([piece.text for piece in self.pieces])

    @classmethod
    def of(cls, text: str, meaning: object = None) -> "Str":
        return cls([Piece(text, None, meaning)])

    @classmethod
    def join(cls, strings: Iterable["Str"], separator: "Str | None" = None) -> "Str":
        pieces: list[Piece] = []
        length = 0
        for index, string in enumerate(strings):
            for part in (separator, string) if index and separator is not None else (string,):
                pieces += part.pieces
                length += len(part.text)
            check_length(length)
        return cls(pieces)

    @property
    def known(self) -> str:
        """The text, for a caller whose result depends on it. Raises `Unknowable` for a placeholder."""
        for piece in self.pieces:
            if isinstance(piece.meaning, Placeholder):
                raise piece.meaning.refusal()
        return self.text

    def slice(self, start: int, end: int | None = None) -> "Str":
        """A substring. Unlike `cut`, it needs the whole text known, since the offsets depend on it."""
        return self.cut(start, len(self.known) if end is None else min(end, len(self.known)))

    def words(self) -> list["Str"]:
        return [self.cut(*word.span()) for word in re.finditer(r"\S+", self.text)]

    def cut(self, start: int, end: int) -> "Str":
        pieces = []
        offset = 0
        for piece in self.pieces:
            if offset >= end:
                break
            pieces.append(piece._replace(text=piece.text[max(0, start - offset) : end - offset]))
            offset += len(piece.text)
        return Str(pieces)

    def __repr__(self) -> str:
        return f"Str({self.text!r})"


def check_length(length: int) -> None:
    if length > MAX_STRING_LENGTH:
        raise LimitExceeded(f"a string grew past the limit of {MAX_STRING_LENGTH:,} characters")
