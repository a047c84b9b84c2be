"""A recipe as it was read: its jobs, and the packages that each makes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, NO_CUDA, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import Node


def is_static(text: str) -> bool:
    """What only a build could tell is read as `${NAME}`."""
    return "$" not in text


class Pin(Enum):
    COMPATIBLE = auto()  # its range follows from what the solver picks for `host`
    SUBPACKAGE = auto()
    EXACT_SUBPACKAGE = auto()


@dataclass(frozen=True, slots=True)
class Requirement:
    text: str
    name: str
    node: Node
    pin: Pin | None = None
    toolchain: str = ""  # `c_compiler`, `cuda_compiler`, `c_stdlib`, where a function gave it


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    version: str
    build_number: int
    build_string: str
    noarch: str
    requirements: Mapping[str, tuple[Requirement, ...]]  # build, host, run, run_constrained and test
    node: Node  # the mapping that holds its `build`, `requirements` and `about`
    version_node: Node

    def required(self, *sections: str) -> Iterator[Requirement]:
        return (requirement for section in sections for requirement in self.requirements[section])


@dataclass(frozen=True, slots=True)
class Job:
    """One run of the build tool: one platform, and one value for each variant key that the recipe uses."""

    id: str
    feedstock: Feedstock
    platform: str
    variant: Mapping[str, str]
    values: Mapping[str, str]  # every variant key, used or not
    variants: Variants  # those of its platform, of which it is one
    document: Node
    outputs: tuple[Output, ...]

    def where_set(self, key: str) -> Location | None:
        """The line of the feedstock's variant file that gives this job its value of a key."""
        items = self.variants.nodes[key].items if key in self.variants.nodes else []
        return next((item.location for item in items if item.text == self.values[key]), None)

    @property
    def sources(self) -> list[Node]:
        return self.document["source"].items

    @property
    def toolkit(self) -> str | None:
        toolkit = self.variant.get(TOOLKIT_KEY, NO_CUDA)
        return None if toolkit == NO_CUDA else toolkit

    @property
    def capability(self) -> str | None:
        is_cpu_build = self.variant.get(TOOLKIT_KEY) == NO_CUDA
        return None if is_cpu_build else self.variant.get(CAPABILITY_KEY)

    @property
    def python(self) -> str | None:
        return short_python(self.variant["python"]) if "python" in self.variant else None


@dataclass(frozen=True)
class Recipe:
    feedstock: Feedstock
    text: str
    jobs: tuple[Job, ...]
    problems: tuple[ToolError, ...]  # why some or all of its variants could not be read

    def checked(self) -> "Recipe":
        if self.problems:
            raise self.problems[0]
        return self


def short_python(value: str) -> str:
    """`3.12` from `3.12.* *_cpython`."""
    return ".".join(value.partition(" ")[0].split(".")[:2])
