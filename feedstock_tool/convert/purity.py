"""Whether a package compiles anything, and whether one noarch build can serve everybody."""

from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.convert.attributes import shows_compiling
from feedstock_tool.convert.package import Hole, Item, Requirement, Slot, Text, Toolchain
from feedstock_tool.convert.reading import Reader, Reading
from feedstock_tool.convert.worlds import Space, union
from feedstock_tool.platforms import NIX_SYSTEMS

# What ends up in the package or its metadata. The rest matters only where it is built and tested.
_SHIPPED = (
    Slot.VERSION,
    Slot.SOURCE,
    Slot.PATCHES,
    Slot.MORE_SOURCES,
    Slot.SCRIPT,
    Slot.RUN,
    Slot.RUN_CONSTRAINED,
)
_MAY_COMPILE = ("setuptools", "poetry-core")


def judge_purity(reader: Reader, wheel: str, has_own_stdenv: bool) -> None:
    """Call it before the usual compilers are added. The source's word overrules the spec's weaker hints."""
    reading, project = reader.reading, reader.facts.project
    if reader.is_wheel:
        reading.is_portable = wheel.endswith("-none-any.whl") and not reader.project.has_binaries
        return
    names = [*reader.attrs, *reader.variable_names()]
    is_hinted = has_own_stdenv or reader.links_libraries or any(map(shows_compiling, names))
    reading.compiles |= reading.needs_toolkit or any(
        isinstance(i, Toolchain) for i in reading.items[Slot.BUILD]
    )
    reading.compiles |= project.compiles if project else is_hinted
    reading.is_portable &= not reading.compiles and not reader.project.has_binaries
    if (
        not project
        and not reading.compiles
        and any(Requirement(n) in reading.items[Slot.HOST] for n in _MAY_COMPILE)
    ):
        reason = "the spec shows no sign of compiled code, so it is taken as pure Python"
        reader.note("warning", "compilers", reason, reader.position.location)


def drop_unused_compilers(readings: Sequence[Reading]) -> None:
    """A package that compiles in one world is taken to compile in all."""
    if any(reading.compiles for reading in readings):
        for reading in readings:
            reading.is_portable = False
            reading.notes = [note for note in reading.notes if note.subject != "compilers"]
        return
    for reading in readings:
        for slot in (Slot.BUILD, Slot.HOST):
            reading.items[slot] = [
                item
                for item in reading.items[slot]
                if not isinstance(item, Toolchain)
                and getattr(item, "name", "") not in reading.compiled_against
            ]


@dataclass(frozen=True)
class Noarch:
    cells: int  # where it is built
    python_min: str
    python_limit: str | None
    is_linux_only: bool

    def items(self, slot: Slot, items: list[Item]) -> list[Item]:
        """The build and the test run on the oldest Python."""
        oldest = Requirement("python", (Hole("python_min"), ".*"))
        limit: Text = (f",<{self.python_limit}",) if self.python_limit else ()
        python = Requirement("python", (">=", Hole("python_min"), *limit)) if slot is Slot.RUN else oldest
        if slot not in (Slot.HOST, Slot.RUN, Slot.TEST_REQUIRES):
            return items
        others = [item for item in items if item != Requirement("python")]
        if self.is_linux_only and slot is Slot.RUN:
            others.append(Requirement("__linux"))
        return [python, *others]


def as_noarch(space: Space, readings: Sequence[tuple[int, Reading]], wanted: int) -> Noarch | None:
    """Possible where all that is shipped is the same from the oldest wanted Python on."""
    built = union(cells for cells, _ in readings)
    oldest = space.values("python", built & wanted)[0]
    later = space.axes["python"][space.axes["python"].index(oldest) :]
    served = built & space.where("python", later)
    pythons, platforms = space.values("python", served), space.values("platform", served)
    linux = tuple(platform for platform in NIX_SYSTEMS if platform.startswith("linux"))
    relevant = [reading for cells, reading in readings if cells & served]
    shipped = {tuple(tuple(reading.items[slot]) for slot in _SHIPPED) for reading in relevant}
    if (
        len(shipped) > 1
        or not all(reading.is_portable for reading in relevant)
        or pythons != tuple(later[: len(pythons)])
        or platforms not in (linux, tuple(NIX_SYSTEMS))
        or any(space.values("platform", served & space.where("python", [p])) != platforms for p in pythons)
    ):
        return None
    cells = built & wanted & space.where("python", [oldest])
    cells &= space.where("platform", space.values("platform", cells)[:1])
    return Noarch(cells, oldest, next(iter(later[len(pythons) :]), None), platforms == linux)
