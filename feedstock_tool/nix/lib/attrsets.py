"""Attribute sets."""

from collections.abc import Iterable, Iterator

from feedstock_tool.nix import operators
from feedstock_tool.nix.lib.registry import Theme
from feedstock_tool.nix.source import NoEntry
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Attrs,
    Lazy,
    apply,
    apply_later,
    as_attrs,
    as_bool,
    as_list,
    as_text,
    attribute,
    force,
    later,
    required,
)

theme = Theme()


def _entries(attrs: Lazy) -> Iterator[tuple[str, Lazy]]:
    members = as_attrs(attrs)
    return ((name, members[name]) for name in sorted(members))


def _names(names: Lazy) -> list[str]:
    return [as_text(name) for name in as_list(names)]


def _without(attrs: Attrs, names: set[str]) -> Attrs:
    return {name: value for name, value in attrs.items() if name not in names}


def _merged(sets: Iterable[Lazy]) -> Attrs:
    return {name: value for attrs in sets for name, value in as_attrs(attrs).items()}


def _later_at(name: Lazy, attrs: Lazy) -> Lazy:
    return later(lambda: at_path([name], attrs))


@theme.function(lib="getAttrFromPath")
def at_path(path: Lazy, attrs: Lazy) -> Lazy:
    for name in _names(path):
        try:
            attrs = attribute(attrs, name)
        except KeyError:
            raise NoEntry(f"there is no entry for `{name}`", help="add one") from None
    return attrs


@theme.function(lib="hasAttrByPath")
def has_path(path: Lazy, attrs: Lazy) -> Lazy:
    return operators.has_path(attrs, _names(path))


@theme.function(lib="mapAttrsToList")
def map_to_list(function: Lazy, attrs: Lazy) -> list[Lazy]:
    return [apply_later(function, Str.of(name), value) for name, value in _entries(attrs)]


@theme.function(both="listToAttrs")
def list_to_attrs(pairs: Lazy) -> Lazy:
    result: Attrs = {}
    for pair in map(as_attrs, as_list(pairs)):
        result.setdefault(as_text(required(pair, "name")), required(pair, "value"))
    return result


@theme.function(both="zipAttrsWith")
def zip_with(function: Lazy, sets: Lazy) -> Lazy:
    columns: dict[str, list[Lazy]] = {}
    for attrs in as_list(sets):
        for name, value in as_attrs(attrs).items():
            columns.setdefault(name, []).append(value)
    return {name: apply_later(function, Str.of(name), values) for name, values in columns.items()}


@theme.function(lib="foldlAttrs")
def fold_attrs(function: Lazy, result: Lazy, attrs: Lazy) -> Lazy:
    for name, value in _entries(attrs):
        result = apply(function, result, Str.of(name), value)
    return result


@theme.function(lib="recursiveUpdate")
def recursive_update(left: Lazy, right: Lazy) -> Lazy:
    def merge(old: Lazy, new: Lazy) -> Lazy:
        return later(lambda: recursive_update(old, new) if all(map(is_set, (new, old))) else new)

    def is_set(value: Lazy) -> bool:
        return isinstance(force(value), dict)

    old = as_attrs(left)
    return old | {
        name: merge(old[name], new) if name in old else new for name, new in as_attrs(right).items()
    }


theme.both(
    attrNames=lambda attrs: [Str.of(name) for name, _ in _entries(attrs)],
    attrValues=lambda attrs: [value for _, value in _entries(attrs)],
    hasAttr=lambda name, attrs: has_path([name], attrs),
    getAttr=lambda name, attrs: at_path([name], attrs),
    mapAttrs=lambda f, attrs: {name: apply_later(f, Str.of(name), v) for name, v in as_attrs(attrs).items()},
    removeAttrs=lambda attrs, names: _without(as_attrs(attrs), set(_names(names))),
    intersectAttrs=lambda names, attrs: {k: v for k, v in as_attrs(attrs).items() if k in as_attrs(names)},
    catAttrs=lambda name, sets: [at_path([name], s) for s in as_list(sets) if has_path([name], s)],
)
theme.library(
    optionalAttrs=lambda condition, attrs: attrs if as_bool(condition) else {},
    nameValuePair=lambda name, value: {"name": name, "value": value},
    genAttrs=lambda names, function: {as_text(name): apply_later(function, name) for name in as_list(names)},
    attrVals=lambda names, attrs: [_later_at(name, attrs) for name in as_list(names)],
    getAttrs=lambda names, attrs: {as_text(name): _later_at(name, attrs) for name in as_list(names)},
    filterAttrs=lambda keep, attrs: {k: v for k, v in _entries(attrs) if as_bool(apply(keep, Str.of(k), v))},
    attrsToList=lambda attrs: [{"name": Str.of(name), "value": value} for name, value in _entries(attrs)],
    concatMapAttrs=lambda function, attrs: _merged(map_to_list(function, attrs)),
    mergeAttrs=lambda left, right: _merged([left, right]),
    mergeAttrsList=lambda sets: _merged(as_list(sets)),
    concatAttrValues=lambda attrs: [item for _, items in _entries(attrs) for item in as_list(items)],
    attrByPath=lambda path, default, attrs: at_path(path, attrs) if has_path(path, attrs) else default,
    recurseIntoAttrs=lambda attrs: as_attrs(attrs) | {"recurseForDerivations": True},
    **{"mapAttrs'": lambda function, attrs: list_to_attrs(map_to_list(function, attrs))},
)
