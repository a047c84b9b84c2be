"""Finds what the pieces of a Nix string stand for: paths, unknowns, the version and the capability."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from feedstock_tool.convert.package import Computed, Text
from feedstock_tool.convert.spec.standins.values import (
    BorrowedVersion,
    CapabilityText,
    PythonText,
    UnknownVersion,
)
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.source import Position, Unknowable
from feedstock_tool.nix.strings import Placeholder, Str
from feedstock_tool.shell.grammar import Span

_PLAIN_LIST = re.compile(r"[\w@%=,.+ ;:-]+")


@dataclass(frozen=True)
class Interpolation(Span):
    value: object


@dataclass(frozen=True)
class TargetList:
    """conda-forge's targets, each written as `pattern`. It is None where the text is no such list."""

    pattern: str | None
    separator: str = ";"


def meanings(string: Str, version: Str) -> list[Interpolation]:
    """The spans of `string` that are not plain text, in order."""
    found: list[Interpolation] = []
    # For each character, what it was cut from: `v`ersion, `c`apability, `p`ython or none of them.
    sources = capability = python = ""
    origins = {piece.origin for piece in version.pieces} - {None}
    own_unknowns = [piece.meaning for piece in version.pieces if isinstance(piece.meaning, UnknownVersion)]
    for piece in string.pieces:
        if piece.origin in origins or piece.meaning in own_unknowns:
            sources += "v" * len(piece.text)
        elif isinstance(piece.meaning, CapabilityText):
            capability = piece.meaning.capability
            sources += "c" * len(piece.text)
        elif isinstance(piece.meaning, PythonText):
            python = piece.meaning.python
            sources += "p" * len(piece.text)
        else:
            if piece.meaning is not None and not isinstance(piece.meaning, BorrowedVersion):
                found.append(Interpolation(len(sources), len(sources) + len(piece.text), piece.meaning))
            sources += " " * len(piece.text)
    found += _holes(string.text, sources, "version", version.text)
    if length := max((getattr(piece.meaning, "list_length", 0) for piece in string.pieces), default=0):
        found += _target_lists(string, length)
    else:
        found += _holes(string.text, sources, "capability", capability)
    found += _holes(string.text, sources, "python", python)
    return sorted(found, key=lambda meaning: meaning.start)


def _holes(
    text: str, sources: str, subject: Literal["version", "capability", "python"], value: str
) -> Iterator[Interpolation]:
    """The spans of `text` that spell the whole version, capability or Python, even with its dots replaced."""
    if subject[0] not in sources:
        return
    for spelling, dot in {value.replace(".", dot): dot for dot in ("", "-", "_", ".")}.items():
        for match in re.finditer(re.escape(spelling), text):
            if all(sources[index] == subject[0] or text[index] == dot for index in range(*match.span())):
                yield Interpolation(*match.span(), Computed(subject, dot))


def _target_lists(string: Str, length: int) -> Iterator[Interpolation]:
    """Finds each whole list of the capabilities, which must all be written alike and equally far apart."""
    text = string.text
    owners = [getattr(piece.meaning, "capability", "") for piece in string.pieces for _ in piece.text]
    holes = [
        hole
        for own in set(owners) - {""}
        for hole in _holes(text, "".join("c" if owner == own else " " for owner in owners), "capability", own)
    ]
    holes.sort(key=lambda hole: hole.start)
    entries = [_as_pattern(text, list(run)) for _, run in itertools.groupby(holes, lambda h: owners[h.start])]
    for listed in (entries[start : start + length] for start in range(0, len(entries), length)):
        first, patterns = listed[0], {entry.value for entry in listed}
        between, *others = {text[one.end : other.start] for one, other in itertools.pairwise(listed)} or {";"}
        if (
            len(listed) < length
            or len(patterns) > 1
            or others
            or not _PLAIN_LIST.fullmatch(f"{first.value}{between}")
        ):
            yield Interpolation(first.start, first.end, TargetList(None))
            continue
        ends = (between[cut:] for cut in range(1, len(between) + 1))
        head = next((end for end in ends if text.endswith(end, 0, first.start)), "")  # such as `sm_`
        value = TargetList(f"{head}{first.value}", between.removesuffix(head))
        yield Interpolation(first.start - len(head), listed[-1].end, value)


def _as_pattern(text: str, holes: list[Interpolation]) -> Interpolation:
    """The span from a capability's first spelling to its last, with `@` for each 80 and `%` for each 8.0."""
    pattern, offset = "", holes[0].start
    for hole in holes:
        pattern += text[offset : hole.start] + ("@" if hole.value == Computed("capability", "") else "%")
        offset = hole.end
    return Interpolation(holes[0].start, offset, pattern)


def has_capability(string: Str) -> bool:
    return any(isinstance(piece.meaning, CapabilityText) for piece in string.pieces)


def as_template(string: Str, version: Str) -> Text:
    """Text for the recipe, in which the version and the capability are left to the recipe to fill in."""
    parts: list[str | Computed] = []
    offset = 0
    for meaning in meanings(string, version):
        if getattr(meaning.value, "subject", "") == "python":  # an address has one hash for each Python
            continue
        if isinstance(meaning.value, Placeholder):
            raise meaning.value.refusal()
        if not isinstance(meaning.value, Computed):
            raise Unknowable("this text holds a path that only Nix has", help="write the text without it")
        parts += [string.text[offset : meaning.start], meaning.value]
        offset = meaning.end
    return tuple(filter(None, [*parts, string.text[offset:]]))


def location_in(string: Str, offset: int, otherwise: Location) -> Location:
    """Where in the spec the character at `offset` was written, or else the first literal text after it."""
    for piece in string.pieces:
        if piece.origin and offset < len(piece.text):
            return Position(piece.origin.source, piece.origin.offset + max(0, offset)).location
        offset -= len(piece.text)
    return otherwise


def following(template: Text, version: str) -> Text:
    """Replaces a version that is spelled out in `template` with the recipe's, so that it follows a bump."""
    if Computed("version") in template or "." not in version:
        return template
    spelled = re.compile(rf"(?<![\d.])({re.escape(version)})(?!\.?\d)")
    parts = (
        piece for part in template for piece in (spelled.split(part) if isinstance(part, str) else [part])
    )
    return tuple(Computed("version") if part == version else part for part in parts if part)
