"""The filters, tests and platform names of rattler-build's Jinja, which has far fewer than conda-build's."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NoReturn

from feedstock_tool.platforms import SELECTOR_NAMES
from feedstock_tool.recipe.unknown import only_at_build

_Table = Mapping[str, Callable[..., Any]]

_AS_IN_JINJA = "abs default first join last length list lower max min replace reverse sort trim unique upper"
# rattler-build knows these platforms too, and we read none of them.
_OTHER_PLATFORMS = ("freebsd-32", "freebsd-arm64", "linux-loongarch64", "linux-ppc", "linux-riscv32")
_MACHINES = {"32": "x86", "64": "x86_64"}


def filters_in_place_of(jinja_filters: _Table) -> _Table:
    """rattler-build's Jinja filters. One that it lacks fails only when evaluated, as it does there."""
    return {
        **{name: partial(_refuse_filter, name) for name in jinja_filters},
        **{name: jinja_filters[name] for name in _AS_IN_JINJA.split()},
        "bool": bool,
        "int": _whole_number,
        "split": lambda text, separator=None, most=-1: str(text).split(separator, most),
        "version_to_buildstring": lambda text: "".join(str(text).partition(" ")[0].split(".")[:2]),
    }


def tests_beside(jinja_tests: Mapping[str, Any]) -> _Table:
    more = {"int": jinja_tests["integer"], "startingwith": str.startswith, "endingwith": str.endswith}
    return {**jinja_tests, **more}


def _refuse_filter(name: str, *_: object, **__: object) -> NoReturn:
    raise TypeError(f"recipe.yaml has no filter `{name}`")


def _whole_number(value: str | float) -> object:
    """rattler-build's `int` filter, which fails on text that is no number, where Jinja's gives 0."""
    if "$" in str(value):
        return only_at_build("int")
    try:
        return int(value) if str(value).isdecimal() else int(float(value))
    except ValueError:
        raise ValueError(f"`{value}` is not a number") from None


def _names_of(platform: str) -> set[str]:
    system, _, machine = platform.partition("-")
    return {system, system + machine, _MACHINES.get(machine, machine)}


PLATFORM_NAMES = frozenset(["unix"]).union(*map(_names_of, [*SELECTOR_NAMES, *_OTHER_PLATFORMS]))


@cache
def platform_names(platform: str) -> dict[str, bool]:
    """rattler-build's platform names, such as `linux`, each with whether it holds on this platform.

    Unlike in conda-build, there is an `osxarm64` and no `arm`, and `x86` means 32 bits.
    """
    true = _names_of(platform) | (SELECTOR_NAMES[platform] & {"unix"})
    return {name: name in true for name in PLATFORM_NAMES}
