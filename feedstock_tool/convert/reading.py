"""What an input says in one world, in conda's names and without Nix's code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from feedstock_tool.convert.facts import Download
from feedstock_tool.convert.package import Field, Phase, Slot, Step
from feedstock_tool.convert.part import Part
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.upstream.working_trees import WorkingTree

EVERY_NAME = "*"
PIP_CHECK = "pip check"


class OptionKind(Enum):
    """How the attribute that a build system owns is read."""

    FLAG = auto()
    TEXT = auto()
    LITERALS = auto()  # a list of plain words
    ARGUMENTS = auto()  # a list of words that may hold paths; each is given as the inside of double quotes


@dataclass(frozen=True)
class Reading:
    name: str
    version: str
    part: Part  # its scripts hold a `Phase` wherever a build system's steps belong
    location: Location
    locations: Mapping[str, Location] = field(default_factory=dict)  # of each attribute that the spec has
    source: Download | Path | WorkingTree | None = None  # from which the main source's files can be read
    is_sdist: bool = False
    wheel: str = ""  # the end of the name of a source that is a wheel, which holds its tags
    format: str = "pyproject"  # or nixpkgs' `setuptools`, `wheel` or `other`
    native_inputs: frozenset[str] = frozenset()  # nixpkgs' names of the inputs whose hooks act on the build
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # a flag that is off has no words
    variables: frozenset[str] = frozenset()  # the names that the spec gives its build as variables
    relaxed: frozenset[str] = frozenset()  # the dependencies whose bounds it drops
    removed: frozenset[str] = frozenset()
    checks_dependencies: bool = True
    extras: tuple[str, ...] = ()  # those of the project's own whose requirements the package gets
    has_spec: bool = True
    tag_prefix: str | None = None  # set if the build needs a repository with a tag of the version

    @property
    def is_wheel(self) -> bool:
        return self.format == "wheel"

    def where(self, attribute: str) -> Location:
        return self.locations.get(attribute, self.location)

    def flag(self, option: str) -> bool:
        return bool(self.options.get(option))

    def text(self, option: str) -> str:
        return "".join(self.options.get(option, ()))

    def setting(self, name: str) -> str | None:
        """The last value that the spec gives an environment or CMake variable, by whatever means."""
        steps = self.part.each(Slot.SCRIPT, Step)
        words = [word for step in steps for command in step.commands for word in command]
        words += (f"{key}={value}" for step in steps for key, value in step.assignments.items())
        words += (f"{found.name}=$" for found in self.part.each(Slot.VARIABLES, Field))
        words += (word for listed in self.options.values() for word in listed)
        values = re.findall(rf"""(?:\b|-D){re.escape(name)}(?::\w+)?=["']?([^\s"']*)""", "\n".join(words))
        return values[-1] if values else None

    def runs(self, phase: Phase) -> bool:
        """Whether the spec leaves a phase to the build system, and neither skips nor replaces it."""
        return phase in self.part[Slot.SCRIPT]


@dataclass(frozen=True)
class Draft:
    """One world's whole recipe."""

    name: str
    version: str
    part: Part
    has_spec: bool = True


@dataclass(frozen=True)
class Unbuilt:
    """A world in which no package is built. `error` is set if the cause is a fault, and not a choice."""

    reason: str
    location: Location | None
    error: ToolError | None = None
