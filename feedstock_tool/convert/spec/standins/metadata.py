"""The parts of `lib` that describe packages: licences, platforms and people."""

from collections.abc import Callable, Mapping
from functools import cache

from feedstock_tool.convert.spec.standins.machine import PREDICATES
from feedstock_tool.convert.spec.standins.values import Partial
from feedstock_tool.files import read_table
from feedstock_tool.nix.lib import nixpkgs_lib
from feedstock_tool.nix.lib.attrsets import at_path, has_path
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Lazy, Library, as_attrs
from feedstock_tool.platforms import NIX_SYSTEMS

# Each member of `lib.platforms`, with a part of the names of those of our systems that it holds.
_PLATFORM_GROUPS = {
    "aarch": "aarch64",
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
    **dict.fromkeys(
        [
            *(
                "arc",
                "arm",
                "armv7",
                "bigEndian",
                "cygwin",
                "embedded",
                "freebsd",
                "genode",
                "i686",
                "illumos",
            ),
            *("js", "loongarch64", "m68k", "microblaze", "mips", "mmix", "netbsd", "none", "openbsd", "or1k"),
            *("redox", "riscv", "riscv32", "riscv64", "rx", "s390", "s390x", "sh4", "uefi", "vc4", "wasi"),
            "windows",
        ],
        "none",
    ),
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


def _systems(name: str, parts: Mapping[str, str]) -> Library:
    """Named lists of systems, as a real set, so that its `all` hides `lib.all` under `with platforms;`."""
    systems = NIX_SYSTEMS.values()
    return Library(name, {key: [Str.of(s) for s in systems if part in s] for key, part in parts.items()})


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
    # A pattern stands for the systems that it matches.
    inspect = Library(
        "lib.systems.inspect", {"patterns": _systems("lib.systems.inspect.patterns", PREDICATES)}
    )
    described: Attrs = {
        "licenses": Partial("lib.licenses", operators, _license),
        "meta": Library("lib.meta", as_attrs(nixpkgs_lib()["meta"]) | meta),
        **meta,
        "platforms": _systems("lib.platforms", _PLATFORM_GROUPS),
        "systems": Library("lib.systems", {"inspect": inspect}),
        "maintainers": Partial("lib.maintainers", {}, lambda name: {"github": Str.of(name)}),
        "teams": Partial("lib.teams", {}, lambda _: {"members": []}),
        "sourceTypes": Partial("lib.sourceTypes", {}, lambda name: {"shortName": Str.of(name)}),
    }
    return Library("lib", nixpkgs_lib() | described)
