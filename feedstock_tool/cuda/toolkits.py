"""The table of CUDA toolkits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.files import read_table

TOOLKIT_KEY = "cuda_compiler_version"
CAPABILITY_KEY = "cuda_arch"
CAPABILITY_PACKAGE = "cuda-arch"
CARD_PACKAGE = "__cuda_arch"  # the virtual package of an installer that sees the card
DRIVER_PACKAGE = "__cuda"
CARDS_FOLDER = "cards"  # in a channel; it holds a channel for each card
NO_CUDA = "None"  # conda-forge's value of TOOLKIT_KEY in a CPU build


@dataclass(frozen=True)
class Toolkit:
    version: str
    highest_gcc: int
    glibc: str
    capabilities: frozenset[Capability]

    def compiles(self, capability: str) -> bool:
        return Capability.parse(capability) in self.capabilities


_described: dict[str, Mapping[str, Any]] = {}


def describe_toolkits(entries: Mapping[str, Mapping[str, Any]]) -> None:
    """Adds a repository's own entries to the table, for the rest of the process."""
    if entries != _described:
        _described.clear()
        _described.update(entries)
        toolkits.cache_clear()
        known_capabilities.cache_clear()


@cache
def toolkits() -> dict[str, Toolkit]:
    """Every known toolkit by its version, oldest first."""
    table: dict[str, Toolkit] = {}
    last = Toolkit("", 0, "", frozenset())
    built_in = read_table("cuda")["toolkits"]
    for version in sorted({*built_in, *_described}, key=lambda text: list(map(int, text.split(".")))):
        entry = {**built_in.get(version, {}), **_described.get(version, {})}
        adds, drops = (filter(None, map(Capability.parse, entry.get(key, ()))) for key in ("adds", "drops"))
        capabilities = last.capabilities.union(adds).difference(drops)
        last = Toolkit(
            version, entry.get("gcc", last.highest_gcc), entry.get("glibc", last.glibc), capabilities
        )
        table[version] = last
    return table


@cache
def known_capabilities() -> tuple[Capability, ...]:
    return tuple(
        sorted({capability for toolkit in toolkits().values() for capability in toolkit.capabilities})
    )


def known_cards() -> list[str]:
    """Each capability that a card can report, oldest first."""
    return list(dict.fromkeys(capability.card for capability in known_capabilities()))


def toolkit_of(version: str) -> Toolkit | None:
    """The toolkit for a version such as `12.9.1`, or None if the table lacks it."""
    return toolkits().get(".".join(version.split(".")[:2]))
