"""The GPU code in a binary, and the cards that can run it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from feedstock_tool.cuda.capabilities import Capability

_LISTED = re.compile(r"^(ELF|PTX) file .*\.(sm_\w+)\.(?:cubin|ptx)\s*$", re.MULTILINE)


@dataclass(frozen=True, order=True)
class DeviceCode:
    capability: Capability
    is_ptx: bool = False

    def runs_on(self, card: Capability) -> bool:
        """Whether a card can run this code.

        The driver compiles plain PTX for any later card. PTX for an `a` or `f` form is limited like a cubin.
        """
        own, place = self.capability, (card.major, card.minor)
        is_open = self.is_ptx and not own.suffix
        return (own.major, own.minor) <= place and (is_open or place < own.limit)

    def __str__(self) -> str:
        return ("compute_" if self.is_ptx else "sm_") + self.capability.digits


def listed_code(listing: str) -> frozenset[DeviceCode]:
    """Parses the output of `cuobjdump --list-elf --list-ptx`."""
    found = ((kind, Capability.in_text(name)) for kind, name in _LISTED.findall(listing))
    return frozenset(DeviceCode(capability, kind == "PTX") for kind, capability in found if capability)


def ptx_target(text: str) -> frozenset[DeviceCode]:
    found = map(Capability.in_text, re.findall(r"^\.target +(sm_\w+)", text, re.MULTILINE))
    return frozenset(DeviceCode(capability, is_ptx=True) for capability in found if capability)


def spelled(code: Iterable[DeviceCode]) -> str:
    return ", ".join(map(str, sorted(code)))
