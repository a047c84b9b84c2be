"""What a spec says, in conda's terms but in no recipe format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from pathlib import Path
from typing import Literal, TypeAlias

from feedstock_tool.convert.facts import Extra, Question
from feedstock_tool.diagnostics import Location
from feedstock_tool.settings import Matrix

Axis: TypeAlias = Literal["platform", "python", "cuda", "capability", "pytorch"]


class Layout(StrEnum):
    PER_CAPABILITY = "per-capability"
    FAT = "fat"


@dataclass(frozen=True)
class Test:
    """One comparison. For the platform, `value` is a selector name and `operator` is `==` or `!=`.

    For the toolkit, `value` may be a range such as `12.*`.
    """

    axis: Axis
    operator: Literal["==", "!=", "<", ">="]
    value: str


# A condition is an OR of clauses, and each clause is an AND of tests.
Condition: TypeAlias = tuple[tuple[Test, ...], ...]
ALWAYS: Condition = ((),)
NEVER: Condition = ()


@dataclass(frozen=True)
class Computed:
    """A value that the recipe computes, with `dot` in place of each of its dots."""

    subject: Literal["version", "capability", "cuda", "pytorch", "python", "pypi", "python_min"]
    dot: str = "."


Text: TypeAlias = tuple[str | Computed, ...]


@dataclass(frozen=True)
class OpenItem:
    """Something that a person must settle."""

    message: str
    help: str
    location: Location


@dataclass(frozen=True)
class Note:
    kind: Literal["dropped", "warning"]
    subject: str
    reason: str
    location: Location


@dataclass(frozen=True)
class Source:
    url: Text = ()
    checksum: tuple[str, str] | None = None  # the algorithm, and the digest in hex
    git_url: str = ""
    git_rev: Text = ()
    path: Path | None = None
    folder: str = ""
    has_large_files: bool = False  # in Git LFS


@dataclass(frozen=True)
class Patch:
    name: str
    content: bytes


@dataclass(frozen=True)
class File:
    """A file that the build script reads from the recipe's folder."""

    name: str
    content: bytes


@dataclass(frozen=True)
class Requirement:
    name: str
    constraint: Text = ()


@dataclass(frozen=True)
class WantedExtra:
    """An extra of a dependency, until the draft puts requirements in its place."""

    extra: Extra
    location: Location


@dataclass(frozen=True)
class Toolchain:
    kind: Literal["compiler", "stdlib"]
    language: str


@dataclass(frozen=True)
class Field:
    """A named value: an environment variable, or an entry of `about`."""

    name: str
    value: Text


@dataclass(frozen=True)
class Edit:
    """The replacement of literal text in a file, whose path is from the script's current folder."""

    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Move:
    """A change of the script's folder."""

    command: str  # `cd`, `pushd` or `popd`
    path: str = ""


@dataclass(frozen=True)
class Step:
    """One statement of a script, with the comments above it. `group` keeps related steps together.

    The other fields say what the statement does, so that no later stage has to search its code.
    """

    code: str
    group: str = ""
    commands: tuple[tuple[str, ...], ...] = field(default=(), compare=False)  # the words of each
    assignments: Mapping[str, str] = field(default_factory=dict, compare=False)  # each value is shell code
    edits: tuple[Edit, ...] = field(default=(), compare=False)
    move: Move | None = field(default=None, compare=False)


PTX_GROUP = "ptx"  # of the step that makes nvcc keep the PTX


class Phase(Enum):
    """A place in a reading's script that the next stage fills with its own steps."""

    ADAPT = auto()  # once the source is patched, whatever phases the spec has
    CONFIGURE = auto()
    PREPARE = auto()  # just before the build, even where the spec has a build phase of its own
    BUILD = auto()
    INSTALL = auto()
    CLEAN_UP = auto()  # after the installation, whoever did it
    ENTER_PROJECT = auto()  # in the GPU test, which runs in a fresh copy of the source


Item: TypeAlias = (
    str | OpenItem | WantedExtra | Source | Patch | File | Requirement | Toolchain | Field | Step | Phase
)


class Slot(IntEnum):
    """A place in a recipe or its scripts."""

    VERSION = auto()
    SOURCE = auto()
    PATCHES = auto()
    MORE_SOURCES = auto()
    FILES = auto()
    ENTRY_POINTS = auto()
    UNPLACED = auto()  # open items that belong to no one section
    VARIABLES = auto()
    HELPERS = auto()  # names of the shell definitions that the build script needs
    SCRIPT = auto()
    BUILD = auto()
    HOST = auto()
    RUN = auto()
    RUN_CONSTRAINED = auto()
    IMPORTS = auto()
    TEST_REQUIRES = auto()
    TEST_FILES = auto()
    TEST_COMMANDS = auto()
    TEST_HELPERS = auto()
    TEST_SCRIPT = auto()
    GPU_REQUIRES = auto()
    GPU_HELPERS = auto()
    GPU_SCRIPT = auto()
    ABOUT = auto()
    EXTRA = auto()


@dataclass(frozen=True)
class Conditional:
    item: Item
    when: Condition = ALWAYS


@dataclass(frozen=True)
class Package:
    name: str
    contents: Mapping[Slot, tuple[Conditional, ...]]
    matrix: Matrix  # `cuda` and `capabilities` are empty where the recipe has no such variant key
    skip: Condition = NEVER
    skip_reasons: tuple[str, ...] = ()
    with_cuda: Condition = NEVER
    # For a fat build: the capabilities that each toolkit compiles into its one package.
    fat_capabilities: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    python_min: str = ""  # set for a noarch package alone
    is_abi3: bool = False  # built with its oldest Python, for all later ones
    is_for_conda_forge: bool = False  # its variants and targets are conda-forge's, and not `matrix`'s
    questions: tuple[Question, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)  # nixpkgs' names of the matrix's requirements
    guessed: tuple[str, ...] = ()  # names of requirements that nothing confirms
    lacking: tuple[str, ...] = ()  # those that the channel does not have

    def requirements(self, *slots: Slot) -> list[Requirement]:
        return [
            e.item for slot in slots or Slot for e in self.contents[slot] if isinstance(e.item, Requirement)
        ]

    @property
    def open_items(self) -> list[OpenItem]:
        items = (entry.item for entries in self.contents.values() for entry in entries)
        return sorted(dict.fromkeys(i for i in items if isinstance(i, OpenItem)), key=lambda i: i.location)
