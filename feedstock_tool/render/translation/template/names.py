"""The names that conda-build gives selectors and Jinja, as recipe.yaml spells them."""

import operator
import re
from collections.abc import Callable

from feedstock_tool.render.translation.template.code import (
    FALSE,
    TRUE,
    Code,
    called,
    filtered,
    literal,
)
from feedstock_tool.render.translation.template.conditions import WINDOWS, all_of, any_of, chosen, negated

# What only a build can tell. Each place in a recipe has its own way to ask for these, or none.
FOLDERS = frozenset(
    [
        *("BUILD_PREFIX", "CPU_COUNT", "LIBRARY_BIN", "LIBRARY_INC", "LIBRARY_LIB", "LIBRARY_PREFIX"),
        *("PREFIX", "PYTHON", "R", "RECIPE_DIR", "SCRIPTS", "SP_DIR", "SRC_DIR", "STDLIB_DIR"),
    ]
)
AT_BUILD = FOLDERS | {"PKG_BUILDNUM", "PKG_HASH", "PKG_NAME", "PKG_VERSION"}
PYTHON_DIGITS = filtered(Code("python"), "version_to_buildstring")
PYTHON_NUMBER = filtered(PYTHON_DIGITS, "int", kind="number")  # conda-build's `py`
_RELEASES = [(2, 7), *((3, minor) for minor in range(100))]
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def _platform(*names: str) -> Code:
    return all_of(Code(name, kind="truth") for name in names)


def _first_two(key: str) -> Code:
    return filtered(Code(f'({key} | split("."))[:2]'), "join", literal("."))


def python_test(comparison: str, number: float) -> Code:
    """A comparison of conda-build's `py`, in which 3.9 is 39 and 3.10 is 310."""
    if comparison == "!=":
        return negated(python_test("==", number))
    held = [_COMPARISONS[comparison](int(f"{major}{minor}"), number) for major, minor in _RELEASES]
    if len(set(held)) == 1:
        return TRUE if held[0] else FALSE
    is_upper_bound = comparison.startswith("<")
    major, minor = _RELEASES[held.index(not is_upper_bound)]
    versions = (
        f"{major}.{minor}.*" if comparison == "==" else f"{'<' if is_upper_bound else '>='}{major}.{minor}"
    )
    return called("match", Code("python"), literal(versions), kind="truth")


_SAME_PLATFORM_NAMES = (
    "aarch64 arm64 armv6l armv7l emscripten linux osx ppc64 ppc64le riscv64 s390x unix wasm32"
)
_IN_SELECTORS = {
    **{name: _platform(name) for name in (*_SAME_PLATFORM_NAMES.split(), "win", "x86_64")},
    "x86": _platform("x86_64"),  # in recipe.yaml, `x86` is 32 bits alone
    "linux32": _platform("linux", "x86"),
    "linux64": _platform("linux", "x86_64"),
    "win32": _platform("win", "x86"),
    "win64": _platform("win", "x86_64"),
    "arm": any_of([_platform("armv6l"), _platform("armv7l")]),
    "nomkl": FALSE,
    "py": PYTHON_NUMBER,
    "py2k": python_test("<", 30),
    "py3k": python_test(">=", 30),
    "np": filtered(filtered(Code("numpy"), "version_to_buildstring"), "int", kind="number"),
    "target_platform": Code("target_platform", kind="text"),
    "build_platform": Code("build_platform", kind="text"),
}
_IN_JINJA = {
    **{name: Code(name, kind="text") for name in AT_BUILD},
    "CONDA_PY": PYTHON_DIGITS,
    "PY_VER": _first_two("python"),
    "NPY_VER": _first_two("numpy"),
    "SHLIB_EXT": chosen(
        [((WINDOWS,), literal(".dll")), ((_platform("osx"),), literal(".dylib"))], literal(".so")
    ),
    "SUBDIR": Code("target_platform", kind="text"),
}


def built_in(name: str, in_selector: bool) -> Code | None:
    if re.fullmatch("py(2[67]|3[3-6])", name):  # conda-build has no such name for a later Python
        return python_test("==", int(name[2:]))
    return _IN_SELECTORS.get(name) or (None if in_selector else _IN_JINJA.get(name))
