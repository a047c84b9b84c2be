"""The table of CUDA toolkits."""

from dataclasses import dataclass
from functools import cache

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.files import read_table

TOOLKIT_KEY = "cuda_compiler_version"
CAPABILITY_KEY = "cuda_arch"
CAPABILITY_PACKAGE = "cuda-arch"
NO_CUDA = "None"  # conda-forge's value of TOOLKIT_KEY in a CPU build


@dataclass(frozen=True)
class Toolkit:
    version: str
    highest_gcc: int
    glibc: str
    capabilities: frozenset[str]


@cache
def toolkits() -> dict[str, Toolkit]:
    """Every known toolkit by its version, oldest first."""
    table: dict[str, Toolkit] = {}
    last = Toolkit("", 0, "", frozenset())
    for version, entry in read_table("cuda")["toolkits"].items():
        capabilities = last.capabilities.union(entry.get("adds", ())).difference(entry.get("drops", ()))
        last = Toolkit(
            version, entry.get("gcc", last.highest_gcc), entry.get("glibc", last.glibc), capabilities
        )
        table[version] = last
    return table


@cache
def known_capabilities() -> tuple[Capability, ...]:
    spellings = {text for toolkit in toolkits().values() for text in toolkit.capabilities}
    return tuple(sorted(filter(None, map(Capability.parse, spellings))))


def toolkit_of(version: str) -> Toolkit | None:
    """A toolkit by a version such as `12.9.1`. Of one that is not in the table, nothing is known."""
    return toolkits().get(".".join(version.split(".")[:2]))
