"""A part of one world's recipe. Each pass and each build system returns one, and parts are added together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Literal, TypeVar

from feedstock_tool.convert.facts import Question
from feedstock_tool.convert.package import Item, Note, OpenItem, Requirement, Slot, Step
from feedstock_tool.diagnostics import Location

_Kind = TypeVar("_Kind")


class Sign(Flag):
    """What is known of a build, beyond the items of its recipe."""

    NONE = 0
    COMPILES = auto()
    MAY_COMPILE = auto()  # a weaker hint, which the source overrules
    BOUND_TO_PLATFORM = auto()
    NEEDS_TOOLKIT = auto()  # it is built with CUDA's compiler or against its libraries
    RUNS_ON_CUDA = auto()
    READS_CAPABILITIES = auto()
    CARRIES_CAPABILITY = auto()  # the capability reaches the build
    LIMITED_API = auto()  # this world's build also serves every later Python
    BOUND_TO_PYTORCH = auto()


@dataclass(frozen=True)
class Part:
    items: Mapping[Slot, tuple[Item, ...]] = field(default_factory=dict)
    signs: Sign = Sign.NONE
    notes: tuple[Note, ...] = ()
    questions: tuple[Question, ...] = ()
    origins: tuple[tuple[str, str], ...] = ()  # pairs of a name in nixpkgs or on the index, and conda's
    compiled_against: frozenset[str] = frozenset()  # in `host` only in case the package compiles

    @classmethod
    def of(cls, slot: Slot, *items: Item) -> "Part":
        return cls({slot: items} if items else {})

    def __getitem__(self, slot: Slot) -> tuple[Item, ...]:
        return self.items.get(slot, ())

    def __add__(self, other: "Part") -> "Part":
        items = dict(self.items)
        for slot, more in other.items.items():
            own = items.get(slot, ())
            items[slot] = own + tuple(i for i in more if _is_new(i, own)) if own else more
        return Part(
            items,
            self.signs | other.signs,
            self.notes + other.notes,
            self.questions + other.questions,
            self.origins + other.origins,
            self.compiled_against | other.compiled_against,
        )

    def each(self, slot: Slot, kind: type[_Kind]) -> list[_Kind]:
        return [item for item in self[slot] if isinstance(item, kind)]

    def required(self, slot: Slot) -> set[str]:
        return {requirement.name for requirement in self.each(slot, Requirement)}

    def top_modules(self) -> list[str]:
        """The top-level modules that the import test names."""
        return list(dict.fromkeys(name.partition(".")[0] for name in self.each(Slot.IMPORTS, str)))

    def with_items(self, slots: Mapping[Slot, Iterable[Item]]) -> "Part":
        """The same part, with other items in some slots."""
        return replace(self, items={**self.items, **{slot: tuple(items) for slot, items in slots.items()}})


class Collector:
    """A mutable builder of a `Part`. The function that creates one keeps it, and returns only `part()`."""

    def __init__(self) -> None:
        self.items: dict[Slot, list[Item]] = {}
        self.signs = Sign.NONE
        self.notes: list[Note] = []
        self.questions: list[Question] = []
        self.origins: list[tuple[str, str]] = []
        self.compiled_against: set[str] = set()

    def add(self, slot: Slot, *items: Item) -> None:
        own = self.items.setdefault(slot, [])
        for item in items:
            if _is_new(item, own):
                own.append(item)

    def leave_open(self, slot: Slot, message: str, help: str, location: Location) -> None:
        self.add(slot, OpenItem(message, help, location))

    def note(
        self, kind: Literal["dropped", "warning"], subject: str, reason: str, location: Location
    ) -> None:
        self.notes.append(Note(kind, subject, reason, location))

    def part(self) -> Part:
        return Part(
            {slot: tuple(items) for slot, items in self.items.items()},
            self.signs,
            tuple(self.notes),
            tuple(self.questions),
            tuple(self.origins),
            frozenset(self.compiled_against),
        )


def _is_new(item: Item, earlier: Iterable[Item]) -> bool:
    """Whether to add an item: a script may repeat a step, but any other item is listed once."""
    return isinstance(item, Step) or item not in earlier
