"""Puts requirements in place of the extras of dependencies, which conda does not have."""

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft import declared
from feedstock_tool.convert.package import Note, OpenItem, Requirement, Slot, WantedExtra
from feedstock_tool.convert.part import Part
from feedstock_tool.project.model import parsed


def with_extras(build: Build, part: Part) -> Part:
    """Replaces each wanted extra with conda-forge's package for it, or else with what the index lists."""
    settled: set[tuple[Slot, WantedExtra]] = set()
    while pending := [(s, w) for s in part.items for w in part.each(s, WantedExtra) if (s, w) not in settled]:
        for slot, wanted in pending:
            settled.add((slot, wanted))
            part = _with_extra(build, part, slot, wanted)
    return part.with_items(
        {slot: [item for item in part[slot] if not isinstance(item, WantedExtra)] for slot, _ in settled}
    )


def _with_extra(build: Build, part: Part, slot: Slot, wanted: WantedExtra) -> Part:
    extra = wanted.extra
    name = build.names.of_project(f"{extra.project}-{extra.extra}")
    if name in build.names.extras:
        return part + Part.of(slot, Requirement(name))
    part += Part(questions=(extra,))
    if (listed := build.facts.extras.get(extra.key)) is None:
        message = f"what {extra.key} needs is unknown"
        return part + Part.of(
            slot, OpenItem(message, "render with a network, or list it here", wanted.location)
        )
    if not listed:
        reason = "the newest release that fits has no such extra, or it adds nothing"
        return part + Part(notes=(Note("warning", extra.key, reason, wanted.location),))
    return declared.with_requirements(build, part, slot, parsed(listed.splitlines()), wanted.location)
