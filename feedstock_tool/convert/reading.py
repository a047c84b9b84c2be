"""What one world's evaluation of a spec yields, while it is being collected."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from feedstock_tool.convert.package import Item, Note, OpenItem, Slot
from feedstock_tool.convert.standins.values import Fetched, Reference
from feedstock_tool.diagnostics import Location
from feedstock_tool.names import Names
from feedstock_tool.nix.source import NixError, Position, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Lazy, Unknown, Value, as_bool, force, position_of


@dataclass
class Reading:
    name: str = ""
    items: dict[Slot, list[Item]] = field(default_factory=lambda: {slot: [] for slot in Slot})
    notes: list[Note] = field(default_factory=list)
    needs_toolkit: bool = False  # it is built with CUDA's compiler or against its libraries
    runs_on_cuda: bool = False
    reads_capabilities: bool = False
    carries_capability: bool = False  # the capability reaches the build
    conda_names: dict[str, set[str]] = field(default_factory=dict)  # by nixpkgs' attribute name


class Reader:
    """The attributes of one world's package, and the `Reading` that is made of them."""

    def __init__(self, attrs: Attrs, position: Position, names: Names, root: Path) -> None:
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
        self.compiles = True  # false where the source is a wheel
        self.shell_variables: dict[str, set[Slot]] = {}  # each variable that scripts read, and which do

    def take(self, name: str) -> Value:
        """An attribute's value, or None. What is never taken is reported at the end."""
        self.taken.add(name)
        return force(self.attrs.get(name))

    def flag(self, name: str, default: bool = False) -> bool:
        with self.attempt(Slot.UNPLACED, name):
            return default if self.take(name) is None else as_bool(self.attrs[name])
        return default

    def entries(self, name: str, slot: Slot) -> Iterator[tuple[Value, Location]]:
        """The items of a list attribute, flattened and without nulls. An unknown one becomes an open item."""
        self.taken.add(name)
        pending: list[tuple[Lazy, Location]] = [(self.attrs.get(name), self.where(name))]
        seen: set[int] = set()
        while pending:
            lazy, outer = pending.pop()
            here = position.location if (position := position_of(lazy)) else outer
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

    def where(self, name: str) -> Location:
        return (position_of(self.attrs.get(name)) or self.position).location

    def add(self, slot: Slot, item: Item) -> None:
        if slot in (Slot.SCRIPT, Slot.TEST_SCRIPT) or item not in self.reading.items[slot]:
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
