"""A recipe as it was read: its jobs, and the packages that each makes.

Both formats share this model. The mappings in it have meta.yaml's keys, and the places of the real file.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, NO_CUDA, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText, recipe_text
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.versions import version_range
from feedstock_tool.yaml_nodes import Node

# Keys under a recipe's `extra`, by which `render` tells `build` and `bump` of a project's own tree.
SOURCE_KIND = "feedstock-tool-source"  # one of the next two
WORKING_TREE = "working-tree"  # the `path` stands for the files that git does not ignore
CHECKOUT = "checkout"  # the repository is fetched with the user's own logins, and its tags are releases
TAG_PREFIX = "feedstock-tool-tag-prefix"  # what stands before the version in a checkout's tags, if not `v`
OVERRULED_VERSION = "feedstock-tool-overruled-version"  # a folder's own, where `--set version` gave another
PROJECT_FOLDER = "feedstock-tool-folder"


def is_static(text: str) -> bool:
    """Whether a text is known before the build. Values that only a build can tell read as `${NAME}`."""
    return "$" not in text


class Pin(Enum):
    COMPATIBLE = auto()  # its range follows from what the solver picks for `host`
    SUBPACKAGE = auto()
    EXACT_SUBPACKAGE = auto()


class Requirement(NamedTuple):
    text: str
    name: str
    node: Node
    pin: Pin | None = None
    toolchain: str = ""  # `c_compiler`, `cuda_compiler`, `c_stdlib`, where a function gave it

    @property
    def versions(self) -> str | None:
        """The range that it admits; None if it is malformed, or only a build could tell."""
        return version_range(self.text) if is_static(self.text) else None


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    version: str
    build_number: int
    build_string: str
    noarch: str
    # By section: build, host, run, run_constrained, test and run_exports.
    requirements: Mapping[str, tuple[Requirement, ...]]
    variant: Mapping[str, str]  # the keys that this package is built for; a job may have more
    node: Node  # the mapping that holds its `build`, `requirements`, `test` and `about`
    name_node: Node
    version_node: Node

    def required(self, *sections: str) -> Iterator[Requirement]:
        """The requirements of some sections, or of all."""
        return (found for section in sections or self.requirements for found in self.requirements[section])

    def named(self, name: str, *sections: str) -> list[Requirement]:
        return [requirement for requirement in self.required(*sections) if requirement.name == name]

    @property
    def toolchain(self) -> set[str]:
        return {
            requirement.toolchain for requirement in self.required("build", "host") if requirement.toolchain
        }


class Undefined(NamedTuple):
    """A name that a template needed, and that nothing defines."""

    name: str
    location: Location
    in_condition: bool


@dataclass(frozen=True, slots=True)
class Rendered:
    """A recipe of either format, rendered for one variant."""

    variant: Mapping[str, str]
    document: Node
    native: Node  # the document with the format's own keys
    outputs: tuple[Output, ...]
    guessed: bool  # an unknown value decided a condition, so the real document may differ
    environment_names: Collection[str]  # the environment variables that its templates asked for

    @property
    def sources(self) -> list[Node]:
        return [source for source in self.document["source"].items if source.mapping]

    @property
    def urls(self) -> list[Node]:
        return [url for source in self.sources for url in source["url"].items]


@dataclass(frozen=True, slots=True)
class Job(Rendered):
    """One run of the build tool: one platform, and one value for each variant key that the recipe uses."""

    id: str
    folder: RecipeFolder
    platform: str
    is_enabled: bool  # false where the platform is read only to be checked
    values: Mapping[str, str]  # every variant key, used or not
    variants: Variants  # those of its platform, of which it is one
    narrowed_to: str = ""  # the one capability that `build` compiles, in place of conda-forge's targets
    # What several checks have worked out from it, so that each is worked out once.
    derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def feedstock(self) -> Feedstock:
        return self.folder.feedstock

    @property
    def is_built(self) -> bool:
        """Whether the feedstock builds this job. Some platforms and Pythons are read only to be checked."""
        return self.is_enabled and ("python" in self.variants.nodes or self.python in (None, "3.12"))

    def where_set(self, key: str) -> Location | None:
        """The line of a variant file that gives this job its value of a key; None for a built-in default."""
        items = (item for node in self.variants.nodes.get(key, ()) for item in node.items)
        return next((item.location for item in items if item.text == self.values[key]), None)

    @property
    def toolkit(self) -> str | None:
        toolkit = self.variant.get(TOOLKIT_KEY, NO_CUDA)
        return None if toolkit == NO_CUDA else toolkit

    @property
    def capability(self) -> str | None:
        is_cpu_build = self.variant.get(TOOLKIT_KEY) == NO_CUDA
        return None if is_cpu_build else self.variant.get(CAPABILITY_KEY, self.narrowed_to or None)

    @property
    def python(self) -> str | None:
        """The job's Python version, such as `3.13`, or `3.13t` for the free-threaded build."""
        value = self.variant.get("python")
        return value and short_python(value) + ("t" if re.search(r"cp\d+t$", value) else "")

    @property
    def pytorch(self) -> str | None:
        return self.variant.get(PYTORCH)


@dataclass(frozen=True)
class Recipe:
    folder: RecipeFolder
    text: str
    jobs: tuple[Job, ...]
    problems: tuple[ToolError, ...]  # why some or all of its variants could not be read
    forge_config: Node
    selected: tuple[SelectedText, ...] = ()  # its files that may have selectors
    variants: tuple[Variants, ...] = ()  # for each platform that was read
    undefined: tuple[Undefined, ...] = ()
    knows_all_keys: bool = False  # a full pinning was given, so a name that it lacks is a fault

    @property
    def feedstock(self) -> Feedstock:
        return self.folder.feedstock

    @property
    def variant_file(self) -> SelectedText | None:
        """The feedstock's conda_build_config.yaml, if it has one."""
        return next((text for text in self.selected if text.path != self.feedstock.recipe), None)

    @cached_property
    def written(self) -> RecipeText:
        """The recipe's text as the editable model has it."""
        return recipe_text(self.feedstock.recipe.name, self.text.encode())

    def line(self, number: int) -> Location:
        return Location.of_line(self.feedstock.recipe, self.text, number)

    def span(self, start: int, end: int) -> Location:
        return Location.at_offset(self.feedstock.recipe, self.text, start, end - start)

    def checked(self) -> "Recipe":
        if self.problems:
            raise self.problems[0]
        return self


def short_python(value: str) -> str:
    """`3.12` from `3.12.* *_cpython`."""
    return ".".join(value.partition(" ")[0].split(".")[:2])
