"""Lists."""

from collections.abc import Iterable
from functools import cmp_to_key

from feedstock_tool.nix.lib.registry import Theme, curried
from feedstock_tool.nix.operators import equal, less, list_or_unknown, to_string
from feedstock_tool.nix.source import NixError
from feedstock_tool.nix.values import (
    Attrs,
    Lazy,
    Unknown,
    apply,
    apply_later,
    as_attrs,
    as_bool,
    as_int,
    as_list,
    as_text,
    check_size,
    force,
    required,
    type_name,
)

theme = Theme()


def _indices(count: int) -> range:
    if count < 0:
        raise NixError(f"a list cannot have {count} items")
    check_size(count)
    return range(count)


def _joined(lists: Iterable[Lazy]) -> list[Lazy]:
    result: list[Lazy] = []
    for items in lists:
        result += list_or_unknown(items)
        check_size(len(result))
    return result


def _not_empty(items: Lazy) -> list[Lazy]:
    if not as_list(items):
        raise NixError("the list is empty")
    return as_list(items)


@theme.function(both="tail")
def tail(items: Lazy) -> Lazy:
    return _not_empty(items)[1:]


@theme.function(both="elemAt")
def element_at(items: Lazy, index: Lazy) -> Lazy:
    if not 0 <= as_int(index) < len(as_list(items)):
        raise NixError(f"the list has no item {as_int(index)}")
    return as_list(items)[as_int(index)]


@theme.function(both="elem")
def contains(wanted: Lazy, items: Lazy) -> bool:
    return any(equal(wanted, item) for item in as_list(items))


@theme.function(builtin="foldl'", lib="foldl' foldl")
def fold_left(function: Lazy, result: Lazy, items: Lazy) -> Lazy:
    for item in as_list(items):
        result = apply(function, result, item)
    return result


@theme.function(lib="foldr fold")
def fold_right(function: Lazy, result: Lazy, items: Lazy) -> Lazy:
    for item in reversed(as_list(items)):
        result = apply_later(function, item, result)
    return result


@theme.function(both="sort")
def sort(before: Lazy, items: Lazy) -> Lazy:
    def compare(a: Lazy, b: Lazy) -> int:
        return -1 if as_bool(apply(before, a, b)) else 0

    return sorted(as_list(items), key=cmp_to_key(compare))


@theme.function(both="partition")
def partition(test: Lazy, items: Lazy) -> Lazy:
    right: list[Lazy] = []
    wrong: list[Lazy] = []
    for item in as_list(items):
        (right if as_bool(apply(test, item)) else wrong).append(item)
    return {"right": right, "wrong": wrong}


@theme.function(both="groupBy")
def group_by(key: Lazy, items: Lazy) -> Lazy:
    groups: dict[str, list[Lazy]] = {}
    for item in as_list(items):
        groups.setdefault(as_text(apply(key, item)), []).append(item)
    return dict(groups.items())


@theme.function(lib="flatten")
def flatten(value: Lazy) -> list[Lazy]:
    found = force(value)
    return _joined(flatten(item) for item in found) if isinstance(found, list) else [value]


@theme.function(lib="unique")
def unique(items: Lazy) -> Lazy:
    result: list[Lazy] = []
    for item in as_list(items):
        if isinstance(force(item), Unknown) or not any(equal(item, kept) for kept in result):
            result.append(item)
    return result


@theme.function(lib="intersperse")
def intersperse(separator: Lazy, items: Lazy) -> Lazy:
    return [part for item in as_list(items) for part in (separator, item)][1:]


@theme.function(both="genericClosure")
def generic_closure(arguments: Lazy) -> Lazy:
    queue = list(as_list(required(as_attrs(arguments), "startSet")))
    found: Attrs = {}
    for item in queue:
        key = force(required(as_attrs(item), "key"))
        identity = f"{type_name(key)} {to_string(key).text}"
        if identity not in found:
            found[identity] = item
            queue += as_list(apply(required(as_attrs(arguments), "operator"), item))
            check_size(len(queue))
    return list(found.values())


theme.both(
    length=lambda items: len(as_list(items)),
    head=lambda items: element_at(items, 0),
    map=lambda function, items: [apply_later(function, item) for item in as_list(items)],
    filter=lambda keep, items: [item for item in as_list(items) if as_bool(apply(keep, item))],
    all=lambda test, items: all(as_bool(apply(test, item)) for item in as_list(items)),
    any=lambda test, items: any(as_bool(apply(test, item)) for item in as_list(items)),
    concatLists=lambda lists: _joined(as_list(lists)),
    concatMap=lambda function, items: _joined(apply(function, item) for item in as_list(items)),
    genList=lambda function, count: [apply_later(function, index) for index in _indices(as_int(count))],
)
theme.library(
    singleton=lambda item: [item],
    optional=lambda condition, item: [item] if as_bool(condition) else [],
    optionals=lambda condition, items: items if as_bool(condition) else [],
    toList=lambda value: value if isinstance(force(value), list) else [value],
    last=lambda items: element_at(items, len(as_list(items)) - 1),
    init=lambda items: _not_empty(items)[:-1],
    take=lambda count, items: as_list(items)[: max(0, as_int(count))],
    drop=lambda count, items: as_list(items)[max(0, as_int(count)) :],
    takeEnd=lambda count, items: as_list(items)[max(0, len(as_list(items)) - as_int(count)) :],
    dropEnd=lambda count, items: as_list(items)[: max(0, len(as_list(items)) - as_int(count))],
    sublist=lambda start, count, items: as_list(items)[as_int(start) : as_int(start) + as_int(count)],
    reverseList=lambda items: as_list(items)[::-1],
    range=lambda first, last: [as_int(first) + i for i in _indices(max(0, as_int(last) - as_int(first) + 1))],
    replicate=lambda count, item: [item for _ in _indices(as_int(count))],
    remove=lambda unwanted, items: [item for item in as_list(items) if not equal(item, unwanted)],
    subtractLists=lambda unwanted, items: [item for item in as_list(items) if not contains(item, unwanted)],
    intersectLists=lambda wanted, items: [item for item in as_list(items) if contains(item, wanted)],
    mutuallyExclusive=lambda a, b: not any(contains(item, a) for item in as_list(b)),
    count=lambda test, items: sum(as_bool(apply(test, item)) for item in as_list(items)),
    forEach=lambda items, function: [apply_later(function, item) for item in as_list(items)],
    imap0=lambda function, items: [apply_later(function, i, item) for i, item in enumerate(as_list(items))],
    imap1=lambda function, items: [
        apply_later(function, i, item) for i, item in enumerate(as_list(items), 1)
    ],
    findFirst=lambda test, default, items: next(
        (x for x in as_list(items) if as_bool(apply(test, x))), default
    ),
    zipListsWith=lambda f, a, b: [apply_later(f, x, y) for x, y in zip(as_list(a), as_list(b), strict=False)],
    zipLists=lambda a, b: [{"fst": x, "snd": y} for x, y in zip(as_list(a), as_list(b), strict=False)],
    sortOn=lambda key, items: sort(curried(lambda a, b: less(apply(key, a), apply(key, b))), items),
)
