"""Places in files, the errors that point at them, and how both are shown."""

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

OPEN_ITEM = "TODO(feedstock-tool):"
_EXCERPT_WIDTH = 160


@dataclass(frozen=True, order=True, slots=True)
class Location:
    """A span on one line, counted from 1. `excerpt` is that whole line."""

    path: Path
    line: int = 1
    column: int = 1
    width: int = field(default=0, compare=False)
    excerpt: str = field(default="", compare=False)

    @classmethod
    def at_offset(cls, path: Path, text: str, offset: int, width: int = 1) -> "Location":
        start = text.rfind("\n", 0, offset) + 1
        end = text.find("\n", offset)
        excerpt = text[start:] if end < 0 else text[start:end]
        return cls(path, text.count("\n", 0, offset) + 1, offset - start + 1, width, excerpt)

    @classmethod
    def of_line(cls, path: Path, text: str, line: int) -> "Location":
        """The whole of a line, without its indentation."""
        lines = text.rstrip("\n").split("\n")
        line = max(1, min(line, len(lines)))
        excerpt = lines[line - 1]
        return cls(path, line, len(excerpt) - len(excerpt.lstrip()) + 1, len(excerpt.strip()), excerpt)

    def part(self, start: int, end: int) -> "Location":
        """Another span of the same line, by offsets into it."""
        return Location(self.path, self.line, start + 1, end - start, self.excerpt)

    def find(self, text: str) -> "Location | None":
        """The first place from this one on where the line holds `text`."""
        start = self.excerpt.find(text, self.column - 1)
        return self.part(start, start + len(text)) if start >= 0 else None

    def as_json(self) -> dict[str, object]:
        return {"path": shown(self.path), "line": self.line, "column": self.column}

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.line}:{self.column}"


class ToolError(Exception):
    """A fault in the input or the machine, which the user can mend. Anything else is our bug."""

    exit_status = 1

    def __init__(self, message: str, location: Location | None = None, help: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.help = help

    def describe(self, label: str = "error") -> str:
        return describe(label, self.message, self.location, help=self.help)

    def as_json(self) -> dict[str, object]:
        return {
            "message": self.message,
            "help": self.help,
            **(self.location.as_json() if self.location else {}),
        }


class UsageError(ToolError):
    """A wrong option or setting, or a path that isn't there."""

    exit_status = 2


def shown(path: Path) -> str:
    """A path as the user would type it: relative, unless it lies far outside the current folder."""
    relative = os.path.relpath(path)
    return os.path.normpath(path.absolute()) if relative.startswith("../../") else relative


def printable(text: str) -> str:
    """The text as one line of the same length, in which nothing can move a cursor."""
    return "".join(c if c.isprintable() else " " for c in text)


def describe(label: str, message: str, location: Location | None, *, note: str = "", help: str = "") -> str:
    """A message with its excerpt, a marker under the span, and help."""
    lines = [f"{label}: {message}"]
    gutter = " " * max(2, len(str(location.line)) if location else 0)
    if location:
        lines.append(f"{gutter}--> {location}")
    if location and location.excerpt.strip():
        cut = max(0, location.column - _EXCERPT_WIDTH // 2) if len(location.excerpt) > _EXCERPT_WIDTH else 0
        excerpt = printable(location.excerpt[cut : cut + _EXCERPT_WIDTH])
        indent = location.column - 1 - cut
        marker = " " * indent + "^" * max(1, min(location.width, len(excerpt) - indent))
        lines += [
            f"{gutter} |",
            f"{location.line:>{len(gutter)}} | {excerpt}",
            f"{gutter} | {marker} {note}".rstrip(),
        ]
    elif note:
        lines.append(f"{gutter} = note: {note}")
    if help:
        lines.append(f"{gutter} = help: {help}")
    return "\n".join(lines)


def closest(word: str, candidates: Iterable[str], likeness: float = 0.7) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    return next(iter(difflib.get_close_matches(word, sorted(candidates), 1, likeness)), None)


def did_you_mean(word: str, candidates: Iterable[str], otherwise: str = "") -> str:
    match = closest(word, candidates)
    return f"did you mean `{match}`?" if match else otherwise


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
