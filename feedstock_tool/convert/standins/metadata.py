"""The parts of `lib` that describe packages: licences, platforms and people."""

from collections.abc import Callable
from functools import cache

from feedstock_tool.convert.standins.values import Partial
from feedstock_tool.files import read_table
from feedstock_tool.nix.lib import nixpkgs_lib
from feedstock_tool.nix.lib.attrsets import at_path, has_path
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Lazy, Library, as_attrs
from feedstock_tool.platforms import NIX_SYSTEMS

# Each member of `lib.platforms` that holds one of our systems, with a part of those systems' names.
_PLATFORM_GROUPS = {
    "aarch64": "aarch64",
    "all": "-",
    "darwin": "darwin",
    "gnu": "linux",
    "linux": "linux",
    "littleEndian": "-",
    "power": "powerpc",
    "unix": "-",
    "x86": "x86_64",
    "x86_64": "x86_64",
}


@cache
def _spdx_identifiers() -> dict[str, str]:
    return read_table("licenses")


def _license(name: str) -> Lazy:
    license: Attrs = {"shortName": Str.of(name)}
    if name in _spdx_identifiers():
        license["spdxId"] = Str.of(_spdx_identifiers()[name])
    return license


def _compound(operator: str) -> Callable[[], Lazy]:
    return lambda: curried(lambda licenses: {"operator": Str.of(operator), "licenses": licenses})


def _available_on(platform: Lazy, package: Lazy) -> Lazy:
    path: list[Lazy] = [Str.of("meta"), Str.of("available")]
    return not has_path(path, package) or at_path(path, package)


def _platforms(group: str) -> Lazy:
    return [
        Str.of(system) for system in NIX_SYSTEMS.values() if _PLATFORM_GROUPS.get(group, "none") in system
    ]


@cache
def library() -> Library:
    operators = {
        **{operator: _compound(operator) for operator in ("AND", "OR")},
        "WITH": lambda: curried(lambda a, b: {"operator": Str.of("WITH"), "licenses": [a, b]}),
    }
    meta: Attrs = {
        "availableOn": curried(_available_on),
        "getLicenseFromSpdxId": curried(lambda identifier: {"spdxId": identifier}),
    }
    described: Attrs = {
        "licenses": Partial("lib.licenses", operators, _license),
        "meta": Library("lib.meta", as_attrs(nixpkgs_lib()["meta"]) | meta),
        **meta,
        "platforms": Partial("lib.platforms", {}, _platforms),
        "maintainers": Partial("lib.maintainers", {}, lambda name: {"github": Str.of(name)}),
        "teams": Partial("lib.teams", {}, lambda _: {"members": []}),
        "sourceTypes": Partial("lib.sourceTypes", {}, lambda name: {"shortName": Str.of(name)}),
    }
    return Library("lib", nixpkgs_lib() | described)
