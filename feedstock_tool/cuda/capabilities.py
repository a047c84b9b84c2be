"""Compute capabilities, and the cards that run code built for one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from feedstock_tool.files import read_table
from feedstock_tool.versions import package_name, version_range

ANY_SPELLING = r"(\d{1,2})\.?(\d)([af]?)"
_SPELLING = re.compile(r"(\d{1,2})\.(\d)([af]?)")


@dataclass(frozen=True, order=True)
class Capability:
    major: int
    minor: int
    suffix: str = ""  # `a`: this architecture alone; `f`: this family

    @classmethod
    def parse(cls, text: str) -> "Capability | None":
        match = _SPELLING.fullmatch(text)
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    @classmethod
    def in_text(cls, text: str) -> "Capability | None":
        """The capability in any tool's spelling: `9.0a`, `90a`, `sm_90a` or `compute_90a`."""
        match = re.fullmatch(rf"(?:sm_|compute_)?{ANY_SPELLING}", text)
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    @property
    def digits(self) -> str:
        """The spelling of nvcc and CMake, such as `90a`."""
        return f"{self.major}{self.minor}{self.suffix}"

    @property
    def card(self) -> str:
        """The capability that a card reports, which never has a suffix."""
        return f"{self.major}.{self.minor}"

    @property
    def is_jetson(self) -> bool:
        return self.card in read_table("cuda")["jetson"]

    @property
    def limit(self) -> tuple[int, int]:
        """The first later card that cannot run this code, where it comes without PTX."""
        return (self.major, self.minor + 1) if self.suffix == "a" or self.is_jetson else (self.major + 1, 0)

    def __str__(self) -> str:
        return self.card + self.suffix


def card_of(capability: str) -> str:
    """The capability as a card reports it, without a suffix: `9.0` for `9.0a`."""
    parsed = Capability.in_text(capability)
    return parsed.card if parsed else capability


def cards_range(capabilities: Iterable[Capability]) -> str:
    """The version range of `cuda-arch` that runs a package with code for these capabilities."""
    ranges: list[tuple[str, tuple[int, int]]] = []
    for capability in sorted(capabilities):
        if ranges and (capability.major, capability.minor) <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(ranges[-1][1], capability.limit)
        else:
            ranges.append((capability.card, capability.limit))
    return "|".join(f">={low},<{major}.{minor}".removesuffix(".0") for low, (major, minor) in ranges)


def bounds_on(name: str, match_specs: Iterable[str]) -> list[str]:
    """The version ranges that some requirements give one package."""
    return [version_range(spec) or "*" for spec in match_specs if package_name(spec) == name]


def is_floor(ranges: Iterable[str]) -> bool:
    """Whether some ranges of cards admit every card from one on."""
    return all(re.fullmatch(r"\*|>=?[\d.]+", versions) for versions in ranges)


@cache
def architectures() -> dict[str, Capability]:
    """NVIDIA's names as PyTorch accepts them, each with the oldest capability that it stands for."""
    table = read_table("cuda")["architectures"]
    return {name: first for name, text in table.items() if (first := Capability.parse(text))}


def architecture_of(capability: str) -> str:
    """NVIDIA's name for the generation of a capability, such as Hopper."""
    wanted = Capability.parse(capability)
    _, name = max((first, name) for name, first in architectures().items() if wanted and first <= wanted)
    return name.partition("+")[0]
