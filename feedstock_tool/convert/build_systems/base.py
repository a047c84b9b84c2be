"""What a build system is given, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from feedstock_tool.convert.evidence import Evidence, Finding
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.package import OpenItem, Phase, Slot, Step
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind, Reading
from feedstock_tool.convert.scripts import as_arguments
from feedstock_tool.convert.target import Target
from feedstock_tool.names import Names
from feedstock_tool.project.model import Project

PIP = '"${PYTHON}" -m pip install'


@dataclass(frozen=True)
class Build:
    """One world's build, as the build systems see it.

    `kernels` and `uses_toolkit` are settled after the build systems are chosen, and before they plan.
    """

    reading: Reading
    facts: Facts
    names: Names
    target: Target
    kernels: Finding | None = None  # the place that shows that this world's build compiles some
    uses_toolkit: bool = False
    links_cuda: bool = False  # the source showed that it needs the toolkit, though it compiles no kernels

    @property
    def project(self) -> Project | None:
        """The project's metadata, or None if the source was not read."""
        return self.facts.project

    @property
    def evidence(self) -> Evidence:
        return self.facts.evidence or Evidence()

    def compiles_kernels_with(self, tool: str) -> bool:
        return self.kernels is not None and self.kernels.value == tool

    def arguments(self, option: str, prefix: str = "") -> str:
        """A list option as shell words, each after a space."""
        return as_arguments(self.reading.options.get(option, ()), prefix)

    def build_requirements(self) -> set[str]:
        """The canonical names of what the spec or the project has in the build's Python."""
        declared = self.project.build_dependencies if self.project else ()
        return {
            *map(canonicalize_name, self.reading.part.required(Slot.HOST)),
            *(found.name for found in declared),
        }


@dataclass(frozen=True)
class Plan:
    """What one build system adds to a recipe. A step may be given as its code alone."""

    part: Part = field(default_factory=Part)
    steps: Mapping[Phase, Sequence[str | Step | OpenItem]] = field(default_factory=dict)
    wheel_options: str = ""  # for the command that builds the wheel

    def __add__(self, other: "Plan") -> "Plan":
        phases = {**self.steps, **other.steps}
        steps = {phase: [*self.steps.get(phase, ()), *other.steps.get(phase, ())] for phase in phases}
        return Plan(self.part + other.part, steps, self.wheel_options + other.wheel_options)

    @property
    def installs(self) -> bool:
        """Whether the plan installs the package. If no build system's plan does, pip installs it."""
        return Phase.INSTALL in self.steps


@dataclass(frozen=True)
class BuildSystem:
    applies: Callable[[Build], bool]
    plan: Callable[[Build], Plan]
    options: Mapping[str, OptionKind] = field(default_factory=dict)  # the attributes of a spec that it owns
    tool: str = ""  # the survey's name for it, if it can compile kernels
    is_switched_off: Callable[[Build], str | None] = lambda _: None  # gives the setting that turns them off
