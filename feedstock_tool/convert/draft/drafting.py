"""Turns a reading into one world's whole recipe."""

import re
import shlex
from collections.abc import Iterator, Sequence

from feedstock_tool.convert.build_systems import BUILD_SYSTEMS, pip
from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.draft import declared
from feedstock_tool.convert.draft.capabilities import capability_variables, with_ptx
from feedstock_tool.convert.draft.extras import with_extras
from feedstock_tool.convert.draft.forge_targets import with_forge_targets
from feedstock_tool.convert.draft.implied import compiling_signs, cuda_builds, implied_requirements
from feedstock_tool.convert.draft.kernels import with_kernels_settled
from feedstock_tool.convert.draft.surveyed import from_the_survey, with_driver_stub
from feedstock_tool.convert.facts import MainSource
from feedstock_tool.convert.package import Item, Note, Phase, Requirement, Slot, Step
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.convert.reading import Draft, Reading, Unbuilt
from feedstock_tool.convert.scripts import folder_at, joined, last_folder, literal_edits

_GROUPS = {
    Phase.ADAPT: "source",
    Phase.CONFIGURE: "configure",
    Phase.PREPARE: "build",
    Phase.BUILD: "build",
    Phase.INSTALL: "install",
    Phase.CLEAN_UP: "install",
}


def draft_of(build: Build) -> Draft | Unbuilt:
    reading = build.reading
    systems = [system for system in BUILD_SYSTEMS if system.applies(build)]
    if isinstance(settled := with_kernels_settled(build, systems), Unbuilt):
        return settled
    build, for_kernels = settled
    plan = _plan(build, systems) + from_the_survey(build)
    part = _with_steps(reading.part + for_kernels + plan.part, plan, reading)
    part += compiling_signs(build, part)
    part += implied_requirements(build, part)
    if build.project:
        if not declared.supports_python(build.project, part, build.target.world):
            reason = f"the project requires Python {build.project.requires_python}"
            return Unbuilt(reason, reading.where("src"))
        if not declared.supports_pytorch(build, build.project, part):
            return Unbuilt("the project's bounds leave that pytorch out", reading.where("src"))
        part = declared.with_declared(build, build.project, part)
    part = with_driver_stub(build, _with_test_suite_placed(with_extras(build, part)))
    part += cuda_builds(build, part)
    part = with_ptx(build, part + capability_variables(build, part))
    part = with_forge_targets(build, part) if build.target.forge_capabilities else part
    return Draft(reading.name, reading.version, _without_itself(part, reading.name), reading.has_spec)


def _plan(build: Build, systems: Sequence[BuildSystem]) -> Plan:
    plan = sum((system.plan(build) for system in systems), Plan())
    used = {name for system in systems for name in system.options}
    if not plan.installs:
        plan += pip.plan(build, plan.wheel_options)
        used.update(pip.OPTIONS)
    reason = "the build does not use the tool that reads it"
    unused = (name for name in build.reading.options if name not in used)
    notes = tuple(Note("dropped", name, reason, build.reading.where(name)) for name in unused)
    return plan + Plan(Part(notes=notes))


def _with_steps(part: Part, plan: Plan, reading: Reading) -> Part:
    """Puts the plan's steps in place of each phase, and asks for the source of the folder that is built."""

    def marked(script: Sequence[Item]) -> Iterator[Item]:
        for item in script:
            yield item
            if isinstance(item, Phase):
                steps = plan.steps.get(item, ())
                yield from (Step(step, _GROUPS[item]) if isinstance(step, str) else step for step in steps)

    script = list(marked(part[Slot.SCRIPT]))
    entered = folder_at(Phase.PREPARE, script)
    project = "" if entered is None else joined(entered, reading.text("buildAndTestSubdir"))
    enter = Step(f'cd "${{SRC_DIR}}/{project}"'.replace('/"', '"'), "source")
    scripts: dict[Slot, list[Item]] = {
        Slot.SCRIPT: [item for item in script if not isinstance(item, Phase)],
        Slot.GPU_SCRIPT: [enter if item is Phase.ENTER_PROJECT else item for item in part[Slot.GPU_SCRIPT]],
    }
    edits = tuple((edit.file, edit.old, edit.new) for edit in literal_edits(script))
    questions = (MainSource(reading.source, project, edits),) if reading.source else ()
    return part.with_items(scripts) + Part(questions=questions)


def _with_test_suite_placed(part: Part) -> Part:
    """Starts the test suite in the folder where the build ended, in the test's copy of the source."""
    if not part[Slot.TEST_FILES]:
        return part
    folder = last_folder(part[Slot.SCRIPT])
    steps = [f"cd {shlex.quote(folder)}"] if re.fullmatch(r"\w[\w./+-]*", folder) else []
    # That copy would hide the installed package from the import test, and it lacks the extensions.
    for name in part.top_modules() if Sign.COMPILES in part.signs and not folder else ():
        reason = "# Out of the way of the import test; run_test.sh puts it back."
        code = f"{reason}\nif [[ -d {name} ]]; then mv {name} {name}.source; fi"
        part += Part.of(Slot.SCRIPT, Step(code, "tests"))
        steps.append(f"if [[ -d {name}.source ]]; then mv {name}.source {name}; fi")
    first = (Step(code, "source") for code in steps)
    return part.with_items({Slot.TEST_SCRIPT: (*first, *part[Slot.TEST_SCRIPT])})


def _without_itself(part: Part, name: str) -> Part:
    """Drops the package's requirements on itself, which pip and setuptools get as every build's tools."""
    if not any(isinstance(i, Requirement) and i.name == name for items in part.items.values() for i in items):
        return part
    return part.with_items(
        {
            slot: [item for item in items if not (isinstance(item, Requirement) and item.name == name)]
            for slot, items in part.items.items()
        }
    )
