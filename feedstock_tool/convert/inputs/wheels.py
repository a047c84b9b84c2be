"""Chooses among the wheels of a release."""

import re
from collections.abc import Sequence

from feedstock_tool.convert.build_systems.wheel import fits_platform, fits_python
from feedstock_tool.convert.worlds import World
from feedstock_tool.settings import Matrix
from feedstock_tool.upstream.releases import ReleaseFile

_OLD_TAGS = {"manylinux1_": (2, 5), "manylinux2010_": (2, 12), "manylinux2014_": (2, 17)}


def is_pure(wheel: ReleaseFile) -> bool:
    return wheel.name.endswith("-none-any.whl")


def lowest_glibc(name: str) -> tuple[int, int] | None:
    """The oldest glibc among a wheel's tags, since a wheel works wherever one of its tags does."""
    tagged = [(int(major), int(minor)) for major, minor in re.findall(r"manylinux_(\d+)_(\d+)_", name)]
    return min([*tagged, *(glibc for tag, glibc in _OLD_TAGS.items() if tag in name)], default=None)


def lowest_macos(name: str) -> tuple[int, int] | None:
    return min(((int(a), int(b)) for a, b in re.findall(r"macosx_(\d+)_(\d+)_", name)), default=None)


def wheel_for(wheels: Sequence[ReleaseFile], world: World, matrix: Matrix) -> ReleaseFile | None:
    """The wheel that pip would prefer.

    Only the matrix gets compiled ones, since each adds a hash to the recipe.
    """
    pythons = [python.removesuffix("t") for python in matrix.python]

    def best(python: str, platform: str) -> ReleaseFile | None:
        is_wanted = python in pythons and platform in matrix.platform
        fitting = (
            wheel
            for wheel in wheels
            if fits_python(wheel.name, python) and fits_platform(wheel.name, platform)
        )
        chosen = max(fitting, key=_preference, default=None)
        return chosen if chosen and (is_wanted or is_pure(chosen)) else None

    platforms = world.space.values("platform", world.cells)
    answers = world.ask("python", lambda python: tuple(best(python, platform) for platform in platforms))
    return world.ask("platform", lambda platform: answers[platforms.index(platform)])


def _preference(wheel: ReleaseFile) -> tuple[object, ...]:
    """Ranks a wheel by the most specific ABI, then the oldest glibc, then the highest build tag.

    The oldest glibc serves the most machines.
    """
    *front, python, abi, _ = wheel.name.split("-")
    major, minor = lowest_glibc(wheel.name) or (99, 0)
    build_tag = re.match(r"\d*", front[2] if front[2:] else "")
    floor = [int(number) for number in re.findall(r"cp3(\d+)", python)]
    return (
        not is_pure(wheel),
        abi != "none",
        abi != "abi3",
        floor,
        -major,
        -minor,
        int((build_tag and build_tag[0]) or 0),
    )
