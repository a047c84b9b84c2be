"""The table of CUDA toolkits."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

from feedstock_tool.cuda.capabilities import Capability, bounds_on
from feedstock_tool.files import read_table

TOOLKIT_KEY = "cuda_compiler_version"
CAPABILITY_KEY = "cuda_arch"
CAPABILITY_PACKAGE = "cuda-arch"
CARD_PACKAGE = "__cuda_arch"  # the virtual package of an installer that sees the card
DRIVER_PACKAGE = "__cuda"
CARDS_FOLDER = "cards"  # in a channel; it holds a channel for each card
NO_CUDA = "None"  # conda-forge's value of TOOLKIT_KEY in a CPU build


class Toolkit(NamedTuple):
    version: str
    highest_gcc: int
    glibc: str
    capabilities: frozenset[Capability]

    def compiles(self, capability: str) -> bool:
        return Capability.parse(capability) in self.capabilities

    def compiled_of(self, capabilities: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(self.compiles, capabilities))


class Toolkits(dict[str, Toolkit]):
    """Toolkits by their versions, oldest first."""

    @classmethod
    def described(cls, own: Mapping[str, Mapping[str, Any]]) -> "Toolkits":
        """The built-in table with a repository's own entries. Each inherits from the toolkit before it."""
        table, last = cls(), Toolkit("", 0, "", frozenset())
        built_in = read_table("cuda")["toolkits"]
        for version in sorted({*built_in, *own}, key=_as_numbers):
            entry = {**built_in.get(version, {}), **own.get(version, {})}
            adds, drops = (
                filter(None, map(Capability.parse, entry.get(key, ()))) for key in ("adds", "drops")
            )
            capabilities = last.capabilities.union(adds).difference(drops)
            gcc, glibc = entry.get("gcc", last.highest_gcc), entry.get("glibc", last.glibc)
            table[version] = last = Toolkit(version, gcc, glibc, capabilities)
        return table

    @cached_property
    def capabilities(self) -> tuple[Capability, ...]:
        return tuple(sorted({capability for toolkit in self.values() for capability in toolkit.capabilities}))

    @property
    def cards(self) -> list[str]:
        """Each capability that a card can report, oldest first."""
        return list(dict.fromkeys(capability.card for capability in self.capabilities))

    def of_release(self, version: str) -> Toolkit | None:
        """The toolkit for a version such as `12.9.1`, or None if the table lacks it."""
        return self.get(".".join(version.split(".")[:2]))


@cache
def built_in_toolkits() -> Toolkits:
    return Toolkits.described({})


def cards_for(requirements: Iterable[str]) -> list[str]:
    """The built-in cards, and any other from which one of these requirements asks for `cuda-arch`."""
    named = re.findall(r">=(\d+\.\d)\b(?!\.)", " ".join(bounds_on(CAPABILITY_PACKAGE, requirements)))
    return sorted({*built_in_toolkits().cards, *named}, key=_as_numbers)


def _as_numbers(version: str) -> list[int]:
    return list(map(int, version.split(".")))
