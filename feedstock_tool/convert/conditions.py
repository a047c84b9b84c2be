"""The simplest condition that tells one set of cells from another."""

import itertools
import operator
from functools import lru_cache, reduce
from typing import get_args

from feedstock_tool.convert.package import ALWAYS, Axis, Condition, Test
from feedstock_tool.convert.worlds import Space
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
        best: tuple[tuple[int, int, int], tuple[Test, ...], int] | None = None
        for combination in itertools.product(*choices):
            cells = reduce(operator.and_, (mask for _, mask in combination))
            if not cells & unwanted:
                tests = tuple(test for tests, _ in combination for test in tests)
                # Cover much, say little, and claim as little as possible of the cells that are never built.
                cost = -(cells & remaining).bit_count(), len(tests), (cells & ~wanted).bit_count()
                if best is None or cost < best[0]:
                    best = cost, tests, cells
        assert best is not None, "a single cell can always be named"
        clauses.append(best[1:])
        remaining &= ~best[2]
    for clause in list(clauses):
        if not wanted & ~reduce(operator.or_, (other[1] for other in clauses if other is not clause), 0):
            clauses.remove(clause)
    order = get_args(Axis)
    return tuple(
        sorted(
            (tests for tests, _ in clauses),
            key=lambda tests: [(order.index(t.axis), t.operator) for t in tests],
        )
    )


@lru_cache(maxsize=4)
def _options(space: Space) -> list[list[_Option]]:
    """For each axis, each set of its values that has a short name, with its best name."""
    result = []
    for axis in get_args(Axis):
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
        return inequalities[:1] * (values[0] == "None") + equalities + inequalities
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
