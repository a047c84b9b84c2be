"""Nix's `builtins`, and the part of nixpkgs' `lib` that specs use. Each module holds one theme of both."""

from functools import cache

from feedstock_tool.nix.lib import attrsets, flags, formats, lists, packages, strings, trivial, versions
from feedstock_tool.nix.values import Attrs, Library

_THEMES = [module.theme for module in (attrsets, flags, formats, lists, packages, strings, trivial, versions)]
# nixpkgs gathers `lib` from these, and many names are in several. Here each of them holds them all.
_SECTIONS = ("asserts", "attrsets", "fixedPoints", "lists", "meta", "sources", "strings", "trivial")
_UNPREFIXED = [
    *("abort", "baseNameOf", "builtins", "dirOf", "false", "fromTOML", "import", "isNull", "map", "null"),
    *("placeholder", "removeAttrs", "scopedImport", "throw", "toString", "true"),
    *("derivation", "derivationStrict", "fetchGit", "fetchMercurial", "fetchTarball", "fetchTree", "break"),
]


def builtins() -> Attrs:
    return {name: value for theme in _THEMES for name, value in theme.builtins.items()}


def global_names(members: Attrs) -> Attrs:
    """The names that are in scope everywhere."""
    return {name if name in _UNPREFIXED else f"__{name}": value for name, value in members.items()}


@cache
def nixpkgs_lib() -> Library:
    members = {name: value for theme in _THEMES for name, value in theme.lib.items()}
    top = {name: value for name, value in members.items() if "." not in name}
    sections = {section: dict(top) for section in _SECTIONS}
    for path in sorted(members.keys() - top.keys()):
        section, name = path.split(".")
        sections.setdefault(section, {})[name] = members[path]
    return Library("lib", top | {name: Library(f"lib.{name}", held) for name, held in sections.items()})
