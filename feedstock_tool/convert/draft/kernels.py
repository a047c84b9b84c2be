"""Decides whether one world's build compiles kernels."""

from collections.abc import Sequence
from dataclasses import replace

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, BuildSystem
from feedstock_tool.convert.evidence import Finding, Kind, is_vendored
from feedstock_tool.convert.package import Note, OpenItem, Slot, Toolchain
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.convert.reading import Unbuilt
from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.lists import entries_in
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import read_table

_WITH_TOOLKIT = Sign.NEEDS_TOOLKIT | Sign.RUNS_ON_CUDA
_WITH_KERNELS = _WITH_TOOLKIT | Sign.READS_CAPABILITIES | Sign.CARRIES_CAPABILITY


def with_kernels_settled(build: Build, systems: Sequence[BuildSystem]) -> tuple[Build, Part] | Unbuilt:
    """The build with `kernels` and `uses_toolkit` filled in, and what the recipe needs for the kernels."""
    evidence, reading, target = build.evidence, build.reading, build.target
    has_toolkit = Sign.NEEDS_TOOLKIT in reading.part.signs
    without = replace(build, uses_toolkit=has_toolkit)
    sites = ((system, evidence.first(Kind.KERNELS, system.tool)) for system in systems if system.tool)
    system, site = next(((system, site) for system, site in sites if site), (None, None))
    if reading.is_wheel:
        return without, Part()
    is_asked = _is_asked_for(build)
    if not is_asked and _is_left_to_run_time(build):
        return without, Part()
    if system is None or site is None:
        if not is_asked:
            return _without_a_known_site(without)
        if not has_toolkit and not target.has_cuda():
            return Unbuilt("--layout asks for kernels", None)
        if _links_cuda(build) and not target.layout and not evidence.first(Kind.KERNEL_FILE):
            return _with_toolkit(build)
        return _compiling(build, evidence.first(Kind.KERNEL_FILE) or Finding(Kind.KERNELS, "", ""))
    if switch := system.is_switched_off(build):
        if target.cuda_support or target.layout:
            message = f"the spec's {switch} switches the kernels off, so no option can ask for them"
            raise ToolError(message, reading.location, "change that in the spec, or leave the option out")
        reason = f"the spec's {switch} switches off the kernels that {site.place} compiles"
        return without, Part(
            notes=((Note("warning", "CUDA", reason, reading.location),) if target.may_have_cuda() else ())
        )
    if not has_toolkit and not target.has_cuda():
        is_optional = evidence.first(Kind.CPU_BUILD, site.value) and not evidence.first(
            Kind.CUDA_HEADERS_EVERYWHERE
        )
        if is_optional or evidence.first(Kind.UNSETTLED_GUARD):
            return without, Part()
        return Unbuilt(f"{site.place} cannot be built without CUDA", None)
    built = _compiling(build, site)
    if evidence.first(Kind.NO_DEVICE_CODE) and not is_asked and not isinstance(built, Unbuilt):
        reason = "its CUDA files hold no kernel, so one build serves every card; --layout overrules that"
        note = Note("warning", "CUDA", reason, site.location)
        return built[0], replace(built[1], signs=_WITH_TOOLKIT, notes=(note,))
    return built


def _is_asked_for(build: Build) -> bool:
    """Whether the user's options overrule the survey.

    To a spec, they are also nixpkgs' setting for a whole batch. So one that has CUDA in its own way, or
    whose source has nothing to compile, stays as it is.
    """
    reading, target, project = build.reading, build.target, build.project
    if target.cuda_support is False or not (target.cuda_support or target.layout):
        return False
    has_kernel_files = bool(build.evidence.first(Kind.KERNEL_FILE))
    if target.layout and has_kernel_files:
        return True
    if not target.cuda_support or not reading.has_spec:
        return bool(target.cuda_support)
    if Sign.RUNS_ON_CUDA in reading.part.signs:
        return has_kernel_files and not build.evidence.of(Kind.RUN_TIME_COMPILER, Kind.SELDOM_COMPILES)
    return project is None or project.compiles or has_kernel_files


def _is_left_to_run_time(build: Build) -> bool:
    """Whether compiling ahead of time is the project's option, which neither the spec nor the user takes."""
    switches = build.evidence.of(Kind.AHEAD_OF_TIME_SWITCH)
    is_taken = any(build.reading.setting(switch.name) for switch in switches)
    return bool(switches and build.evidence.of(Kind.RUN_TIME_COMPILER, Kind.SELDOM_COMPILES)) and not is_taken


