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

_WITH_KERNELS = Sign.NEEDS_TOOLKIT | Sign.RUNS_ON_CUDA | Sign.READS_CAPABILITIES | Sign.CARRIES_CAPABILITY


def with_kernels_settled(build: Build, systems: Sequence[BuildSystem]) -> tuple[Build, Part] | Unbuilt:
    """The build with `kernels` and `uses_toolkit` filled in, and what the recipe needs for the kernels."""
    evidence, reading, target = build.evidence, build.reading, build.target
    has_toolkit = Sign.NEEDS_TOOLKIT in reading.part.signs
    without = replace(build, uses_toolkit=has_toolkit)
    sites = ((system, evidence.first(Kind.KERNELS, system.tool)) for system in systems if system.tool)
    system, site = next(((system, site) for system, site in sites if site), (None, None))
    if reading.is_wheel or _is_left_to_run_time(build):
        return without, Part()
    if system is None or site is None:
        return _without_a_known_site(without)
    if switch := system.is_switched_off(build):
        reason = f"the spec's {switch} switches off the kernels that {site.place} compiles"
        return without, Part(
            notes=(Note("warning", "CUDA", reason, reading.location),) * target.may_have_cuda()
        )
    if not has_toolkit and not target.has_cuda():
        is_optional = evidence.first(Kind.CPU_BUILD, site.value) and not evidence.first(
            Kind.CUDA_HEADERS_EVERYWHERE
        )
        if is_optional or evidence.first(Kind.UNSETTLED_GUARD):
            return without, Part()
        return Unbuilt(f"{site.place} cannot be built without CUDA", None)
    return _compiling(build, site)


def _is_left_to_run_time(build: Build) -> bool:
    """Whether compiling ahead of time is the project's option, which neither the spec nor the user takes."""
    switches = build.evidence.of(Kind.AHEAD_OF_TIME_SWITCH)
    is_taken = build.target.layout or any(build.reading.setting(switch.name) for switch in switches)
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
    reading, evidence, is_asked = build.reading, build.evidence, build.target.cuda_support
    is_silent = Sign.RUNS_ON_CUDA not in reading.part.signs and build.target.may_have_cuda()
    file = evidence.first(Kind.KERNEL_FILE)

    def warning(reason: str) -> tuple[Build, Part]:
        return build, Part(notes=(Note("warning", "CUDA", reason, reading.location),))

    if build.facts.evidence is None:
        if is_silent and is_asked:
            return _compiling(build, Finding(Kind.KERNELS, "", ""))  # on the user's word
        if is_silent and PYTORCH in reading.part.required(Slot.HOST):
            return warning(
                "the source was not read; if it has kernels, give --source or --set cudaSupport=true"
            )
    elif file is None:
        if is_silent and is_asked:
            return warning("the source has no CUDA files, so cudaSupport changes nothing")
    elif not evidence.of(Kind.RUN_TIME_COMPILER, Kind.SELDOM_COMPILES):
        if is_asked or Toolchain("compiler", "cuda") in reading.part[Slot.BUILD]:
            return _compiling(build, file)
        if is_silent and not is_vendored(file.file):
            if not (build.project and build.project.compiles):
                return warning(
                    f"the source has CUDA files, such as {file.file}, which its build does not compile"
                )
            message = (
                f"the source has CUDA files, such as {file.file}, and how its build compiles them is unknown"
            )
            help = (
                "render with --set cudaSupport=true and switch them on here, or with --set cudaSupport=false"
            )
            return build, Part.of(Slot.UNPLACED, OpenItem(message, help, file.location))
    return build, Part()
