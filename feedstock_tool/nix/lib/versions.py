"""Versions, in Nix's order."""

import re
from itertools import zip_longest
from typing import Protocol, runtime_checkable

from feedstock_tool.nix.lib.lists import element_at
from feedstock_tool.nix.lib.registry import Theme
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Lazy, as_int, as_str, as_text

theme = Theme()

_COMPONENT = re.compile(r"[0-9]+|[^0-9.-]+")


@runtime_checkable
class ComparableVersion(Protocol):
    """The meaning of a version that is unknown, but can say how it compares with a known one."""

    def compare(self, version: str) -> int: ...

    def is_at_least(self, version: str) -> bool: ...


def compare_versions(left: str, right: str) -> int:
    def rank(component: str) -> tuple[int, int, str]:
        if component.isascii() and component.isdigit():
            return 2, len(component.lstrip("0")), component.lstrip("0")
        return (0, 0, "") if component == "pre" else (1, 0, component)

    for a, b in zip_longest(_COMPONENT.findall(left), _COMPONENT.findall(right), fillvalue=""):
        if rank(a) != rank(b):
            return -1 if rank(a) < rank(b) else 1
    return 0


def _comparable(version: Lazy) -> ComparableVersion | None:
    pieces = as_str(version).pieces
    return (
        pieces[0].meaning if len(pieces) == 1 and isinstance(pieces[0].meaning, ComparableVersion) else None
    )


@theme.function(builtin="compareVersions", lib="strings.compareVersions")
def compare(left: Lazy, right: Lazy) -> int:
    if unknown := _comparable(left):
        return unknown.compare(as_text(right))
    if unknown := _comparable(right):
        return -unknown.compare(as_text(left))
    return compare_versions(as_text(left), as_text(right))


@theme.function(lib="versionAtLeast")
def at_least(version: Lazy, floor: Lazy) -> bool:
    if unknown := _comparable(version):
        return unknown.is_at_least(as_text(floor))
    return compare(version, floor) >= 0


@theme.function(lib="versionOlder")
def older(version: Lazy, ceiling: Lazy) -> bool:
    return not at_least(version, ceiling)


@theme.function(builtin="splitVersion", lib="splitVersion versions.splitVersion")
def components(version: Lazy) -> list[Lazy]:
    return [as_str(version).slice(*found.span()) for found in _COMPONENT.finditer(as_text(version))]


@theme.function(lib="versions.major")
def major(version: Lazy) -> Lazy:
    return element_at(components(version), 0)


@theme.function(lib="versions.minor")
def minor(version: Lazy) -> Lazy:
    return element_at(components(version), 1)


@theme.function(lib="versions.patch")
def patch(version: Lazy) -> Lazy:
    return element_at(components(version), 2)


@theme.function(lib="versions.majorMinor")
def major_minor(version: Lazy) -> Lazy:
    return Str.join(map(as_str, components(version)[:2]), Str.of("."))


@theme.function(lib="versions.pad")
def pad(length: Lazy, version: Lazy) -> Lazy:
    numeric, dash, rest = as_text(version).partition("-")
    parts = [*components(as_str(version).slice(0, len(numeric))), *[Str.of("0")] * min(as_int(length), 100)]
    return Str.join([Str.join(map(as_str, parts[: as_int(length)]), Str.of(".")), Str.of(dash + rest)])


@theme.function(builtin="parseDrvName", lib="strings.parseDrvName")
def parse_name(name: Lazy) -> dict[str, Lazy]:
    dash = re.search(r"-(?=[^a-zA-Z])", as_text(name))
    cut = dash.start() if dash else len(as_text(name))
    return {"name": as_str(name).slice(0, cut), "version": as_str(name).slice(cut + 1)}
