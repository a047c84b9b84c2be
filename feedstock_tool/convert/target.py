"""What one world builds for. Asking about it splits the world, where its cells disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.convert.package import Computed, Layout
from feedstock_tool.convert.worlds import World
from feedstock_tool.cuda.toolkits import NO_CUDA, toolkits

CAPABILITY_VARIABLE = "CUDA_CAPABILITY"


def fat_capabilities(toolkit: str, capabilities: Sequence[str]) -> tuple[str, ...]:
    return tuple(c for c in capabilities if toolkit != NO_CUDA and toolkits()[toolkit].compiles(c))


@dataclass(frozen=True)
class Target:
    world: World
    layout: Layout | None
    wanted_capabilities: Sequence[str]
    cuda_support: bool | None = None  # as `--set cudaSupport` gives it

    def has_cuda(self) -> bool:
        if self.cuda_support is not None:
            return self.cuda_support
        return self.world.ask("toolkit", lambda toolkit: toolkit != NO_CUDA)

    def may_have_cuda(self) -> bool:
        """Whether any cell of the world has a toolkit. This does not split it."""
        return self.cuda_support is not False and bool(
            self.world.cells & ~self.world.space.where("toolkit", [NO_CUDA])
        )

    def real_toolkit(self, toolkit: str) -> str:
        """The toolkit that `cudaPackages` reports. A CPU build has one too, and gets the matrix's first."""
        return self.world.space.axes["toolkit"][1] if toolkit == NO_CUDA else toolkit

    def capabilities(self) -> tuple[str, ...]:
        """The capabilities that one package holds."""
        if self.layout is Layout.FAT:
            return self.world.ask(
                "toolkit", lambda t: fat_capabilities(self.real_toolkit(t), self.wanted_capabilities)
            )
        return (self.world.ask("capability", str),)

    def capability_list(self, dot: str, separator: str = ";") -> str | Computed:
        """The capabilities as text for a recipe: a fixed list in a fat build, or else the variant's value."""
        listed = separator.join(self.capabilities()).replace(".", dot)
        return listed if self.layout is Layout.FAT else Computed("capability", dot)
