"""What the passes over a spec share: the frozen `Spec` that they read, and the `Result` that each returns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.package import Item, Slot
from feedstock_tool.convert.part import Collector, Part
from feedstock_tool.convert.spec.standins.values import Fetched, Reference, Stored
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
from feedstock_tool.project.model import Project

WRITE_THE_STEP = "write the step here, if conda needs it"
_NO_TEXT = Str.of("")
_NO_PROJECT = Project()


@dataclass(frozen=True)
class Spec:
    """The attributes of one world's package. The first passes fill in the fields that have a default."""

    attrs: Attrs
    position: Position
    names: Names
    root: Path  # the tree whose files the spec may use
    facts: Facts
    name: str = ""
    conda_version: str = ""
    version: Str = _NO_TEXT  # empty where the recipe's version cannot stand in for the spec's
    version_owner: Reference | None = None  # the package that the version is taken from
    source: Value = None
    is_wheel: bool = False

    @property
    def project(self) -> Project:
        return self.facts.project or _NO_PROJECT

    def where(self, name: str) -> Location:
        return (position_of(self.attrs.get(name)) or self.position).location

    def variable_names(self) -> list[str]:
        """The names in `env`. A fault in it is ignored here, and reported when the values are read."""
        with suppress(NixError):
            return list(as_attrs(self.attrs.get("env") or {}))
        return []

    def check_within(self, path: Path, location: Location) -> None:
        if not is_within(path, self.root):
            error = NixError(f"{path} is outside the spec's tree", help="move it beside the spec")
            error.location = location
            raise error


class Locations(Mapping[str, Location]):
    """The location of each attribute in the spec, worked out on demand because few are ever asked for."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def __getitem__(self, name: str) -> Location:
        if name not in self._spec.attrs:
            raise KeyError(name)
        return self._spec.where(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._spec.attrs)

    def __len__(self) -> int:
        return len(self._spec.attrs)


@dataclass(frozen=True)
class Result:
    """What one or more passes have found."""

    part: Part = field(default_factory=Part)
    taken: frozenset[str] = frozenset()  # the attributes that they account for
    variables_read: frozenset[tuple[str, Slot]] = frozenset()  # each with the script that reads it
    source_folders: Mapping[Fetched, str] = field(default_factory=dict)  # of the second sources

    def __add__(self, other: "Result") -> "Result":
        return Result(
            self.part + other.part,
            self.taken | other.taken,
            self.variables_read | other.variables_read,
            {**self.source_folders, **other.source_folders},
        )


NOTHING = Result()


class Reader(Collector):
    """Reads attributes for one pass. `earlier` holds the results that this pass depends on."""

    def __init__(self, spec: Spec, earlier: Result = NOTHING) -> None:
        super().__init__()
        self.spec = spec
        self.attrs, self.names, self.where = spec.attrs, spec.names, spec.where
        self.earlier = earlier
        self.taken: set[str] = set()
        self.variables_read: set[tuple[str, Slot]] = set()
        self.source_folders = dict(earlier.source_folders)

    def result(self) -> Result:
        return Result(self.part(), frozenset(self.taken), frozenset(self.variables_read), self.source_folders)

    def so_far(self, slot: Slot) -> list[Item]:
        """The items of the earlier passes and of this one."""
        return [*self.earlier.part[slot], *self.items.get(slot, ())]

    def take(self, name: str) -> Value:
        """Marks an attribute as read, and gives its value or None. Unread ones are reported at the end."""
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
        """The arguments in a list attribute, split at spaces as Nix does without `__structuredAttrs`."""
        for value, location in self.entries(name, slot):
            words = []
            with self.attempt(slot, name, location):
                words = [to_string(value)] if self.flag("__structuredAttrs") else to_string(value).words()
            yield from ((word, location) for word in words)

    @contextmanager
    def attempt(self, slot: Slot, name: str, location: Location | None = None) -> Iterator[None]:
        """Turns an `Unknowable` raised in the block into an open item, so that the conversion goes on."""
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
