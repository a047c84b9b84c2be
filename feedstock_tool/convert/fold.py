"""Folds the worlds of a spec into one `Package`, whose items carry conditions."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher
from functools import reduce

from feedstock_tool.convert.conditions import simplest
from feedstock_tool.convert.derivation import Unbuilt
from feedstock_tool.convert.facts import PatchDownload, Question, Release
from feedstock_tool.convert.intervals import Outcome
from feedstock_tool.convert.package import (
    Axis,
    Conditional,
    Item,
    Layout,
    Note,
    OpenItem,
    Package,
    Requirement,
    Slot,
)
from feedstock_tool.convert.purity import as_noarch, drop_unused_compilers
from feedstock_tool.convert.reading import Reading
from feedstock_tool.convert.standins.machine import fat_capabilities
from feedstock_tool.convert.worlds import Space
from feedstock_tool.cuda.toolkits import NO_CUDA, toolkits
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import CUDA_PLATFORMS, NIX_SYSTEMS
from feedstock_tool.settings import Matrix

_ORDERED = (Slot.PATCHES, Slot.SCRIPT, Slot.TEST_SCRIPT, Slot.GPU_SCRIPT)


def fold(
    space: Space, outcomes: list[Outcome], matrix: Matrix, layout: Layout | None, spec: Location
) -> Package:
    return _Fold(space, outcomes, matrix, layout, spec).package()


def _union(masks: Iterable[int]) -> int:
    return reduce(operator.or_, masks, 0)


class _Fold:
    def __init__(
        self, space: Space, outcomes: list[Outcome], matrix: Matrix, layout: Layout | None, spec: Location
    ) -> None:
        self.space = space
        self.outcomes = outcomes
        self.matrix = matrix
        self.layout = layout
        self.spec = spec
        self.readings = [(world.cells, r) for world, r in outcomes if isinstance(r, Reading)]
        self.cells = space.where("capability", matrix.capabilities)  # those that the variant file can make
        self.wanted = (
            self.cells & space.where("platform", matrix.platform) & space.where("python", matrix.python)
        )
        self.cpu = space.where("toolkit", [NO_CUDA])
        self.skipped: list[tuple[int, Unbuilt]] = []
        self.notes: list[Note] = []

    def built(self) -> int:
        return self.cells & ~_union(cells for cells, _ in self.skipped)

    def skip(self, cells: int, reason: str, location: Location | None = None) -> None:
        self.skipped.append((cells & self.built(), Unbuilt(reason, location)))

    def cells_where(self, attribute: str) -> int:
        return _union(cells for cells, reading in self.readings if getattr(reading, attribute))

    def package(self) -> Package:
        self._skip_unbuilt()
        has_toolkit = self._settle_toolkits()
        self.skip(~self.space.where("platform", NIX_SYSTEMS), "Nix does not build for Windows")
        has_capability = self._settle_capabilities(has_toolkit)
        self._skip_open_outside_matrix()
        built = self.built()
        if not built & self.wanted:
            raise self._nothing_to_build()
        readings = [(cells & built, reading) for cells, reading in self.readings if cells & built]
        readings.sort(key=lambda entry: not entry[0] & self.wanted)
        drop_unused_compilers([reading for _, reading in readings])
        noarch = None if has_toolkit or has_capability else as_noarch(self.space, readings, self.wanted)
        if noarch:
            self.cells = built = noarch.cells
            reading = next(reading for cells, reading in readings if cells & built)
            readings = [
                (built, replace(reading, items={s: noarch.items(s, i) for s, i in reading.items.items()}))
            ]

        def values(axis: Axis) -> tuple[str, ...]:
            return self.space.values(axis, built & self.wanted)

        self.cells &= self.space.where("toolkit", values("toolkit")) | ~self.space.where(
            "platform", CUDA_PLATFORMS
        )
        is_fat = self.layout is Layout.FAT and bool(self.cells_where("reads_capabilities") & built)
        cuda = [toolkit for toolkit in values("toolkit") if toolkit != NO_CUDA]
        return Package(
            name=self._name(readings),
            contents={slot: self._fold_slot(slot, readings) for slot in Slot},
            matrix=Matrix(
                cuda=values("toolkit") if has_toolkit else (),
                capabilities=self.space.values("capability", built & self.wanted & ~self.cpu)
                * has_capability,
                python=values("python"),
                platform=values("platform"),
            ),
            skip=simplest(self.space, self.cells & ~built, built),
            skip_reasons=self._skip_reasons(),
            with_cuda=simplest(self.space, built & ~self.cpu, built & self.cpu) if has_toolkit else (),
            fat_capabilities={t: fat_capabilities(t, self.matrix.capabilities) for t in cuda if is_fat},
            notes=self._notes(readings),
            python_min=noarch.python_min if noarch else "",
            questions=self._questions(readings),
            inputs=self._inputs(readings),
        )

    def _skip_unbuilt(self) -> None:
        for world, outcome in self.outcomes:
            if isinstance(outcome, Unbuilt):
                if outcome.error and world.cells & self.wanted:
                    raise outcome.error
                self.skip(world.cells, outcome.reason, outcome.location)

    def _settle_toolkits(self) -> bool:
        """Takes out the toolkits that make no sense, and says whether the recipe needs the variant key."""
        elsewhere = ~self.space.where("platform", CUDA_PLATFORMS)
        # A spec that reads the capabilities without asking whether there is CUDA takes it for granted.
        assumes_cuda = _union(
            c for c, reading in self.readings if reading.reads_capabilities and c & ~self.cpu
        )
        needs_cuda = self.cells_where("runs_on_cuda") | assumes_cuda
        on_cpu = self.built() & self.cpu & ~needs_cuda & _union(cells for cells, _ in self.readings)
        if on_cpu:
            self.cells &= ~(elsewhere & ~self.cpu)
            self.skip(self.cpu & needs_cuda, "the spec needs CUDA")
        else:
            self.cells &= ~self.cpu
            self.skip(elsewhere, "conda-forge has CUDA for Linux on x86_64 and aarch64")
        built = self.built()
        distinct = {
            frozenset(
                index for index, (cells, _) in enumerate(self.readings) if cells & built & mask & ~elsewhere
            )
            for mask in (
                self.space.where("toolkit", [toolkit]) for toolkit in self.space.values("toolkit", self.cells)
            )
        }
        if len(distinct) > 1 or self.cells_where("needs_toolkit") & built:
            return True
        self.cells &= self.space.where("toolkit", self.space.values("toolkit", self.cells)[:1])
        return False

    def _settle_capabilities(self, has_toolkit: bool) -> bool:
        capabilities = self.space.values("capability", self.cells)
        first = self.space.where("capability", capabilities[:1])
        built = self.built()
        if self.layout is Layout.FAT or not self.cells_where("reads_capabilities") & built & ~self.cpu:
            self.cells &= first
            return False
        if carrying := self.cells_where("carries_capability") & ~self.cpu:
            lost = set(capabilities) - set(self.space.values("capability", carrying))
            self.skip(
                self.space.where("capability", lost) & ~self.cpu,
                f"the spec leaves out {' and '.join(sorted(lost))}",
            )
        for toolkit in self.space.values("toolkit", self.cells & ~self.cpu) if has_toolkit else ():
            if refused := [c for c in capabilities if c not in toolkits()[toolkit].capabilities]:
                cells = self.space.where("toolkit", [toolkit]) & self.space.where("capability", refused)
                self.skip(cells, f"CUDA {toolkit} cannot compile for {' or '.join(refused)}")
        kept = self.space.values("capability", self.built() & ~self.cpu)[:1]
        self.skip(self.cpu & ~self.space.where("capability", kept), "one CPU build is enough")
        return True

    def _skip_open_outside_matrix(self) -> None:
        """What is open only on a platform or Python that nobody asked for need not hold the feedstock up."""
        where: dict[OpenItem, int] = {}
        for cells, reading in self.readings:
            for item in (i for items in reading.items.values() for i in items if isinstance(i, OpenItem)):
                where[item] = where.get(item, 0) | cells & self.built()
        for item, cells in where.items():
            if cells and not cells & self.wanted:
                self.skip(cells, item.message, item.location)
                self.notes.append(Note("warning", "skipped outside the matrix", item.message, item.location))

    def _nothing_to_build(self) -> ToolError:
        reasons = [why for cells, why in self.skipped if cells & self.wanted & ~self.cpu] or [
            self.skipped[0][1]
        ]
        help = "choose another --platform, --python, --cuda or --capabilities, or change an option with --set"
        message = f"nothing in the matrix can be built: {reasons[0].reason}"
        return ToolError(message, reasons[0].location or self.spec, help)

    def _skip_reasons(self) -> tuple[str, ...]:
        """One reason for each place in the spec, from the matrix itself where there is one."""
        reasons: dict[object, str] = {}
        for cells, why in sorted(self.skipped, key=lambda entry: not entry[0] & self.wanted):
            if cells & self.cells:
                line = f" (spec line {why.location.line})" if why.location else ""
                reasons.setdefault(why.location or why.reason, why.reason + line)
        return tuple(reasons.values())

    def _name(self, readings: list[tuple[int, Reading]]) -> str:
        first, *others = dict.fromkeys(reading.name for _, reading in readings)
        for other in others:
            self.notes.append(
                Note("warning", other, f"a recipe has one name, so it is called {first}", self.spec)
            )
        return first

    def _notes(self, readings: list[tuple[int, Reading]]) -> tuple[Note, ...]:
        notes = dict.fromkeys([*self.notes, *(note for _, reading in readings for note in reading.notes)])
        return tuple(sorted(notes, key=lambda note: note.location))

    def _questions(self, readings: list[tuple[int, Reading]]) -> tuple[Question, ...]:
        """Sources are large, so only those of the matrix are asked for."""
        small = (q for _, r in self.readings for q in r.questions if isinstance(q, PatchDownload | Release))
        wanted = (
            question for cells, reading in readings if cells & self.wanted for question in reading.questions
        )
        return tuple(dict.fromkeys([*wanted, *small]))

    def _inputs(self, readings: list[tuple[int, Reading]]) -> dict[str, str]:
        inputs: dict[str, str] = {}
        for reading in (reading for cells, reading in readings if cells & self.wanted):
            in_nix = {name: nix_name for nix_name, names in reading.conda_names.items() for name in names}
            listed = (i.name for items in reading.items.values() for i in items if isinstance(i, Requirement))
            inputs |= {name: in_nix.get(name, name) for name in listed if not name.startswith("__")}
        return inputs

    def _fold_slot(self, slot: Slot, readings: list[tuple[int, Reading]]) -> tuple[Conditional, ...]:
        sequences: dict[tuple[Item, ...], int] = {}
        for cells, reading in readings:
            items = tuple(reading.items[slot])
            sequences[items] = sequences.get(items, 0) | cells
        merged: list[tuple[Item, int]] = []
        for items, cells in sequences.items():
            merged = _interleaved(merged, items, cells) if slot in _ORDERED else _united(merged, items, cells)
        if slot is Slot.SOURCE:  # open items first, then in the order of the cells
            merged.sort(key=lambda entry: 0 if isinstance(entry[0], OpenItem) else entry[1] & -entry[1])
        built = self.built()
        return tuple(Conditional(item, simplest(self.space, cells, built & ~cells)) for item, cells in merged)


def _united(merged: list[tuple[Item, int]], items: tuple[Item, ...], cells: int) -> list[tuple[Item, int]]:
    masks = dict(merged)
    return list((masks | {item: masks.get(item, 0) | cells for item in items}).items())


def _interleaved(
    merged: list[tuple[Item, int]], items: tuple[Item, ...], cells: int
) -> list[tuple[Item, int]]:
    """One sequence that holds both in their own order."""
    result = []
    matcher = SequenceMatcher(None, [item for item, _ in merged], items, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            result += [(item, mask | cells) for item, mask in merged[start:end]]
        else:
            result += [*merged[start:end], *((item, cells) for item in items[new_start:new_end])]
    return result
