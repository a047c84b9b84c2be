"""The Pythons that there are, and a platform with one of them, on which a project's markers are tested."""

from functools import lru_cache
from typing import NamedTuple

from feedstock_tool.project.model import Dependency

_OLDEST, _NEWEST = 10, 14  # the minor versions of the Pythons that conda-forge builds for


def _python_3(oldest: int, newest: int) -> tuple[str, ...]:
    return tuple(f"3.{minor}" for minor in range(oldest, newest + 1))


CURRENT_PYTHONS = _python_3(_OLDEST, _NEWEST)
NEXT_PYTHON = f"3.{_NEWEST + 1}"
NEARBY_PYTHONS = _python_3(_OLDEST - 1, _NEWEST + 1)
RELEASED_OR_NEAR = ("2.7", *_python_3(4, _NEWEST + 2))  # all that a recipe's selectors tell apart
PYTHONS = ("2.7", *_python_3(4, _NEWEST + 5))  # all that may be named, with room for those to come
# For each of conda's names of a system: Python's `sys_platform`, `platform_system` and `os_name`.
SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "osx": ("darwin", "Darwin", "posix"),
    "win": ("win32", "Windows", "nt"),
}
_PROCESSORS = {"win-64": "AMD64", "win-arm64": "ARM64", "64": "x86_64", "32": "i686"}
_LATE_MICRO = 50  # a patch release that is later than any in a bound


def pythons(oldest: str) -> tuple[str, ...]:
    return PYTHONS[PYTHONS.index(oldest) :]


def admits_python(requires_python: str, python: str) -> bool:
    """Whether a range admits some release of a Python such as `3.12`. A malformed range admits all."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        versions = SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True
    return any(f"{python}.{micro}" in versions for micro in (0, _LATE_MICRO))


class Machine(NamedTuple):
    platform: str
    python: str

    @property
    def system(self) -> str:
        return self.platform.partition("-")[0]

    def needs(self, dependency: Dependency) -> bool:
        """Whether a dependency's marker holds here. One that cannot be tested is taken to hold."""
        return not dependency.marker or _holds(dependency.marker, self)


@lru_cache(maxsize=8192)
def _holds(marker: str, machine: Machine) -> bool:
    from packaging.markers import Marker, UndefinedEnvironmentName

    processor = machine.platform.partition("-")[2]
    environment = {
        **dict(zip(("sys_platform", "platform_system", "os_name"), SYSTEMS[machine.system], strict=True)),
        **dict.fromkeys(["python_full_version", "implementation_version"], f"{machine.python}.{_LATE_MICRO}"),
        **dict.fromkeys(["platform_release", "platform_version"], ""),
        "python_version": machine.python,
        "platform_machine": _PROCESSORS.get(machine.platform) or _PROCESSORS.get(processor, processor),
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }
    try:
        return Marker(marker).evaluate(environment)
    except (UndefinedEnvironmentName, ValueError):
        return True
