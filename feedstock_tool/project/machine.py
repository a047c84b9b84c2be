"""A platform with a Python, on which a project's markers are tested."""

from functools import lru_cache
from typing import NamedTuple

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from feedstock_tool.project.model import Dependency

# For each of conda's names of a system: Python's `sys_platform`, `platform_system` and `os_name`.
SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "osx": ("darwin", "Darwin", "posix"),
    "win": ("win32", "Windows", "nt"),
}
_PROCESSORS = {"win-64": "AMD64", "win-arm64": "ARM64", "64": "x86_64", "32": "i686"}
_LATE_MICRO = 50  # a patch release that is later than any in a bound


def admits_python(requires_python: str, python: str) -> bool:
    """Whether a range admits some release of a Python such as `3.12`. A malformed range admits all."""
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
