"""What one world's evaluation of a spec yields, while it is being collected."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from feedstock_tool.convert.facts import Download, Facts, Question
from feedstock_tool.convert.package import Item, Note, OpenItem, Requirement, Slot, Step
from feedstock_tool.convert.standins.values import Fetched, Reference, Stored
from feedstock_tool.diagnostics import Location
from feedstock_tool.files import is_within
from feedstock_tool.names import Names
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import NixError, Position, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Attrs,
    Lazy,
    Unknown,
    Value,
    as_attrs,
    as_bool,
    force,
    location_of,
    position_of,
)
from feedstock_tool.upstream.project import Project

WRITE_THE_STEP = "write the step here, if conda needs it"


@dataclass
class Reading:
    name: str = ""
    version: str = ""
    items: dict[Slot, list[Item]] = field(default_factory=lambda: {slot: [] for slot in Slot})
    notes: list[Note] = field(default_factory=list)
    needs_toolkit: bool = False  # it is built with CUDA's compiler or against its libraries
    runs_on_cuda: bool = False
    reads_capabilities: bool = False
    carries_capability: bool = False  # the capability reaches the build
    conda_names: dict[str, set[str]] = field(default_factory=dict)  # by nixpkgs' attribute name
    compiles: bool = False
    compiled_against: set[str] = field(default_factory=set)  # in `host` only in case it compiles
    is_portable: bool = True
    questions: list[Question] = field(default_factory=list)

    def required(self, slot: Slot) -> set[str]:
        return {item.name for item in self.items[slot] if isinstance(item, Requirement)}

    def top_modules(self) -> list[str]:
        """Those of the import test."""
        imported = (name for name in self.items[Slot.IMPORTS] if isinstance(name, str))
        return list(dict.fromkeys(name.partition(".")[0] for name in imported))


class Reader:
    """The attributes of one world's package, and the `Reading` that is made of them."""

    def __init__(self, attrs: Attrs, position: Position, names: Names, root: Path, facts: Facts) -> None:
        self.attrs = attrs
        self.position = position
        self.names = names
        self.root = root  # the tree whose files the spec may use
        self.reading = Reading()
        self.taken: set[str] = set()
        self.version = Str.of("")
        self.version_owner: Reference | None = None
        self.main_source: Value = None
        self.source_folders: dict[Fetched, str] = {}
        self.facts = facts
        self.project = facts.project or Project()
        self.main_place: Download | Path | None = None
        self.folders = [""]  # where in the source the build script is, after those that `popd` returns to
        self.project_folder = ""
        self.is_wheel = False
        self.links_libraries = False
        self.license_files = list(self.project.license_files)
        self.assigned: dict[Slot, set[str]] = {Slot.SCRIPT: set(), Slot.TEST_SCRIPT: set()}
        self.literal_edits: list[tuple[str, str, str]] = []  # a file, some text, and what replaces it
        self.tests_installed = False  # the test suite leaves the source for `$out`
        self.relaxed: list[str] = []
        self.removed: list[str] = []
        self.shell_variables: dict[str, set[Slot]] = {}  # each variable that scripts read, and which do

    def another(self, attrs: Attrs) -> "Reader":
        """For other attributes of the same package and source."""
        other = Reader(attrs, self.position, self.names, self.root, self.facts)
        other.version = self.version
        other.main_source = self.main_source
        other.reading.name = self.reading.name
        return other

    def take(self, name: str) -> Value:
        """An attribute's value, or None. What is never taken is reported at the end."""
        self.taken.add(name)
        return force(self.attrs.get(name))

    def flag(self, name: str, default: bool = False) -> bool:
        if name not in self.attrs:
            return default
        with self.attempt(Slot.UNPLACED, name):
            return default if self.take(name) is None else as_bool(self.attrs[name])
        return default

    def text(self, name: str) -> str:
        """An attribute that names a folder or a kind of build. Empty if it is absent, or left open."""
        with self.attempt(Slot.SCRIPT, name):
            string = to_string(self.take(name))
            if any(isinstance(piece.meaning, Stored) for piece in string.pieces):
                raise Unknowable("it holds a path that only Nix has", help="write the step here")
            return string.known
        return ""

    def entries(self, name: str, slot: Slot) -> Iterator[tuple[Value, Location]]:
        """The items of a list attribute, flattened and without nulls. An unknown one becomes an open item."""
        self.taken.add(name)
        if name not in self.attrs:
            return
        pending: list[tuple[Lazy, Location]] = [(self.attrs.get(name), self.where(name))]
        seen: set[int] = set()
        while pending:
            lazy, outer = pending.pop()
            here = location_of(lazy, outer)
            value = None
            with self.attempt(slot, name, here):
                if isinstance(found := force(lazy), Unknown):
                    raise found.refusal("an item")
                value = found
            if isinstance(value, list):
                pending += ((item, here) for item in reversed(value) if id(value) not in seen)
                seen.add(id(value))
            elif value is not None:
                yield value, here

    def words(self, name: str, slot: Slot) -> Iterator[tuple[Str, Location]]:
        """A list of arguments. Without `__structuredAttrs` it is one string, which the builder splits."""
        for value, location in self.entries(name, slot):
            words = []
            with self.attempt(slot, name, location):
                words = [to_string(value)] if self.flag("__structuredAttrs") else to_string(value).words()
            yield from ((word, location) for word in words)

    def variable_names(self) -> list[str]:
        """Those of `env`. Reading its values reports any fault."""
        with suppress(NixError):
            return list(as_attrs(self.attrs.get("env") or {}))
        return []

    def ask(self, question: Question) -> None:
        self.reading.questions.append(question)

    def folder_of(self, path: str) -> str:
        """From the top of the source, for a path from where the build script is."""
        folder = posixpath.normpath(posixpath.join(self.folders[-1], path))
        return "" if folder == "." else folder

    def enter(self, path: str) -> None:
        self.folders[-1] = self.folder_of(path)

    def check_within(self, path: Path, location: Location) -> None:
        if not is_within(path, self.root):
            error = NixError(f"{path} is outside the spec's tree", help="move it beside the spec")
            error.location = location
            raise error

    def where(self, name: str) -> Location:
        return (position_of(self.attrs.get(name)) or self.position).location

    def add(self, slot: Slot, item: Item) -> None:
        if isinstance(item, Requirement) and item.name == self.reading.name:
            return  # as pip or setuptools would, through what every build gets
        if isinstance(item, Step) or item not in self.reading.items[slot]:
            self.reading.items[slot].append(item)

    def leave_open(self, slot: Slot, message: str, help: str, location: Location) -> None:
        self.add(slot, OpenItem(message, help, location))

    def note(
        self, kind: Literal["dropped", "warning"], subject: str, reason: str, location: Location
    ) -> None:
        self.reading.notes.append(Note(kind, subject, reason, location))

    @contextmanager
    def attempt(self, slot: Slot, name: str, location: Location | None = None) -> Iterator[None]:
        """What only nixpkgs could answer becomes an open item, and the conversion goes on."""
        try:
            yield
        except Unknowable as error:
            here = location or self.where(name)
            if error.location and error.location.path == here.path:
                here = error.location
            self.leave_open(slot, f"{name}: {error.message}", error.help, here)
        except NixError as error:
            error.location = error.location or location or self.where(name)
            raise
