"""Tells a build that uses nvcc which capabilities to compile for."""

import re
from dataclasses import replace

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.build_systems.cuda import capability_in_shell, exporting
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import PTX_GROUP, Field, Note, Requirement, Slot, Step, Toolchain
from feedstock_tool.convert.part import Collector, Part, Sign
from feedstock_tool.convert.target import ARCHS_VARIABLE
from feedstock_tool.cuda.capabilities import Capability

_FLAGS = "NVCC_APPEND_FLAGS"
_LIST_NAME = r"CUDAARCHS|\w+_CUDA_ARCH(?:_LIST|S)|CMAKE_CUDA_ARCHITECTURES"
_ASSIGNED_LIST = re.compile(rf"""(?:\b|-D)({_LIST_NAME})(?::\w+)?=("[^"]*|'[^']*|\S*)""")
_EDITORS = ("substituteInPlace", "sed", "echo", "grep")  # whose words are text, and set nothing


def capability_variables(build: Build, part: Part) -> Part:
    """Sets CUDAARCHS and TORCH_CUDA_ARCH_LIST, and reports a list of targets that the spec fixes.

    nvcc's activation script and pytorch would otherwise fill those variables with every target.
    """
    found, reading, target = Collector(), build.reading, build.target
    if Toolchain("compiler", "cuda") not in part[Slot.BUILD]:
        return Part()
    if Sign.READS_CAPABILITIES not in part.signs:
        has_kernels = build.evidence.first(Kind.KERNEL_FILE) and not build.evidence.first(Kind.NO_DEVICE_CODE)
        if build.facts.evidence and (build.links_cuda or not has_kernels) and target.layout is None:
            return Part()
        if target.layout is None:
            advice = "if it compiles kernels, --layout per-capability gives each GPU its own package"
            reason = f"the spec never reads the capability list; {advice}"
            found.note("warning", "nvcc", reason, reading.location)
            return found.part()
        found.signs |= Sign.READS_CAPABILITIES | Sign.CARRIES_CAPABILITY
    listed = ";".join(target.capabilities())
    is_jetson = any(c.is_jetson for c in filter(None, map(Capability.parse, target.capabilities())))
    # From CUDA 13 on, one toolkit serves all of aarch64.
    if is_jetson and not target.is_fat and target.world.ask("cuda", lambda t: t.startswith("12.")):
        for slot in (Slot.BUILD, Slot.HOST):
            found.add(slot, Requirement("arm-variant", ("* tegra",)))
    steps = part.each(Slot.SCRIPT, Step)
    words = [f"{name}={value}" for step in steps for name, value in step.assignments.items()]
    words += (
        word for step in steps for command in step.commands if command[0] not in _EDITORS for word in command
    )
    words += (word for listed_words in reading.options.values() for word in listed_words)
    assigned = [pair for word in words for pair in _ASSIGNED_LIST.findall(word)]
    dots = {"CUDAARCHS": ""}
    if Requirement("pytorch") in part[Slot.HOST]:
        dots["TORCH_CUDA_ARCH_LIST"] = "."
    in_recipe = {field.name for field in part.each(Slot.VARIABLES, Field)}
    for name, dot in dots.items() if not target.forge_capabilities else ():
        if name not in in_recipe and name not in dict(assigned):
            found.add(Slot.VARIABLES, Field(name, (target.capability_list(dot),)))
    for name, value in assigned:
        if (
            "$" not in value
            and _numbers(value)
            and (target.forge_capabilities or _numbers(value) != _numbers(listed))
        ):
            message = f"{name} is fixed, so the package would not hold the code that it claims"
            help = "make it follow `cuda_arch`, or render with --layout fat and the same --capabilities"
            help = "take it from ${CUDAARCHS}" if target.forge_capabilities else help
            found.leave_open(
                Slot.SCRIPT, message, help, reading.where(name if name in reading.locations else "env")
            )
    return found.part()


def with_ptx(build: Build, part: Part) -> Part:
    """Makes nvcc keep the PTX of the highest capability, through a variable that every build passes on."""
    if Toolchain("compiler", "cuda") not in part[Slot.BUILD] or Sign.READS_CAPABILITIES not in part.signs:
        return part
    if found := build.evidence.first(Kind.ONE_TARGET_ONLY):
        reason = (
            f"no PTX is added, since nvcc takes no further target beside the {found.value} of {found.place}"
        )
        return part + Part(notes=(Note("warning", "nvcc", reason, found.location),))
    listed, needs = capability_in_shell(build, "")
    highest = f"${{{ARCHS_VARIABLE}##*;}}" if build.target.forge_capabilities else listed.rpartition(";")[2]
    target = f"compute_{highest}"
    step = exporting(_FLAGS, f'"${{{_FLAGS}:-}} -gencode=arch={target},code={target}"')
    step = replace(step, code=f"# With PTX, a later card still computes right.\n{step.code}", group=PTX_GROUP)
    script = list(part[Slot.SCRIPT])
    setting = [n for n, item in enumerate(script) if isinstance(item, Step) and _FLAGS in item.assignments]
    script.insert(setting[-1] + 1 if setting else 0, step)
    return part.with_items({Slot.SCRIPT: script}) + needs.part


def _numbers(capabilities: str) -> set[str]:
    return set(re.findall(r"\d+", capabilities.replace(".", "")))
