"""The simplest condition that tells one set of cells from another."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import get_args

from feedstock_tool.convert.package import ALWAYS, Axis, Condition, Test
from feedstock_tool.convert.worlds import Space, union
from feedstock_tool.cuda.toolkits import NO_CUDA
from feedstock_tool.platforms import SELECTOR_NAMES

_PLATFORM_NAMES = ("linux", "osx", "win", "unix", "linux64", "aarch64", "ppc64le", "arm64", "x86_64")

_Option = tuple[tuple[Test, ...], int]  # tests on one axis, and the cells that pass them


@lru_cache(maxsize=1024)
def simplest(space: Space, wanted: int, unwanted: int) -> Condition:
    """A condition that holds for `wanted` and not for `unwanted`. Other cells may fall either way."""
    if wanted and not unwanted:
        return ALWAYS
    clauses = []
    remaining = wanted
    while remaining:
        cell = remaining & -remaining
        choices = [[option for option in options if option[1] & cell] for options in _options(space)]
        # Prefer the clause that covers most cells, then the shortest, then the one with fewest unbuilt cells.
        best = min(
            _clauses(choices, (), space.everything, unwanted),
            key=lambda c: (-(c[1] & remaining).bit_count(), len(c[0]), (c[1] & ~wanted).bit_count()),
        )
        clauses.append(best)
        remaining &= ~best[1]
    for clause in list(clauses):
        if not wanted & ~union(other[1] for other in clauses if other is not clause):
            clauses.remove(clause)
    order = get_args(Axis)
    return tuple(
        sorted(
            (tests for tests, _ in clauses),
            key=lambda tests: [(order.index(t.axis), t.operator) for t in tests],
        )
    )


def _clauses(
    choices: list[list[_Option]], tests: tuple[Test, ...], cells: int, unwanted: int
) -> Iterator[_Option]:
    """Each choice of tests that narrows `cells` until none is unwanted. More tests would only be worse."""
    if not cells & unwanted:
        yield tests, cells
    elif choices:
        for more, mask in choices[0]:
            if not more or cells & unwanted & ~mask:
                yield from _clauses(choices[1:], tests + more, cells & mask, unwanted)


@lru_cache(maxsize=4)
def _options(space: Space) -> list[list[_Option]]:
    """For each axis, the sets of its values that a short test can select, each with its best test."""
    result = []
    for axis in (axis for axis in get_args(Axis) if axis in space.axes):
        best: dict[int, tuple[Test, ...]] = {space.everything: ()}
        for tests in _candidates(axis, list(space.axes[axis])):
            passing = [value for value in space.axes[axis] if all(_passes(test, value) for test in tests)]
            best.setdefault(space.where(axis, passing), tests)
        result.append([(tests, cells) for cells, tests in best.items()])
    return result


def _candidates(axis: Axis, values: list[str]) -> list[tuple[Test, ...]]:
    if axis == "platform":
        positive = [Test(axis, "==", name) for name in _PLATFORM_NAMES]
        negative = [Test(axis, "!=", name) for name in _PLATFORM_NAMES]
        return [*((test,) for test in positive + negative), *itertools.combinations(positive, 2)]
    equalities: list[tuple[Test, ...]] = [(Test(axis, "==", value),) for value in values]
    inequalities: list[tuple[Test, ...]] = [(Test(axis, "!=", value),) for value in values]
    if axis != "python":  # `!= "None"` goes first, since it stays right when a toolkit is added
        first = inequalities[:1] if values[0] == NO_CUDA else []
        return first + equalities + inequalities
    bounds = [(Test(axis, "<", value),) for value in values] + [
        (Test(axis, ">=", value),) for value in values
    ]
    ranges = [
        (Test(axis, ">=", low), Test(axis, "<", high)) for low, high in itertools.combinations(values, 2)
    ]
    return [*bounds, *equalities, *inequalities, *ranges]


def _passes(test: Test, value: str) -> bool:
    if test.operator in ("<", ">="):
        return (_minor(value) < _minor(test.value)) == (test.operator == "<")
    matches = test.value in SELECTOR_NAMES[value] if test.axis == "platform" else test.value == value
    return matches == (test.operator == "==")


def _minor(python: str) -> int:
    return int(python.partition(".")[2])
