"""Nix source text, positions in it, and the errors of reading and evaluating it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.diagnostics import Location, ToolError

_WORD = re.compile(r"[\w'./-]+|\S")


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    text: str
    locations: dict[int, Location] = field(default_factory=dict, repr=False)  # every world asks for the same


class Position(NamedTuple):
    source: Source
    offset: int

    @property
    def location(self) -> Location:
        source = self.source
        if self.offset not in source.locations:
            word = _WORD.match(source.text, self.offset)
            source.locations[self.offset] = Location.at_offset(
                source.path, source.text, self.offset, len(word[0]) if word else 1
            )
        return source.locations[self.offset]


class NixError(ToolError):
    """An error at which Nix itself would stop. Without a position, it gets the enclosing expression's."""

    def __init__(self, message: str, position: Position | None = None, help: str = "") -> None:
        super().__init__(message, position.location if position else None, help or "mend the expression here")

    def at(self, position: Position) -> "NixError":
        self.location = self.location or position.location
        return self


class Thrown(NixError):
    """A `throw` or a failed `assert`: the expression refuses this configuration on purpose."""


class NoEntry(NixError):
    """A computed name is not in its set, as when a table of hashes lacks a platform."""


class Unknowable(NixError):
    """The expression may be sound, but its value depends on something that only nixpkgs has."""


class LimitExceeded(NixError):
    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(
            message, position, "look for recursion without an end, or a value that keeps growing"
        )
