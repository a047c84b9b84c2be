"""The platforms and Pythons that a package is for, on which upstream's markers are tested."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from feedstock_tool.bump.subject import Subject
from feedstock_tool.recipe.model import short_python
from feedstock_tool.upstream.releases import admits_python
from feedstock_tool.upstream.requirements import extras_in

PYTHONS = [f"3.{minor}" for minor in range(6, 16)]
# For each of conda's names of a system: Python's `sys_platform`, `platform_system` and `os_name`.
_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "osx": ("darwin", "Darwin", "posix"),
    "win": ("win32", "Windows", "nt"),
}
_PROCESSORS = {"64": "x86_64", "32": "i686"}


class Machine(NamedTuple):
    platform: str
    python: str

    @property
    def system(self) -> str:
        return self.platform.partition("-")[0]

    def needs(self, requirement: Requirement) -> bool:
        """Whether a requirement's marker holds on this machine. An extra counts as requested."""
        if requirement.marker is None:
            return True
        processor = self.platform.partition("-")[2]
        environment = dict(
            zip(("sys_platform", "platform_system", "os_name"), _SYSTEMS[self.system], strict=True)
        )
        environment |= {
            "platform_machine": "AMD64"
            if self.platform == "win-64"
            else _PROCESSORS.get(processor, processor),
            "python_version": self.python,
            "python_full_version": f"{self.python}.50",
            "extra": next(iter(extras_in([str(requirement)])), ""),
        }
        with suppress(UndefinedComparison, UndefinedEnvironmentName, ValueError):
            return requirement.marker.evaluate(environment)
        return True


def machines_of(subject: Subject, requires_python: str) -> list[Machine]:
    """The platforms and Pythons that a feedstock's packages are for.

    A noarch package is for every system. Pythons outside upstream's `requires-python` are left out.
    """
    views = subject.sweep.views
    platforms = {view.target.platform for view in views if view.target.platform.partition("-")[0] in _SYSTEMS}
    is_noarch = all(output.noarch for output in subject.outputs)
    if is_noarch or (len(platforms) == 1 and not subject.text.with_key("skip")):
        platforms |= {"linux-64", "osx-arm64", "win-64"}
    key = "python_min" if is_noarch else "python"
    listed = {short_python(view.values[key]) for view in views if key in view.variants.nodes}
    lowest = min((PYTHONS.index(python) for python in listed if python in PYTHONS), default=0)
    pythons = [
        python for python in PYTHONS[lowest:] if not requires_python or admits_python(requires_python, python)
    ]
    return [Machine(platform, python) for platform in sorted(platforms) for python in pythons]


def condition_for(needing: Sequence[Machine], machines: Sequence[Machine]) -> tuple[str, str] | None:
    """The system and the range of Pythons that pick out some machines, or None if it takes more than that."""
    systems = {"": list(_SYSTEMS), **{name: [name] for name in _SYSTEMS}, "unix": ["linux", "osx"]}
    ranges = {"": PYTHONS}
    for index, python in enumerate(PYTHONS):
        ranges |= {f"<{python}": PYTHONS[:index], f">={python}": PYTHONS[index:]}
    for system, names in systems.items():
        for text, pythons in ranges.items():
            if [m for m in machines if m.system in names and m.python in pythons] == list(needing):
                return system, text
    return None
