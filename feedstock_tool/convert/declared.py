"""Completes a world's reading from what the project's own metadata declares."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Declared
from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet

from feedstock_tool.convert.hooks import EVERY_NAME
from feedstock_tool.convert.package import Hole, Patch, Requirement, Slot, Step, Text
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.standins.machine import processor
from feedstock_tool.convert.worlds import World
from feedstock_tool.names import canonical, project_in
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.versions import is_package_spec

_ENTRY_POINT = re.compile(r"([\w+][\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?", re.ASCII)
# A pattern with a version operator, applied to a file that lists dependencies.
_SWEEPING_EDIT = re.compile(
    r"\b(sed|perl) (?=.*[<>=~])(?=.*(\[|\.[*+])).*(pyproject\.toml|setup\.(py|cfg)|require\S*txt)"
)


def supports_python(reader: Reader, world: World) -> bool:
    try:
        versions = SpecifierSet(reader.project.requires_python)
    except InvalidSpecifier:
        return True
    if not versions or re.search(r"requires.python|python.requires", _edits(reader)):
        return True
    return world.ask("python", lambda python: any(f"{python}.{micro}" in versions for micro in (0, 50)))


def add_declared(reader: Reader, world: World) -> None:
    project, edits = reader.project, _edits(reader)

    def is_edited(name: str) -> bool:
        return (
            re.search(rf"(?i)(?<![\w.-]){'[-_.]'.join(canonical(name).split('-'))}(?![\w-])", edits)
            is not None
        )

    names = map(project_in, project.requires)
    is_rewritten = _SWEEPING_EDIT.search(edits) is not None and not any(map(is_edited, filter(None, names)))
    if is_rewritten:
        reader.note(
            "warning",
            "version bounds",
            "not filled in: the spec rewrites them by a pattern",
            reader.where("postPatch"),
        )
    for declared in _applying(project.requires, world):
        name = canonical(declared.name)
        if not {name, EVERY_NAME}.isdisjoint(reader.removed) or name == canonical(project.name):
            continue
        is_loose = is_rewritten or is_edited(name) or not {name, EVERY_NAME}.isdisjoint(reader.relaxed)
        may_add = not is_edited(name) and not reader.flag("dontCheckRuntimeDeps")
        _require(reader, Slot.RUN, name, () if is_loose else declared.specifier, may_add)
    for_build = project.requires if project.has_own_backend else project.build_requires
    for declared in _applying(() if reader.is_wheel else for_build, world):
        if not is_edited(name := canonical(declared.name)):
            is_pinned = reader.names.of_project(name) in reader.names.pinned
            # conda-forge may lack the one version that a project has frozen.
            clauses = [
                Specifier(f">={c.version}") if re.fullmatch(r"==[\d.]+", str(c)) else c
                for c in declared.specifier
            ]
            _require(
                reader,
                Slot.BUILD if name in reader.names.tools else Slot.HOST,
                name,
                () if is_pinned else clauses,
                True,
            )
    for found in filter(None, map(_ENTRY_POINT.fullmatch, project.entry_points)):
        if f"/bin/{found[1]}" not in edits and not re.search(
            rf"sed .*{re.escape(found[2])}:{found[3]}", edits
        ):
            reader.add(Slot.ENTRY_POINTS, f"{found[1]} = {found[2]}:{found[3]}")
            reader.add(Slot.TEST_COMMANDS, f"command -v {found[1]}")


def _edits(reader: Reader) -> str:
    """The text by which the spec changes the source. What it names, the source may no longer declare."""
    items = reader.reading.items
    steps = [
        step.code
        for step in items[Slot.SCRIPT]
        if isinstance(step, Step) and step.group not in ("build", "install")
    ]
    patches = (
        patch.content.decode(errors="replace") for patch in items[Slot.PATCHES] if isinstance(patch, Patch)
    )
    return "\n".join(
        [
            *(code.replace("\\\n", " ") for code in steps),
            *(line for text in patches for line in re.findall(r"(?m)^-(?!--)(.*)", text)),
        ]
    )


def _applying(texts: Sequence[str], world: World) -> Iterator[Declared]:
    for text in texts:
        with suppress(InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
            declared = Declared(text)
            if declared.marker is None or _holds(declared.marker, world):
                yield declared


def _holds(marker: Marker, world: World) -> bool:
    def on(python: str, platform: str) -> bool:
        system = NIX_SYSTEMS[platform].partition("-")[2]
        return marker.evaluate(
            {
                **dict.fromkeys(["python_full_version", "implementation_version"], f"{python}.50"),
                **dict.fromkeys(["extra", "platform_release", "platform_version"], ""),
                "python_version": python,
                "os_name": "posix",
                "sys_platform": system,
                "platform_system": system.title(),
                "platform_machine": processor(NIX_SYSTEMS[platform]),
                "implementation_name": "cpython",
                "platform_python_implementation": "CPython",
            }
        )

    platforms = world.space.values("platform", world.cells)
    answers = world.ask("python", lambda python: tuple(on(python, platform) for platform in platforms))
    return world.ask("platform", lambda platform: answers[platforms.index(platform)])


def _require(
    reader: Reader, slot: Slot, project: str, clauses: Sequence[Specifier] | SpecifierSet, may_add: bool
) -> None:
    if project.startswith("nvidia-") and reader.names.in_place_of(project, at_run_time=True):
        return  # PyPI's copy of a CUDA library, which the spec gives its own way
    name = reader.names.of_project(project)
    items = reader.reading.items[slot]
    alike = {project, canonical(name)}
    index = next(
        (n for n, i in enumerate(items) if isinstance(i, Requirement) and canonical(i.name) in alike), None
    )
    if index is None:
        if not may_add:
            return
        if reader.names.is_guess(name):
            reason = "the project's metadata asks for it, but neither the spec nor the channel has it"
            reader.note("warning", project, reason, reader.where("src"))
            return
        reader.reading.conda_names.setdefault(project, set()).add(name)
        index = len(items)
        items.append(Requirement(name))
    listed = items[index]
    assert isinstance(listed, Requirement)
    if not listed.constraint:
        items[index] = replace(listed, constraint=_constraint(clauses, reader.reading.version))


def _constraint(clauses: Sequence[Specifier] | SpecifierSet, own_version: str) -> Text:
    parts = []
    for clause in clauses:
        version = clause.version.partition("+")[0]
        if clause.operator == "~=":
            *head, last = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])[:-1]
            parts += [f">={version}", "<" + ".".join([*head, str(int(last) + 1)])]
        else:
            parts.append(
                version if clause.operator == "==" and "*" in version else clause.operator[:2] + version
            )
    if parts == [f"=={own_version}"]:
        return "==", Hole("version")
    text = ",".join(sorted(parts, key=lambda part: (" >=<!".find(part[0]), part)))
    return (text,) if text and is_package_spec(f"x {text}") else ()
