"""Decides which cells a recipe builds, which it skips and why, and which variant keys it needs."""

from collections.abc import Iterator, Sequence

from feedstock_tool.convert.fold.intervals import Outcome
from feedstock_tool.convert.package import Axis, Layout, Note, OpenItem
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.reading import Draft, Unbuilt
from feedstock_tool.convert.worlds import Space, union
from feedstock_tool.cuda import pytorch
from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import CUDA_PLATFORMS, NIX_SYSTEMS
from feedstock_tool.settings import Matrix


class Coverage:
    def __init__(
        self, space: Space, outcomes: list[Outcome], matrix: Matrix, toolkits: Toolkits, layout: Layout | None
    ) -> None:
        self.space = space
        self.layout = layout
        self._toolkits = toolkits
        self.drafts = [(world.cells, r) for world, r in outcomes if isinstance(r, Draft)]
        self.cells = space.where("capability", matrix.capabilities)  # those that the variant file can make
        self.wanted = (
            self.cells
            & space.where("platform", matrix.platform)
            & space.where("python", [p.removesuffix("t") for p in matrix.python])
        )
        self._has_spec = any(draft.has_spec for _, draft in self.drafts)
        self.cpu = space.where("cuda", [NO_CUDA])
        self.skipped: list[tuple[int, Unbuilt]] = []
        self.notes: list[Note] = []
        # Those that an extension is built against; None stands for the newest that fits.
        self.pytorch_versions: Sequence[str | None] = ()
        self._skip_unbuilt(outcomes)
        self.has_toolkit = self._settle_toolkits()
        reason = (
            "Nix does not build for Windows" if self._has_spec else "the recipe has no script for Windows"
        )
        self.skip(~space.where("platform", NIX_SYSTEMS), reason)
        self.has_capability = self._settle_capabilities()
        for platform, own in matrix.capabilities_by_platform if self.has_capability else ():
            others = space.where("platform", [platform]) & ~space.where("capability", own) & ~self.cpu
            self.skip(others, f"the settings give {platform} only {' and '.join(own)}")
        self.has_pytorch = self._settle_pytorch()
        self._skip_open_outside_matrix()

    def built(self) -> int:
        return self.cells & ~union(cells for cells, _ in self.skipped)

    def skip(self, cells: int, reason: str, location: Location | None = None) -> None:
        self.skipped.append((cells & self.built(), Unbuilt(reason, location)))

    def cells_with(self, sign: Sign) -> int:
        return union(cells for cells, draft in self.drafts if sign in draft.part.signs)

    def _skip_unbuilt(self, outcomes: list[Outcome]) -> None:
        for world, outcome in outcomes:
            if isinstance(outcome, Unbuilt):
                if outcome.error and world.cells & self.wanted:
                    raise outcome.error
                self.skip(world.cells, outcome.reason, outcome.location)

    def _settle_toolkits(self) -> bool:
        """Takes out the toolkits that make no sense, and says whether the recipe needs the variant key."""
        elsewhere = ~self.space.where("platform", CUDA_PLATFORMS)
        # A spec that reads the capabilities without asking whether there is CUDA takes it for granted.
        assumes_cuda = union(
            c for c, draft in self.drafts if Sign.READS_CAPABILITIES in draft.part.signs and c & ~self.cpu
        )
        needs_cuda = self.cells_with(Sign.RUNS_ON_CUDA) | assumes_cuda
        on_cpu = self.built() & self.cpu & ~needs_cuda & union(cells for cells, _ in self.drafts)
        # Wheels need no toolkit, though that of one platform may run on CUDA and that of another may not.
        is_indifferent = not (assumes_cuda or self.cells_with(Sign.NEEDS_TOOLKIT)) and all(
            cells & self.cpu and cells & ~self.cpu for cells, _ in self.drafts
        )
        if on_cpu:
            self.cells &= ~(elsewhere & ~self.cpu)
            reason = "the spec needs CUDA" if self._has_spec else "the project needs CUDA"
            self.skip(self.cpu & needs_cuda & (elsewhere if is_indifferent else -1), reason)
        else:
            self.cells &= ~self.cpu
            self.skip(elsewhere, "conda-forge has CUDA for Linux on x86_64 and aarch64")
        built = self.built()
        distinct = {
            frozenset(
                index for index, (cells, _) in enumerate(self.drafts) if cells & built & mask & ~elsewhere
            )
            for mask in (
                self.space.where("cuda", [toolkit]) for toolkit in self.space.values("cuda", self.cells)
            )
        }
        if len(distinct) > 1 or self.cells_with(Sign.NEEDS_TOOLKIT) & built:
            return True
        self.cells &= self.space.where("cuda", self.space.values("cuda", self.cells)[:1])
        return False

    def _settle_capabilities(self) -> bool:
        capabilities = self.space.values("capability", self.cells)
        first = self.space.where("capability", capabilities[:1])
        built = self.built()
        if self.layout is Layout.FAT or not self.cells_with(Sign.READS_CAPABILITIES) & built & ~self.cpu:
            self.cells &= first
            return False
        if carrying := self.cells_with(Sign.CARRIES_CAPABILITY) & ~self.cpu:
            lost = set(capabilities) - set(self.space.values("capability", carrying))
            self.skip(
                self.space.where("capability", lost) & ~self.cpu,
                f"the spec leaves out {' and '.join(sorted(lost))}",
            )
        for toolkit in self.space.values("cuda", self.cells & ~self.cpu) if self.has_toolkit else ():
            if refused := [c for c in capabilities if not self._toolkits[toolkit].compiles(c)]:
                cells = self.space.where("cuda", [toolkit]) & self.space.where("capability", refused)
                self.skip(cells, f"CUDA {toolkit} cannot compile for {' or '.join(refused)}")
        if jetson := [c for c in capabilities if (parsed := Capability.parse(c)) and parsed.is_jetson]:
            cells = self.space.where("capability", jetson) & ~self.space.where("platform", ["linux-aarch64"])
            self.skip(
                cells & ~self.cpu, f"only Jetson modules have {' or '.join(jetson)}, and they are aarch64"
            )
        kept = self.space.values("capability", self.built() & ~self.cpu & self.wanted)[:1] or capabilities[:1]
        self.skip(self.cpu & ~self.space.where("capability", kept), "one CPU build is enough")
        return True

    def _settle_pytorch(self) -> bool:
        """Skips what a pytorch is not built for, or cannot compile. True if pytorch is a variant key."""
        space, versions = self.space, self.space.axes.get("pytorch")
        extensions = self.cells_with(Sign.BOUND_TO_PYTORCH) & self.cells_with(Sign.COMPILES) & self.built()
        self.pytorch_versions = (versions or (None,)) if extensions else ()
        for version in self.pytorch_versions if self.has_capability else ():
            own = extensions & ~self.cpu & (space.where("pytorch", [version]) if version else -1)
            if refused := [
                c for c in space.values("capability", own) if not pytorch.takes_capability(version, c)
            ]:
                named = f"pytorch {version}" if version else "pytorch"
                self.skip(
                    own & space.where("capability", refused),
                    f"{named} cannot compile for {' or '.join(refused)}",
                )
        if versions is None:
            return False
        if not extensions:
            self.cells &= space.where("pytorch", space.values("pytorch", self.built())[-1:])
            return False
        for version in versions:
            own = space.where("pytorch", [version])
            pythons = [p for p in space.values("python", self.wanted) if not pytorch.has_python(version, p)]
            if pythons:
                self.skip(
                    own & space.where("python", pythons),
                    f"pytorch {version} is not built for Python {' or '.join(pythons)}",
                )
            used = space.values("cuda", self.cells & ~self.cpu) if self.has_toolkit else ()
            if lacking := [toolkit for toolkit in used if not pytorch.has_toolkit(version, toolkit)]:
                self.skip(
                    own & space.where("cuda", lacking),
                    f"pytorch {version} is not built for CUDA {' or '.join(lacking)}",
                )
        return True

    def _skip_open_outside_matrix(self) -> None:
        """Skips a platform or Python outside the matrix that has open items, so that they block nothing."""
        where: dict[OpenItem, int] = {}
        for cells, draft in self.drafts:
            for item in (i for items in draft.part.items.values() for i in items if isinstance(i, OpenItem)):
                where[item] = where.get(item, 0) | cells & self.built()
        for item, cells in where.items():
            if cells and not cells & self.wanted:
                self.skip(cells, item.message, item.location)
                self.notes.append(Note("warning", "skipped outside the matrix", item.message, item.location))

    def nothing_to_build(self, spec: Location) -> ToolError:
        reasons = [why for cells, why in self.skipped if cells & self.wanted & ~self.cpu] or [
            self.skipped[0][1]
        ]
        help = "choose other values for the matrix, such as --platform, or change an option with --set"
        message = f"nothing in the matrix can be built: {reasons[0].reason}"
        return ToolError(message, reasons[0].location or spec, help)

    def left_out(self, spec: Location) -> Iterator[Note]:
        """Warns of each platform, capability or pytorch that was asked for and gets no job."""
        axes: list[Axis] = ["platform"]
        axes += ["capability"] if self.has_capability else []
        axes += ["pytorch"] if self.has_pytorch else []
        for axis in axes:
            for value in self.space.values(axis, self.wanted & self.cells):
                cells = (
                    self.space.where(axis, [value])
                    & self.wanted
                    & (~self.cpu if axis == "capability" else -1)
                )
                reasons = (why for skipped, why in reversed(self.skipped) if skipped & cells)
                if not cells & self.built() and (why := next(reasons, None)):
                    yield Note(
                        "warning", f"{axis} {value}", f"it gets no job: {why.reason}", why.location or spec
                    )

    def skip_reasons(self) -> tuple[str, ...]:
        """The reasons for skipping: one for each place in the spec, from the matrix's cells if possible."""
        reasons: dict[object, str] = {}
        for cells, why in sorted(self.skipped, key=lambda entry: not entry[0] & self.wanted):
            if cells & self.cells:
                line = f" (spec line {why.location.line})" if why.location else ""
                reasons.setdefault(why.location or why.reason, why.reason + line)
        return tuple(reasons.values())
