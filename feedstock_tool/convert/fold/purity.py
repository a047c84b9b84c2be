"""Whether any world compiles, and whether one build can serve every platform or every Python."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from feedstock_tool.convert.package import Computed, Item, Requirement, Slot, Text, Toolchain
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.convert.reading import Draft
from feedstock_tool.convert.worlds import Space, union
from feedstock_tool.platforms import CUDA_PLATFORMS, NIX_SYSTEMS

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


def with_compilers_settled(drafts: Sequence[tuple[int, Draft]]) -> list[tuple[int, Draft]]:
    """Treats every draft as compiled if any world compiles, and otherwise removes the compilers from all."""
    compiles = any(Sign.COMPILES in draft.part.signs for _, draft in drafts)
    settled = _compiling if compiles else _without_compilers
    return [(cells, replace(draft, part=settled(draft.part))) for cells, draft in drafts]


def _compiling(part: Part) -> Part:
    return replace(part, signs=part.signs | Sign.BOUND_TO_PLATFORM)


def _without_compilers(part: Part) -> Part:
    def is_needed(item: Item) -> bool:
        return not isinstance(item, Toolchain) and getattr(item, "name", "") not in part.compiled_against

    return part.with_items({slot: filter(is_needed, part[slot]) for slot in (Slot.BUILD, Slot.HOST)})


@dataclass(frozen=True)
class Noarch:
    cells: int  # where it is built
    python_min: str
    python_limit: str | None
    is_linux_only: bool

    def items(self, slot: Slot, items: Sequence[Item]) -> Sequence[Item]:
        """A slot's items with noarch's bounds on Python: the build and the test run on the oldest one."""
        oldest = Requirement("python", (Computed("python_min"), ".*"))
        limit: Text = (f",<{self.python_limit}",) if self.python_limit else ()
        python = Requirement("python", (">=", Computed("python_min"), *limit)) if slot is Slot.RUN else oldest
        if slot not in (Slot.HOST, Slot.RUN, Slot.TEST_REQUIRES):
            return items
        others = [item for item in items if item != Requirement("python")]
        if self.is_linux_only and slot is Slot.RUN:
            others.append(Requirement("__linux"))
        return [python, *others]


def as_noarch(space: Space, drafts: Sequence[tuple[int, Draft]], wanted: int) -> Noarch | None:
    """The noarch build, or None unless the package is the same from the oldest wanted Python on."""
    built = union(cells for cells, _ in drafts)
    oldest = space.values("python", built & wanted)[0]
    later = space.axes["python"][space.axes["python"].index(oldest) :]
    served = built & space.where("python", later)
    pythons, platforms = space.values("python", served), space.values("platform", served)
    linux = tuple(platform for platform in NIX_SYSTEMS if platform.startswith("linux"))
    relevant = [draft for cells, draft in drafts if cells & served]
    shipped = {tuple(draft.part[slot] for slot in _SHIPPED) for draft in relevant}
    if (
        len(shipped) > 1
        or any(Sign.BOUND_TO_PLATFORM in draft.part.signs for draft in relevant)
        or pythons != tuple(later[: len(pythons)])
        or set(platforms) not in (set(CUDA_PLATFORMS), set(linux), set(NIX_SYSTEMS))
        or any(space.values("platform", served & space.where("python", [p])) != platforms for p in pythons)
    ):
        return None
    cells = built & wanted & space.where("python", [oldest])
    cells &= space.where("platform", space.values("platform", cells)[:1])
    return Noarch(cells, oldest, next(iter(later[len(pythons) :]), None), set(platforms) <= set(linux))


def is_for_all_pythons(space: Space, drafts: Sequence[tuple[int, Draft]], wanted: int) -> bool:
    """Whether one build can serve every Python of the matrix through the limited API (CEP 20)."""
    relevant = [(cells & wanted, draft.part) for cells, draft in drafts if cells & wanted]
    if not all(Sign.LIMITED_API in part.signs and Sign.COMPILES in part.signs for _, part in relevant):
        return False
    shipped = {
        frozenset(tuple(part[slot] for slot in _SHIPPED) for cells, part in relevant if cells & own)
        for own in (
            space.where("python", [python])
            for python in space.values("python", union(c for c, _ in relevant))
        )
    }
    return len(shipped) == 1


def with_stable_abi(draft: Draft) -> Draft:
    return replace(draft, part=draft.part + Part.of(Slot.HOST, Requirement("python-abi3")))
