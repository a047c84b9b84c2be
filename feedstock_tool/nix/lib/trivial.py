"""Types, numbers, functions and control."""

import math
from collections.abc import Callable
from typing import NoReturn

from feedstock_tool.nix.lib.registry import Theme, curried
from feedstock_tool.nix.operators import STRICT_OPERATORS, interpolated, less
from feedstock_tool.nix.source import NixError, Thrown, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Function,
    Lazy,
    Thunk,
    apply,
    apply_later,
    as_attrs,
    as_bool,
    as_int,
    as_list,
    force,
    later,
    mismatch,
    position_of,
    position_set,
    type_name,
)

theme = Theme()


def _is(kind: str) -> Callable[[Lazy], Lazy]:
    return lambda value: type_name(force(value)) == kind


def _operator(symbol: str) -> Callable[[Lazy, Lazy], Lazy]:
    return lambda left, right: STRICT_OPERATORS[symbol](force(left), force(right))


def _rounded(rounding: Callable[[float], int]) -> Callable[[Lazy], Lazy]:
    def run(number: Lazy) -> Lazy:
        if not isinstance(value := force(number), int | float) or not math.isfinite(value):
            raise mismatch(value, "a finite number")
        return rounding(value)

    return run


def _unavailable(name: str) -> Callable[[Lazy], Lazy]:
    def refuse(_: Lazy) -> NoReturn:
        raise Unknowable(f"`builtins.{name}` needs Nix's store or the machine", help="write the value out")

    return refuse


@theme.function(builtin="throw")
def throw(message: Lazy) -> NoReturn:
    raise Thrown(interpolated(message).text.strip())


@theme.function(builtin="abort")
def abort(message: Lazy) -> NoReturn:
    raise NixError(f"the evaluation was aborted: {interpolated(message).text}")


@theme.function(lib="assertMsg")
def assert_message(condition: Lazy, message: Lazy) -> Lazy:
    return as_bool(condition) or throw(message)


@theme.function(builtin="tryEval")
def try_eval(value: Lazy) -> Lazy:
    try:
        return {"success": True, "value": force(value)}
    except Thrown:
        return {"success": False, "value": False}


@theme.function(both="seq")
def seq(first: Lazy, second: Lazy) -> Lazy:
    force(first)
    return second


@theme.function(both="deepSeq")
def deep_seq(first: Lazy, second: Lazy) -> Lazy:
    seen: dict[int, object] = {}

    def visit(lazy: Lazy) -> None:
        value = force(lazy)
        if isinstance(value, list | dict) and id(value) not in seen:
            seen[id(value)] = value
            for member in value.values() if isinstance(value, dict) else value:
                visit(member)

    visit(first)
    return second


@theme.function(lib="isFunction")
def is_function(value: Lazy) -> bool:
    return isinstance(found := force(value), Function) or (isinstance(found, dict) and "__functor" in found)


@theme.function(both="functionArgs")
def function_args(function: Lazy) -> Lazy:
    if not isinstance(value := force(function), Function):
        raise mismatch(value, "a function")
    return {formal.name: formal.default is not None for formal in value.formals or ()}


@theme.function(builtin="unsafeGetAttrPos")
def attribute_position(name: Lazy, attributes: Lazy) -> Lazy:
    position = position_of(as_attrs(attributes).get(interpolated(name).known))
    return position_set(position) if position else None


@theme.function(lib="pipe")
def pipe(value: Lazy, functions: Lazy) -> Lazy:
    for function in as_list(functions):
        value = apply(function, value)
    return value


@theme.function(lib="fix")
def fix(function: Lazy) -> Lazy:
    result: Thunk = later(lambda: apply(function, result))
    return result


@theme.function(lib="extends")
def extends(overlay: Lazy, function: Lazy, final: Lazy) -> Lazy:
    previous = apply_later(function, final)
    return as_attrs(previous) | as_attrs(apply(overlay, final, previous))


@theme.function(lib="toFunction")
def to_function(value: Lazy) -> Lazy:
    return value if is_function(value) else curried(lambda _: value)


theme.builtins.update({"true": True, "false": False, "null": None, "langVersion": 6, "nixPath": []})
theme.constant(Str.of("/nix/store"), builtin="storeDir")
theme.constant(Str.of("2.24.0"), builtin="nixVersion")
theme.builtin(
    typeOf=lambda value: Str.of(type_name(force(value))),
    isNull=lambda value: force(value) is None,
    isFunction=_is("lambda"),
    getEnv=lambda _: Str.of(""),  # as in Nix's pure mode
    ceil=_rounded(math.ceil),
    floor=_rounded(math.floor),
    traceVerbose=lambda _, value: value,
    **{"break": lambda value: value},
    **{
        name: _unavailable(name)
        for name in (
            *("derivation", "derivationStrict", "fetchGit", "fetchMercurial", "fetchTarball", "fetchTree"),
            *("fetchurl", "getFlake", "storePath", "toFile", "toXML"),
        )
    },
)
theme.both(
    isAttrs=_is("set"),
    isBool=_is("bool"),
    isFloat=_is("float"),
    isInt=_is("int"),
    isList=_is("list"),
    isPath=_is("path"),
    isString=_is("string"),
    add=_operator("+"),
    sub=_operator("-"),
    mul=_operator("*"),
    div=_operator("/"),
    lessThan=less,
    bitAnd=lambda a, b: as_int(a) & as_int(b),
    bitOr=lambda a, b: as_int(a) | as_int(b),
    bitXor=lambda a, b: as_int(a) ^ as_int(b),
    trace=lambda _, value: value,
    warn=lambda _, value: value,
    addErrorContext=lambda _, value: value,
)
theme.library(
    id=lambda value: value,
    const=lambda value, _: value,
    flip=lambda function, a, b: apply(function, b, a),
    min=lambda a, b: a if less(a, b) else b,
    max=lambda a, b: a if less(b, a) else b,
    mod=lambda a, b: as_int(a) - as_int(b) * as_int(_operator("/")(a, b)),
    boolToString=lambda value: Str.of("true" if as_bool(value) else "false"),
    boolToYesNo=lambda value: Str.of("yes" if as_bool(value) else "no"),
    defaultTo=lambda default, value: default if force(value) is None else value,
    mapNullable=lambda function, value: None if force(value) is None else apply(function, value),
    warnIf=lambda _condition, _message, value: value,
    warnIfNot=lambda _condition, _message, value: value,
    info=lambda _, value: value,
    throwIf=lambda condition, message, value: throw(message) if as_bool(condition) else value,
    throwIfNot=lambda condition, message, value: value if as_bool(condition) else throw(message),
    xor=lambda a, b: as_bool(a) != as_bool(b),
    **{"and": lambda a, b: as_bool(a) and as_bool(b), "or": lambda a, b: as_bool(a) or as_bool(b)},
)
