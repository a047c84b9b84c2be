"""Nix's binary operators and its conversions to strings."""

import operator
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from feedstock_tool.nix.source import NixError
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Foreign,
    Function,
    Lazy,
    Unknown,
    Value,
    apply,
    as_attrs,
    as_list,
    attribute,
    check_size,
    force,
    mismatch,
)


def interpolated(lazy: Lazy) -> Str:
    """What `"${value}"` gives. A path keeps its own name, and is the meaning of its piece."""
    value = force(lazy)
    if isinstance(value, Str):
        return value
    if isinstance(value, Path):
        return Str.of(str(value), value)
    if isinstance(value, Foreign):
        return value.as_string()
    if isinstance(value, dict) and "__toString" in value:
        return interpolated(apply(value["__toString"], value))
    if isinstance(value, dict) and "outPath" in value:
        return interpolated(value["outPath"])
    error = mismatch(value, "a string")
    error.help = "convert it with `toString`" if isinstance(value, int | float | list) else error.help
    raise error


def to_string(lazy: Lazy) -> Str:
    value = force(lazy)
    if value is None or isinstance(value, bool):
        return Str.of("1" if value else "")
    if isinstance(value, int | float):
        return Str.of(str(value) if isinstance(value, int) else f"{value:f}")
    if isinstance(value, list):
        last = len(value) - 1  # Nix puts no space after an empty list
        return Str.join(
            part
            for index, item in enumerate(value)
            for part in (to_string(item), Str.of("" if index == last or force(item) == [] else " "))
        )
    return interpolated(value)


def equal(left: Lazy, right: Lazy) -> bool:
    a, b = force(left), force(right)
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Unknown):
            if one is other or other is None:  # `x != null` asks whether a dependency is there
                return one is other
            raise one.refusal("an operand of a comparison")
    if isinstance(a, Str) and isinstance(b, Str):
        return a.text == b.text or a.known == b.known
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(x is y or equal(x, y) for x, y in zip(a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(a[key] is b[key] or equal(a[key], b[key]) for key in sorted(a))
    if isinstance(a, bool) or isinstance(b, bool):
        return a is b
    return not isinstance(a, Function) and a == b


def less(left: Lazy, right: Lazy) -> bool:
    a, b = force(left), force(right)
    if isinstance(a, Str) and isinstance(b, Str):
        return a.known < b.known
    if isinstance(a, Path) and isinstance(b, Path):
        return str(a) < str(b)
    if isinstance(a, list) and isinstance(b, list):
        return next((less(x, y) for x, y in zip(a, b, strict=False) if not equal(x, y)), len(a) < len(b))
    return _number(a) < _number(b)


def _number(value: Value) -> int | float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    raise mismatch(value, "a number")


def _arithmetic(operation: Callable[[float, float], float]) -> Callable[[Value, Value], Value]:
    def calculate(left: Value, right: Value) -> Value:
        result = operation(_number(left), _number(right))
        if isinstance(result, int) and not -(2**63) <= result < 2**63:
            raise NixError("integer overflow", help="Nix integers have 64 bits")
        return result

    return calculate


def _quotient(a: float, b: float) -> float:
    if b == 0:
        raise NixError("division by zero")
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b


_sum = _arithmetic(operator.add)


def _add(left: Value, right: Value) -> Value:
    if isinstance(left, int | float) and not isinstance(left, bool):
        return _sum(left, right)
    if isinstance(left, Path):
        return Path(os.path.normpath(f"{left}{interpolated(right).known}"))
    return Str.join([interpolated(left), interpolated(right)])


def has_path(subject: Lazy, names: Iterable[str]) -> Value:
    """Nix's `subject ? a.b`. The answer is unknown if an attribute on the path is."""
    for name in names:
        holder = force(subject)
        try:
            subject = attribute(holder, name)
        except KeyError:
            return False
        if isinstance(holder, Foreign) and isinstance(subject, Unknown):
            return subject
    return True


def list_or_unknown(lazy: Lazy) -> list[Lazy]:
    """A list to be joined to others. An unknown one stays as an item, so that the rest is kept."""
    return [lazy] if isinstance(force(lazy), Unknown) else as_list(lazy)


def _concatenate(left: Value, right: Value) -> Value:
    items = list_or_unknown(left) + list_or_unknown(right)
    check_size(len(items))
    return items


STRICT_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": _add,
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(_quotient),
    "++": _concatenate,
    "//": lambda left, right: as_attrs(left) | as_attrs(right),
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": less,
    ">": lambda left, right: less(right, left),
    "<=": lambda left, right: not less(right, left),
    ">=": lambda left, right: not less(left, right),
}
