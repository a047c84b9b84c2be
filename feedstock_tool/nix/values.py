"""Nix's values, and lazy access to them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.source import LimitExceeded, NixError, Position, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.syntax import Formal

MAX_LIST_LENGTH = 200_000

Value: TypeAlias = (
    "bool | int | float | Str | Path | list[Lazy] | dict[str, Lazy] | Function | Foreign | None"
)
Lazy: TypeAlias = "Value | Thunk"
Attrs: TypeAlias = "dict[str, Lazy]"


class Thunk:
    """A value that is computed when it is first needed. `position` is where it was written."""

    __slots__ = ("code", "environment", "position", "value")

    def __init__(self, code: Callable[[Any], Value], environment: Any, position: Position | None) -> None:
        self.code: Callable[[Any], Value] | None = code
        self.environment = environment
        self.position = position
        self.value: Value = None


def _cycle(_: object) -> Value:
    raise NixError("infinite recursion: this value depends on itself", help="break the cycle")


def force(lazy: Lazy) -> Value:
    if not isinstance(lazy, Thunk):
        return lazy
    code = lazy.code
    if code is not None:
        lazy.code = _cycle
        try:
            lazy.value = code(lazy.environment)
        except BaseException as error:
            lazy.code = code
            if lazy.position and isinstance(error, NixError):
                error.at(lazy.position)
            elif lazy.position and isinstance(error, RecursionError):
                raise LimitExceeded("the evaluation is nested too deeply", lazy.position) from None
            raise
        lazy.code = lazy.environment = None
    return lazy.value


def later(compute: Callable[[], Lazy], position: Position | None = None) -> Thunk:
    return Thunk(lambda _: force(compute()), None, position)


def position_of(lazy: Lazy) -> Position | None:
    return lazy.position if isinstance(lazy, Thunk) else None


def location_of(lazy: Lazy, otherwise: Location) -> Location:
    return position.location if (position := position_of(lazy)) else otherwise


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    call: Callable[[Lazy], Lazy]
    formals: list[Formal] | None = None


class Foreign:
    """A value that the host program defines: a set of which not every attribute can be listed."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    def select(self, name: str) -> Lazy:
        """An attribute. Raises KeyError where there is none."""
        raise KeyError(name)

    def as_string(self) -> Str:
        raise self.refusal("a string")

    def as_attrs(self) -> Attrs:
        raise self.refusal("a set")

    def call(self, argument: Lazy) -> Lazy:
        raise self.refusal("a function")

    def refusal(self, wanted: str) -> NixError:
        message = f"`{self.name}` is unknown, and is needed as {wanted}"
        return Unknowable(message, help=f"give it with --set {self.name}=…")


class Unknown(Foreign):
    """A value of which not even the type is known."""


class Library(dict[str, Lazy]):
    """A set such as `lib`, of which only a part is built in, so a missing name is not the spec's fault."""

    def __init__(self, name: str, members: Attrs) -> None:
        super().__init__(members)
        self.name = name


def type_name(value: Value) -> str:
    if isinstance(value, Unknown):
        raise value.refusal("a value of some type")
    kinds = {bool: "bool", int: "int", float: "float", Str: "string", list: "list", Function: "lambda"}
    return "null" if value is None else "path" if isinstance(value, Path) else kinds.get(type(value), "set")


def mismatch(value: Value, wanted: str) -> NixError:
    if isinstance(value, Foreign):
        return value.refusal(wanted)
    kind = type_name(value)
    found = {"null": "null", "int": "an integer", "bool": "a Boolean", "lambda": "a function"}.get(kind)
    help = f"give {wanted} here"
    if isinstance(value, Str) and value.pieces and value.pieces[0].origin:
        written = value.pieces[0].origin.location
        help += f"; the string comes from {written.path.name}, line {written.line}"
    if wanted == "a Boolean":
        help = help.replace(wanted, "`true` or `false`")
    return NixError(f"expected {wanted}, found {found or f'a {kind}'}", help=help)


def as_bool(lazy: Lazy) -> bool:
    if isinstance(value := force(lazy), bool):
        return value
    raise mismatch(value, "a Boolean")


def as_int(lazy: Lazy) -> int:
    if isinstance(value := force(lazy), int) and not isinstance(value, bool):
        return value
    raise mismatch(value, "an integer")


def as_list(lazy: Lazy) -> list[Lazy]:
    if isinstance(value := force(lazy), list):
        return value
    raise mismatch(value, "a list")


def as_attrs(lazy: Lazy) -> Attrs:
    if isinstance(value := force(lazy), dict):
        return value
    if isinstance(value, Foreign):
        return value.as_attrs()
    raise mismatch(value, "a set")


def as_str(lazy: Lazy) -> Str:
    if isinstance(value := force(lazy), Str):
        return value
    if isinstance(value, Unknown):
        return value.as_string()
    raise mismatch(value, "a string")


def as_text(lazy: Lazy) -> str:
    return as_str(lazy).known


def attribute(subject: Lazy, name: str) -> Lazy:
    """`subject.name`, not yet evaluated. Raises KeyError where there is none, or no set."""
    value = force(subject)
    if isinstance(value, dict):
        return value[name]
    if isinstance(value, Foreign):
        return value.select(name)
    raise KeyError(name)


def required(attributes: Attrs, name: str) -> Lazy:
    if name not in attributes:
        raise NixError(f"the attribute `{name}` is missing", help=f"add `{name}`")
    return attributes[name]


def apply(function: Lazy, *arguments: Lazy) -> Value:
    value = force(function)
    for argument in arguments:
        if isinstance(value, Function | Foreign):
            value = force(value.call(argument))
        elif isinstance(value, dict) and "__functor" in value:
            value = apply(value["__functor"], value, argument)
        else:
            raise mismatch(value, "a function")
    return value


def apply_later(function: Lazy, *arguments: Lazy) -> Thunk:
    return Thunk(lambda _: apply(function, *arguments), None, position_of(arguments[-1]))


def position_set(position: Position) -> Attrs:
    """A position as the set of `file`, `line` and `column` that `__curPos` gives."""
    here = position.location
    return {"file": Str.of(str(here.path)), "line": here.line, "column": here.column}


def check_size(length: int) -> None:
    if length > MAX_LIST_LENGTH:
        raise LimitExceeded(f"a list grew past the limit of {MAX_LIST_LENGTH:,} items")
