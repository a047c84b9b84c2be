"""The lists of capabilities that build systems read, each in its own spelling."""

import re
from functools import cache
from typing import NamedTuple

from feedstock_tool.cuda.capabilities import Capability, architectures
from feedstock_tool.files import read_table

FORGE_TORCH_LIST = "CF_TORCH_CUDA_ARCH_LIST"  # the targets of conda-forge's pytorch, from its activation
_ENTRY = re.compile(
    r"(?<![\w.])(?P<prefix>sm_|compute_)?(?P<major>\d{1,2})\.?(?P<minor>\d)(?P<suffix>[af]?)"
    r"(?P<kind>\+PTX|-real|-virtual)?(?![\w.])"
)


class Entry(NamedTuple):
    text: str
    capability: Capability
    has_ptx: bool


class Spelling(NamedTuple):
    dots: bool
    separators: str
    never_empty: bool = False

    def respelled(self, value: str) -> str:
        """A list of capabilities in this spelling. Words that are no capability, such as `all`, stay."""

        def entry(match: re.Match[str]) -> str:
            kind = match["kind"] or ""
            if self.dots:
                kind = {"-real": "", "-virtual": "+PTX"}.get(kind, kind)
            else:
                kind = kind.replace("+PTX", "")  # CMake adds PTX unless it is told not to
            dot = "." if self.dots else ""
            return f"{match['major']}{dot}{match['minor']}{match['suffix']}{kind}"

        def separator(match: re.Match[str]) -> str:
            return match[0] if set(match[0]) <= set(self.separators) else self.separators[0]

        return re.sub(r"[;, ]+", separator, _ENTRY.sub(entry, value.strip()))


@cache
def list_variables() -> dict[str, Spelling]:
    table = read_table("cuda")["lists"]
    return {
        name: Spelling(e["dots"], e["separators"], e.get("never-empty", False)) for name, e in table.items()
    }


def entries_in(value: str, only_prefixed: bool = False) -> list[Entry]:
    """The capabilities in a list of any spelling, or the `sm_80` and `compute_80` in compiler options."""
    entries = []
    for found in _ENTRY.finditer(value):
        is_ptx_target = found["prefix"] == "compute_" and value.endswith("code=", 0, found.start())
        has_ptx = is_ptx_target or found["kind"] in ("+PTX", "-virtual")
        if found["prefix"] or not only_prefixed:
            capability = Capability(int(found["major"]), int(found["minor"]), found["suffix"])
            entries.append(Entry(found[0], capability, has_ptx))
    words = re.findall(r"\w+(?:\+Te(?:gra|sla))?", value)
    named = [] if only_prefixed else [word for word in words if word in architectures()]
    return entries + [Entry(word, architectures()[word], has_ptx="+" not in word) for word in named]
