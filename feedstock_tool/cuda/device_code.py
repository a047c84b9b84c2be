"""The GPU code in a binary, and the cards that can run it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from feedstock_tool.cuda.capabilities import Capability

_LISTED = re.compile(r"^(ELF|PTX) file .*\.(sm_\w+)\.(?:cubin|ptx)\s*$", re.MULTILINE)
_NAMES_ITS_TARGET = re.compile(r"(?<![a-z])(?:sm|compute)_?(\d\d?)(\d)(?!\d)")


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


def named_code(targets: Iterable[str]) -> list[DeviceCode]:
    """The code that names such as `sm_90` and `compute_90` stand for."""
    found = ((Capability.in_text(name), name.startswith("compute_")) for name in targets)
    return sorted({DeviceCode(capability, is_ptx) for capability, is_ptx in found if capability})


def targets_in_name(name: str) -> set[Capability]:
    """The cards that a file is named for, as `kernels_sm90.so` is for 9.0."""
    return {Capability(int(major), int(minor)) for major, minor in _NAMES_ITS_TARGET.findall(name)}


def ptx_target(text: str) -> frozenset[DeviceCode]:
    found = map(Capability.in_text, re.findall(r"^\.target +(sm_\w+)", text, re.MULTILINE))
    return frozenset(DeviceCode(capability, is_ptx=True) for capability in found if capability)


def spelled(code: Iterable[DeviceCode]) -> str:
    return ", ".join(map(str, sorted(code)))
