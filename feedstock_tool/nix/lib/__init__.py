"""Nix's `builtins`, and the part of nixpkgs' `lib` that specs use. Each module holds one theme of both."""

from functools import cache

from feedstock_tool.nix.lib import attrsets, flags, formats, lists, packages, strings, trivial, versions
from feedstock_tool.nix.values import Attrs, Library

_THEMES = [module.theme for module in (attrsets, flags, formats, lists, packages, strings, trivial, versions)]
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
    lib = Library("lib", {})
    sections: dict[str, Attrs] = {}
    for theme in _THEMES:
        for section, name, value, at_top in theme.lib:
            sections.setdefault(section, {})[name] = value
            if at_top:
                lib[name] = value
    lib.update({name: Library(f"lib.{name}", members) for name, members in sections.items() if name})
    return lib
