"""What the converter asks of each kind of input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.package import Layout, Package
from feedstock_tool.convert.reading import Reading, Unbuilt
from feedstock_tool.convert.spec.library import Specs
from feedstock_tool.convert.target import Target
from feedstock_tool.names import Names
from feedstock_tool.settings import Matrix


@dataclass(frozen=True)
class Options:
    """What the user chose for one input. The matrix holds only the axes that were named."""

    matrix: Matrix = field(default_factory=Matrix)
    layout: Layout | None = None
    given: Mapping[str, str] = field(default_factory=dict)  # the values of `--set`
    name: str = ""  # the package's, where that is settled already
    for_conda_forge: bool = False


@dataclass(frozen=True)
class Situation:
    """All that reading an input for one world can depend on."""

    name: str  # the package's, if it is known
    target: Target
    matrix: Matrix
    given: Mapping[str, str]
    facts: Facts
    names: Names
    specs: Specs
    used: set[str]  # the reading adds those names of `given` that it depends on


class Origin(NamedTuple):
    """An input as origin.json has it."""

    kind: str
    fields: dict[str, str]


class Input(Protocol):
    @property
    def path(self) -> Path:
        """What stands for it in a message."""

    @property
    def project(self) -> str:
        """Its canonical name among Python projects. Empty for a spec, which has to be evaluated for that."""

    @property
    def is_repacked(self) -> bool:
        """Whether it is known to come as wheels, so that no toolkit is chosen for it."""

    def own_names(self, specs: Specs, names: Names, given: Mapping[str, str]) -> tuple[str, str]:
        """The package's name, which is empty if it cannot be had, and another that a user may call it."""

    def pinned_toolkits(self) -> list[str]:
        """The versions of CUDA that it asks for by itself."""

    def read(self, situation: Situation) -> Reading | Unbuilt: ...

    def settled(self, package: Package, facts: Facts) -> Facts:
        """The facts to keep, once all questions were asked. It raises if an essential one is lacking."""

    def origin(self, feedstock: Path, root: Path) -> Origin:
        """What is recorded of it in a feedstock of the repository at `root`."""
