"""Completes a world's reading from what the project's own metadata declares."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft import cuda_wheels
from feedstock_tool.convert.draft.bounds import as_constraint, both
from feedstock_tool.convert.facts import Extra
from feedstock_tool.convert.package import Note, OpenItem, Patch, Requirement, Slot, Step, WantedExtra
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import EVERY_NAME
from feedstock_tool.convert.worlds import World
from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_table
from feedstock_tool.project.conda import has_equivalent
from feedstock_tool.project.machine import Machine, admits_python
from feedstock_tool.project.model import Dependency, Project

_ENTRY_POINT = re.compile(r"([\w+][\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?", re.ASCII)
# A pattern with a version operator, applied to a file that lists dependencies.
_SWEEPING_EDIT = re.compile(
    r"\b(sed|perl) (?=.*[<>=~])(?=.*(\[|\.[*+])).*(pyproject\.toml|setup\.(py|cfg)|require\S*txt)"
)


def supports_python(project: Project, part: Part, world: World) -> bool:
    if not project.requires_python or re.search(r"requires.python|python.requires", _edits(part)):
        return True
    return world.ask("python", lambda python: admits_python(project.requires_python, python))


def supports_pytorch(build: Build, project: Project, part: Part) -> bool:
    world = build.target.world
    if "pytorch" not in world.space.axes or not {"torch", EVERY_NAME}.isdisjoint(
        build.reading.relaxed | build.reading.removed
    ):
        return True
    bounds = [d.specifier for d in _applying(project.requirements(), world) if d.name == "torch"]
    if not any(bounds) or re.search(r"\btorch\b", _edits(part)):
        return True
    return world.ask("pytorch", lambda v: any(all(f"{v}.{micro}" in b for b in bounds) for micro in range(4)))


def with_declared(build: Build, project: Project, part: Part) -> Part:
    """Adds the bounds, the missing dependencies and the entry points."""
    reading, world, edits = build.reading, build.target.world, _edits(part)

    def is_edited(name: str) -> bool:
        return (
            re.search(rf"(?i)(?<![\w.-]){'[-_.]'.join(canonicalize_name(name).split('-'))}(?![\w-])", edits)
            is not None
        )

    names = (found.name for found in project.dependencies if found.is_readable)
    is_rewritten = _SWEEPING_EDIT.search(edits) is not None and not any(map(is_edited, names))
    if is_rewritten:
        reason = "not filled in: the spec rewrites them by a pattern"
        part += Part(notes=(Note("warning", "version bounds", reason, reading.where("postPatch")),))
    part += _unusable(project.requirements(reading.extras), reading.where("src"))
    requirements = list(_applying(project.requirements(reading.extras), world))
    without_metadata = []
    for declared in requirements:
        name = declared.name
        if not {name, EVERY_NAME}.isdisjoint(reading.removed):
            continue
        is_loose = is_rewritten or is_edited(name) or not {name, EVERY_NAME}.isdisjoint(reading.relaxed)
        may_add = not is_edited(name) and reading.checks_dependencies
        if cuda_wheels.is_cuda_wheel(build, name):
            wheel = replace(declared, versions="") if is_loose else declared
            part += cuda_wheels.in_place_of_wheel(build, part, Slot.RUN, wheel) if may_add else Part()
        else:
            part = _requiring(build, part, Slot.RUN, name, () if is_loose else declared.specifier, may_add)
            part += _extras_of(declared, requirements, Slot.RUN, reading.where("src")) if may_add else Part()
            part += cuda_wheels.toolkit_of_name(build, declared) if may_add else Part()
        has_other_metadata = name in build.names.tools or name in read_table("names")["other-metadata"]
        if has_other_metadata or cuda_wheels.is_cuda_wheel(build, name):
            without_metadata.append(name)
    part += cuda_wheels.linked_libraries(build, part)
    part += cuda_wheels.nvidia_folders(build, part, requirements)
    if without_metadata:
        reason = "# conda's packages of these have no Python metadata, which `pip check` would miss."
        code = f"{reason}\n{shlex.join(['remove_requirements', *dict.fromkeys(without_metadata)])}"
        part += Part({Slot.HELPERS: ("edit_requirements",), Slot.SCRIPT: (Step(code, "install"),)})
    for_build = project.requirements() if project.has_own_backend else project.build_dependencies
    for declared in _applying(() if reading.is_wheel else for_build, world):
        if cuda_wheels.is_cuda_wheel(build, name := declared.name):
            part += cuda_wheels.in_place_of_wheel(build, part, Slot.HOST, declared)
        elif not is_edited(name):
            is_pinned = build.names.of_project(name) in build.names.pinned
            # conda-forge may lack the one version that a project has frozen.
            clauses = [
                Specifier(f">={c.version}") if re.fullmatch(r"==[\d.]+", str(c)) else c
                for c in declared.specifier
            ]
            part = _requiring(
                build,
                part,
                Slot.BUILD if name in build.names.tools else Slot.HOST,
                name,
                () if is_pinned else clauses,
                True,
            )
    for found in filter(None, map(_ENTRY_POINT.fullmatch, project.entry_points)):
        if f"/bin/{found[1]}" not in edits and not re.search(
            rf"sed .*{re.escape(found[2])}:{found[3]}", edits
        ):
            part += Part.of(Slot.ENTRY_POINTS, f"{found[1]} = {found[2]}:{found[3]}")
            part += Part.of(Slot.TEST_COMMANDS, f"command -v {found[1]}")
    return part


def _unusable(dependencies: Iterable[Dependency], location: Location) -> Part:
    """Reports each requirement that a recipe cannot say as the project does."""
    part = Part()
    for declared in dependencies:
        text = without_credentials(str(declared))
        if not declared.is_readable:
            item = OpenItem(
                f"the requirement `{text}` cannot be read", "add it to `run`, if it is needed", location
            )
            part += Part.of(Slot.RUN, item)
        elif not has_equivalent(declared):
            reason = "conda has no such address or marker, so the recipe only comes near it"
            part += Part(notes=(Note("warning", text, reason, location),))
    return part


def with_requirements(
    build: Build, part: Part, slot: Slot, dependencies: Iterable[Dependency], location: Location
) -> Part:
    for declared in _applying(dependencies, build.target.world):
        if cuda_wheels.is_cuda_wheel(build, declared.name):
            part += cuda_wheels.in_place_of_wheel(build, part, slot, declared)
        else:
            part = _requiring(build, part, slot, declared.name, declared.specifier, True)
            part += _extras_of(declared, [declared], slot, location)
    return part


def _extras_of(declared: Dependency, beside: Sequence[Dependency], slot: Slot, location: Location) -> Part:
    """The extras that a requirement asks for, each with all the bounds that `beside` puts on its project.

    The bounds matter because what an extra needs differs from release to release.
    """
    if not declared.extras:
        return Part()
    versions = ",".join(sorted({str(c) for d in beside if d.name == declared.name for c in d.specifier}))
    extras = (Extra(declared.name, extra, versions) for extra in declared.extras)
    return Part.of(slot, *(WantedExtra(extra, location) for extra in extras))


def _edits(part: Part) -> str:
    """The spec's commands, and the lines that its patches remove.

    A dependency that this text names may no longer be declared by the source.
    """
    commands = (command for step in part.each(Slot.SCRIPT, Step) for command in step.commands)
    patches = (patch.content.decode(errors="replace") for patch in part.each(Slot.PATCHES, Patch))
    removed = (line for text in patches for line in re.findall(r"(?m)^-(?!--)(.*)", text))
    return "\n".join([*map(" ".join, commands), *removed])


def _applying(dependencies: Iterable[Dependency], world: World) -> Iterator[Dependency]:
    return (d for d in dependencies if d.is_readable and (not d.marker or _is_needed(d, world)))


def _is_needed(dependency: Dependency, world: World) -> bool:
    platforms = world.space.values("platform", world.cells)
    answers = world.ask(
        "python", lambda python: tuple(Machine(p, python).needs(dependency) for p in platforms)
    )
    return world.ask("platform", lambda platform: answers[platforms.index(platform)])


def _requiring(
    build: Build, part: Part, slot: Slot, project: str, clauses: Iterable[Specifier], may_add: bool
) -> Part:
    name = build.names.of_project(project)
    alike = {project, canonicalize_name(name)}
    listed = next((r for r in part.each(slot, Requirement) if canonicalize_name(r.name) in alike), None)
    constraint = as_constraint(clauses, build.reading.version)
    if listed:
        bounded = replace(listed, constraint=both(listed.constraint, constraint))
        return part.with_items({slot: (bounded if item is listed else item for item in part[slot])})
    if not may_add:
        return part
    return part + Part({slot: (Requirement(name, constraint),)}, origins=((project, name),))