def _compiling(build: Build, site: Finding) -> tuple[Build, Part] | Unbuilt:
    build = replace(build, kernels=site, uses_toolkit=True)
    # Kernels that were never compiled for an older card often use what it lacks.
    listed = [
        (e.capability, f)
        for f in cuda.fixed_targets(build)
        for e in entries_in(f.value)
        if f.kind is not Kind.FIXED_OTHERWISE
    ]
    if len({capability.card for capability, _ in listed}) > 1:
        lowest, finding = min(listed, key=lambda entry: entry[0])
        if any(
            c < replace(lowest, suffix="")
            for c in filter(None, map(Capability.parse, build.target.capabilities()))
        ):
            return Unbuilt(f"{finding.place} lists no capability below {lowest.card}", None)
    return build, Part(signs=_WITH_KERNELS) + cuda.libraries(build, ["cuda_cudart"])


def _without_a_known_site(build: Build) -> tuple[Build, Part] | Unbuilt:
    """Decides on kernels when the source was not read, or does not show how its CUDA files are compiled."""
    reading, evidence = build.reading, build.evidence
    compiles = bool(build.project and build.project.compiles)
    is_silent = Sign.RUNS_ON_CUDA not in reading.part.signs and build.target.may_have_cuda()
    file = evidence.first(Kind.KERNEL_FILE)

    def warning(reason: str) -> tuple[Build, Part]:
        return build, Part(notes=(Note("warning", "CUDA", reason, reading.location),))

    if build.facts.evidence is None:
        if is_silent and PYTORCH in reading.part.required(Slot.HOST):
            return warning(
                "the source was not read; if it has kernels, give --source or --set cudaSupport=true"
            )
        return build, Part()
    is_for_run_time = bool(evidence.of(Kind.RUN_TIME_COMPILER, Kind.SELDOM_COMPILES))
    if file and not is_for_run_time and Toolchain("compiler", "cuda") in reading.part[Slot.BUILD]:
        return _compiling(build, file)
    if file is None or is_vendored(file.file):
        return _with_libraries_alone(build) if is_silent and compiles else (build, Part())
    if not is_silent or (is_for_run_time and not compiles):
        return build, Part()
    if not compiles:
        return warning(f"the source has CUDA files, such as {file.file}, which its build does not compile")
    message = (
        f"the source has CUDA files, such as {file.file}, and whether its build compiles them is unknown"
    )
    help = "render with --set cudaSupport=true and switch them on here, or with --set cudaSupport=false"
    return build, Part.of(Slot.UNPLACED, OpenItem(message, help, file.location))


def _links_cuda(build: Build) -> Finding | None:
    table, linked = read_table("sources")["libraries"], build.evidence.of(Kind.LIBRARY, Kind.CMAKE_LIBRARY)
    return next((found for found in linked if table.get(found.value) in build.names.cuda), None)


def _with_toolkit(build: Build) -> tuple[Build, Part]:
    build = replace(build, uses_toolkit=True, links_cuda=True)
    return build, Part(signs=_WITH_TOOLKIT) + cuda.libraries(build, ["cuda_cudart"])


def _with_libraries_alone(build: Build) -> tuple[Build, Part] | Unbuilt:
    """Decides on the toolkit for a build that has no kernels of its own, and may use CUDA's libraries."""
    evidence = build.evidence
    if needed := evidence.first(Kind.CUDA_HEADERS_EVERYWHERE):
        if not build.target.has_cuda():
            return Unbuilt(f"{needed.place} cannot be built without CUDA", None)
        return _with_toolkit(build)
    if found := _links_cuda(build):
        message = f"{found.place} links CUDA's {found.value}, and whether the build needs that is unknown"
        help = "render with --set cudaSupport=true if it does, and with --set cudaSupport=false if not"
        return build, Part.of(Slot.UNPLACED, OpenItem(message, help, found.location))
    if file := evidence.first(Kind.KERNEL_FILE):
        reason = f"it has CUDA files only in vendored code, such as {file.file}, and is built without them"
        return build, Part(notes=(Note("warning", "CUDA", reason, file.location),))
    return build, Part()
