"""What one world builds for. Asking about it splits the world, where its cells disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from feedstock_tool.convert.package import Computed, Layout
from feedstock_tool.convert.worlds import Space, World
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.pythons import CURRENT_PYTHONS, NEXT_PYTHON, PYTHONS
from feedstock_tool.settings import Matrix

CAPABILITY_VARIABLE = "CUDA_CAPABILITY"
# In a script for conda-forge: the variable that holds the targets, and the function that spells them out.
ARCHS_VARIABLE, EACH_TARGET = "cuda_archs", "each_target"
CUDA_SUPPORT = "cudaSupport"  # `--set` can give it to every input, since any source may have kernels
# Selectors are worked out for these too, so that they stay right when the matrix is widened.
_PYTHONS = (*CURRENT_PYTHONS, NEXT_PYTHON)
# These capabilities are evaluated too, to see what depends on the capability even when the spec
# leaves out all those that the user asked for.
_PROBES = ("8.0", "9.0")


def forge_targets_in_shell(pattern: str, separator: str) -> str:
    """Shell text that gives `pattern` for each of conda-forge's targets: `@` is 80 there, and `%` is 8.0."""
    if pattern == "@":
        return f"${{{ARCHS_VARIABLE}}}" if separator == ";" else f"${{{ARCHS_VARIABLE}//;/{separator}}}"
    return f"$({EACH_TARGET} '{pattern}' '{separator}')"


@dataclass(frozen=True)
class Target:
    world: World
    layout: Layout | None
    wanted_capabilities: Sequence[str]
    toolkits: Toolkits
    cuda_support: bool | None = None  # as `--set cudaSupport` gives it
    # For a build of conda-forge's targets: all that it may ask for. The wanted ones are those that compile.
    forge_capabilities: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        world: World,
        layout: Layout | None,
        matrix: Matrix,
        toolkits: Toolkits,
        given: Mapping[str, str],
        offered: Sequence[str],
    ) -> "Target":
        cuda_support = {"true": True, "false": False}.get(given.get(CUDA_SUPPORT, ""))
        return cls(world, layout, matrix.capabilities, toolkits, cuda_support, offered)

    @property
    def is_fat(self) -> bool:
        """Whether one package holds several capabilities."""
        return self.layout is Layout.FAT or bool(self.forge_capabilities)

    def lowest_and_gaps(self) -> tuple[str, list[str]]:
        """What limits conda-forge's targets: the lowest one, unless all go, and those above it that don't."""
        offered, lowest = list(self.forge_capabilities), self.wanted_capabilities[0]
        above = offered[offered.index(lowest) :]
        return "" if above == offered else lowest, [c for c in above if c not in self.wanted_capabilities]

    def has_cuda(self) -> bool:
        if self.cuda_support is not None:
            return self.cuda_support
        return self.world.ask("cuda", lambda toolkit: toolkit != NO_CUDA)

    def may_have_cuda(self) -> bool:
        """Whether any cell of the world has a toolkit. This does not split it."""
        return self.cuda_support is not False and bool(
            self.world.cells & ~self.world.space.where("cuda", [NO_CUDA])
        )

    def real_toolkit(self, toolkit: str) -> str:
        """The toolkit that `cudaPackages` reports. A CPU build has one too, and gets the matrix's first."""
        return self.world.space.axes["cuda"][1] if toolkit == NO_CUDA else toolkit

    def capabilities(self) -> tuple[str, ...]:
        """The capabilities that one package holds."""
        if self.forge_capabilities:
            return tuple(self.wanted_capabilities)
        if self.layout is Layout.FAT:
            return self.world.ask(
                "cuda", lambda t: self.toolkits[self.real_toolkit(t)].compiled_of(self.wanted_capabilities)
            )
        return (self.world.ask("capability", str),)

    def capability_list(self, dot: str, separator: str = ";") -> str | Computed:
        """The capabilities as text for a recipe: a fixed list in a fat build, or else the variant's value."""
        listed = separator.join(self.capabilities()).replace(".", dot)
        return listed if self.layout is Layout.FAT else Computed("capability", dot)


@lru_cache(maxsize=16)
def space_of(matrix: Matrix, layout: Layout | None) -> Space:
    pythons = {*_PYTHONS, *(python.removesuffix("t") for python in matrix.python)}
    return Space(
        {
            "python": tuple(python for python in PYTHONS if python in pythons),
            "platform": (*NIX_SYSTEMS, "win-64"),
            "cuda": (NO_CUDA, *(toolkit for toolkit in matrix.cuda if toolkit != NO_CUDA)),
            "capability": matrix.capabilities[:1]
            if layout is Layout.FAT
            else tuple(dict.fromkeys([*matrix.capabilities, *_PROBES])),
            **({"pytorch": matrix.pytorch} if matrix.pytorch else {}),
        }
    )


def described(space: Space) -> int:
    """The cells that a recipe is worked out for. It skips the others."""
    return space.where("platform", NIX_SYSTEMS)
