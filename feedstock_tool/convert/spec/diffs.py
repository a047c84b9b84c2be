"""Unified diffs, cut down and moved as `fetchpatch` does it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from feedstock_tool.diagnostics import ToolError

_HUNK = re.compile(r"@@ -(\d+(?:,(\d+))?) \+(\d+(?:,(\d+))?) @@")
_NO_FILE = "/dev/null"


@dataclass(frozen=True)
class Selection:
    """`fetchpatch`'s options. Patterns are matched against the paths that `strip` and `prefix` give."""

    relative: str = ""
    strip: int = 0
    prefix: str | None = None
    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    revert: bool = False


@dataclass(frozen=True)
class _File:
    old: str
    new: str
    hunks: tuple[str, ...]

    @property
    def path(self) -> str:
        return (self.old if self.new == _NO_FILE else self.new).partition("/")[2]


def is_diff(text: str) -> bool:
    return any(_files(text)) or re.search(r"^diff --git ", text, re.MULTILINE) is not None


def selected(text: str, selection: Selection) -> str:
    """The part of a patch that the options select. With no option it stays whole, with its description."""
    if selection == Selection():
        return text
    files = list(_files(text))
    if selection.relative:
        files = [file for file in files if file.path.startswith(f"{selection.relative}/")]
    strip = selection.strip + (selection.relative.count("/") + 2 if selection.relative else 0)
    prefix = "" if selection.relative and selection.prefix is None else selection.prefix

    def moved(name: str, side: str) -> str:
        rest = "/".join(name.split("/")[strip:])
        return name if name == _NO_FILE else rest if prefix is None else f"{side}/{prefix}{rest}"

    files = [replace(file, old=moved(file.old, "a"), new=moved(file.new, "b")) for file in files]
    files = [
        file
        for file in files
        if any(fnmatchcase(file.path, pattern) for pattern in selection.includes or ["*"])
        and not any(fnmatchcase(file.path, pattern) for pattern in selection.excludes)
    ]
    if not files:
        raise ToolError("the spec's options leave nothing of the patch")
    return _text([_reversed(file) for file in reversed(files)] if selection.revert else files)


def normalised(text: str) -> str:
    """What `fetchpatch` hashes: only the names and the hunks, without their headings, ordered by file."""
    files = sorted(_files(text), key=lambda file: file.old if file.new == _NO_FILE else file.new)
    return re.sub(rf"(?m)^({_HUNK.pattern}).*", r"\1", _text(files))


def _text(files: list[_File]) -> str:
    return "".join(f"--- {file.old}\n+++ {file.new}\n{''.join(file.hunks)}" for file in files)


def _files(text: str) -> Iterator[_File]:
    """Each file that has hunks. Those keep their text, since `fetchpatch` hashes it as it is."""
    lines = re.findall(r"[^\n]*\n", text.removesuffix("\n") + "\n")
    try:
        files = PatchSet(lines)
    except UnidiffParseError:
        return
    for file in filter(None, files):
        first = (file[0][0].diff_line_no or 0) - 2  # the header of the first hunk, counted from 0
        last = max(line.diff_line_no or 0 for line in file[-1])
        last += "".join(lines[last : last + 1]).startswith("\\")  # the mark of a missing line end
        old, new = (line[4:].rstrip("\r\n").partition("\t")[0] for line in lines[first - 2 : first])
        yield _File(old, new, tuple(lines[first:last]))


def _reversed(file: _File) -> _File:
    def line(text: str) -> str:
        if hunk := _HUNK.match(text):
            return f"@@ -{hunk[3]} +{hunk[1]} @@{text[hunk.end() :]}"
        return {"+": "-", "-": "+"}.get(text[0], text[0]) + text[1:]

    return _File(file.new, file.old, tuple(map(line, file.hunks)))
