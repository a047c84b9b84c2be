"""What Nix's builder provides without being asked, and whether the package compiles anything."""

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.package import Computed, Note, Requirement, Slot, Step, Toolchain
from feedstock_tool.convert.part import Collector, Part, Sign


def compiling_signs(build: Build, part: Part) -> Part:
    """Decides whether the package compiles. What the source shows overrules the spec's weaker hints."""
    project = build.project
    if build.reading.is_wheel:
        return Part()
    is_shown = part.signs & (Sign.COMPILES | Sign.NEEDS_TOOLKIT) or part.each(Slot.BUILD, Toolchain)
    if is_shown or (project.compiles if project else Sign.MAY_COMPILE in part.signs):
        return Part(signs=Sign.COMPILES | Sign.BOUND_TO_PLATFORM)
    if project:
        return Part(signs=Sign.BOUND_TO_PLATFORM if project.has_binaries else Sign.NONE)
    if part.required(Slot.HOST) & build.names.pure_backends:
        return Part()
    reason = "the source was not read, so it is taken to compile; with a network or --source it may be noarch"
    return Part(
        signs=Sign.COMPILES | Sign.BOUND_TO_PLATFORM,
        notes=(Note("warning", "compilers", reason, build.reading.location),),
    )


def implied_requirements(build: Build, part: Part) -> Part:
    """Requires Python, pip and compilers. The fold removes the compilers again if no world compiles."""
    found = Collector()
    found.add(Slot.HOST, Requirement("python"), Requirement("pip"))
    found.add(Slot.RUN, Requirement("python"))
    needs_toolkit = Sign.NEEDS_TOOLKIT in part.signs
    if not build.reading.is_wheel:
        found.add(
            Slot.BUILD, Toolchain("compiler", "c"), Toolchain("compiler", "cxx"), Toolchain("stdlib", "c")
        )
        if needs_toolkit:
            found.add(Slot.BUILD, Toolchain("compiler", "cuda"))
    words = [word for step in part.each(Slot.SCRIPT, Step) for command in step.commands for word in command]
    for library, (sign, further) in build.names.split_libraries.items():
        if library in part.required(Slot.HOST) and any(sign in word.lower() for word in words):
            found.add(Slot.HOST, Requirement(further))
    if needs_toolkit:
        found.add(Slot.HOST, Requirement("cuda-version", (Computed("cuda"),)))
    return found.part()


def cuda_builds(build: Build, part: Part) -> Part:
    """For a package that runs on CUDA, asks for the CUDA build of dependencies that also have a CPU one."""
    found = Collector()
    for name, build_string in build.names.cuda_builds.items() if Sign.RUNS_ON_CUDA in part.signs else ():
        for slot in (slot for slot in (Slot.HOST, Slot.RUN) if name in part.required(slot)):
            found.add(slot, Requirement(name, (f"* {build_string}",)))
    return found.part()
