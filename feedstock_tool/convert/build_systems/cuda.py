"""What the build systems share to switch CUDA on, and to make a source's targets follow the capability."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from feedstock_tool.convert.build_systems.base import Build, Plan
from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.package import (
    Computed,
    Field,
    Layout,
    Note,
    OpenItem,
    Phase,
    Requirement,
    Slot,
    Step,
)
from feedstock_tool.convert.part import Collector, Part
from feedstock_tool.convert.target import ARCHS_VARIABLE, CAPABILITY_VARIABLE, forge_targets_in_shell
from feedstock_tool.cuda.lists import list_variables
from feedstock_tool.shell.quoting import escaped

FALSE = ("", "0", "off", "false", "no", "n")
_TARGET = r"(?:\d{1,2}\.?\d[af]?(?:\+PTX|-real|-virtual)?|native|all-major|all|Auto|Common|All)"
_LOWEST_TARGET = f"${{{ARCHS_VARIABLE}%%;*}}"  # of conda-forge's
_TARGETS = re.compile(rf"""(?<![\w.]){_TARGET}(?:["']?[;,\s]+["']?{_TARGET})*(?![\w.])""")


def libraries(build: Build, names: Iterable[str]) -> Part:
    """Host requirements, for members of `cudaPackages` or conda's own names. A CPU build gets no CUDA."""
    found = Collector()
    for name in names:
        component = build.names.cuda.get(name)
        if name not in build.names.dropped and (build.uses_toolkit or not component):
            conda_name = component.host if component else build.names.conda_name(name)
            if conda_name not in build.reading.part.required(Slot.HOST):
                found.add(Slot.HOST, Requirement(conda_name))
                found.origins.append((name, conda_name))
    return found.part()


def capability_in_shell(build: Build, dot: str, separator: str = ";", pattern: str = "@") -> tuple[str, Plan]:
    """Shell text for the capabilities, to go inside double quotes, and the recipe variable that it reads.

    Each capability is written as `pattern`, with its number in place of `@`.
    """
    if build.target.forge_capabilities:
        return forge_targets_in_shell(pattern.replace("@", "%" if dot else "@"), separator), Plan()
    if build.target.is_fat:
        numbers = (capability.replace(".", dot) for capability in build.target.capabilities())
        return separator.join(pattern.replace("@", number) for number in numbers), Plan()
    build.target.capabilities()  # which splits the world
    variable = Part.of(Slot.VARIABLES, Field(CAPABILITY_VARIABLE, (Computed("capability"),)))
    number = "${" + CAPABILITY_VARIABLE + ("" if dot == "." else f"//./{dot}") + "}"
    return pattern.replace("@", number), Plan(variable)


def exporting(name: str, word: str) -> Step:
    return Step(f"export {name}={word}", "source", assignments={name: word})


def switched_off(build: Build) -> str | None:
    """The variable by which the spec itself turns the kernels off, or leaves them to run time."""
    evidence, setting = build.evidence, build.reading.setting
    for switch in evidence.of(Kind.CUDA_SWITCH, Kind.AHEAD_OF_TIME_SWITCH):
        if (value := setting(switch.name)) is not None and value.lower() in FALSE:
            return switch.name
    return next((s.name for s in evidence.of(Kind.CPU_SWITCH) if setting(s.name) == s.setting), None)


def environment_switches(build: Build) -> Plan:
    """Sets the variables that the build script reads, where the spec does not."""
    evidence = build.evidence
    switches = evidence.of(Kind.SOURCE_SWITCH)
    if build.kernels:
        switches += evidence.of(Kind.CUDA_SWITCH, Kind.AHEAD_OF_TIME_SWITCH)
    elif evidence.first(Kind.CPU_BUILD):
        switches += [s for s in evidence.of(Kind.CPU_SWITCH) if "SKIP" not in s.name][:1]
    unset = [switch for switch in switches if build.reading.setting(switch.name) is None]
    plan = Plan(steps={Phase.ADAPT: [exporting(s.name, shlex.quote(s.setting)) for s in unset]})
    for variable in evidence.of(Kind.TARGET_VARIABLE) if build.kernels else ():
        if build.reading.setting(variable.name) is None and variable.name not in (
            "TORCH_CUDA_ARCH_LIST",
            "CUDAARCHS",
        ):
            value, needs = spelled_as(build, variable)
            plan += needs + Plan(steps={Phase.ADAPT: [exporting(variable.name, f'"{value}"')]})
    return plan


def spelled_as(build: Build, variable: Finding) -> tuple[str, Plan]:
    """Spells the capabilities as `variable` expects them, judging by its name or its default value."""
    known, example = list_variables().get(variable.name), variable.setting
    has_dots = known.dots if known else "." in example
    separator = known.separators[0] if known else next((s for s in ";, " if s in example), ";")
    pattern = "sm_@" if "sm_" in example else "@"
    if "compute_" in example or re.search("GENCODE|GENERATE_CODE", variable.name):
        pattern = f"{'-gencode=' if 'gencode' in example else ''}arch=compute_@,code=sm_@"
        separator = " " if "gencode" in example else ";"
    value, needs = capability_in_shell(build, "." if has_dots else "", separator, pattern)
    if not (known or example or re.search("GENCODE|GENERATE_CODE", variable.name)):
        if build.target.forge_capabilities:  # it may take only one
            value, needs = _LOWEST_TARGET, _appended_targets(build)
        reason = f"{variable.place} does not show how to spell a capability, so it gets 90 and not 9.0"
        needs += Plan(Part(notes=(Note("warning", variable.name, reason, variable.location),)))
    return value, needs


def fixed_targets(build: Build) -> list[Finding]:
    """The places, in the files of the tool that compiles the kernels, that choose targets by themselves."""
    with_cmake = build.compiles_kernels_with("cmake")
    found = build.evidence.of(Kind.FIXED_FLAG, Kind.FIXED_LIST, Kind.FIXED_OTHERWISE)
    return [f for f in found if with_cmake or not _is_of_cmake(f)]


def following_the_capability(build: Build) -> Plan:
    """Edits the source's own lists of targets. What no edit can settle becomes an open item."""
    fixed = fixed_targets(build)
    flags = [finding for finding in fixed if finding.kind is Kind.FIXED_FLAG]
    if problem := _unfollowable(build, fixed, flags):
        return Plan(steps={Phase.ADAPT: [problem]})
    plan = Plan()
    for finding in (finding for finding in fixed if finding.kind is Kind.FIXED_LIST):
        plan += _edit_list(build, finding)
    if flags:
        value, needs = capability_in_shell(build, "")
        if build.target.forge_capabilities:  # the source's own flags take the lowest, and nvcc adds the rest
            value, needs = _LOWEST_TARGET, _appended_targets(build)
        files = " ".join(dict.fromkeys(map(_in_source, flags)))
        step = Step(f'follow_capability "{value}" {files}', "source")
        plan += needs + Plan(Part.of(Slot.HELPERS, "follow_capability"), {Phase.ADAPT: [step]})
    return plan


def _unfollowable(build: Build, fixed: Sequence[Finding], flags: Sequence[Finding]) -> OpenItem | None:
    help = "make it compile for ${CUDAARCHS} alone, by an edit here or by a switch of the source"
    for finding in fixed:
        if finding.kind is Kind.FIXED_OTHERWISE:
            return OpenItem(f"{finding.place}: {finding.value}", help, finding.location)
    for flag in flags:
        if re.search(r"\d[af]$", flag.value):
            message = f"{flag.place} compiles some kernels for {flag.value}, which other cards cannot run"
            return OpenItem(message, "switch those kernels off for the other capabilities", flag.location)
        if build.target.layout is Layout.FAT:
            message = f"{flag.place} fixes the targets, so the package would not hold the code that it claims"
            return OpenItem(message, f"render with --layout per-capability, or {help}", flag.location)
    return None


def _edit_list(build: Build, finding: Finding) -> Plan:
    old = finding.value
    listed = max(_TARGETS.finditer(old), key=lambda found: len(found[0]), default=None)
    if listed is None:
        message = f"{finding.place} fixes the targets, so the package would not hold the code that it claims"
        item = OpenItem(message, "make the list follow ${CUDAARCHS}", finding.location)
        return Plan(steps={Phase.ADAPT: [item]})
    value, needs = capability_in_shell(
        build, "." if "." in listed[0] or re.search("TORCH|(?i:select_nvcc)", old) else ""
    )
    new = f"{escaped(old[: listed.start()])}{value}{escaped(old[listed.end() :])}"
    return needs + _replacing(finding, new)


def _replacing(finding: Finding, new: str) -> Plan:
    """Replaces a finding's text in its file. `new` is the inside of double quotes."""
    step = Step(f'replace_if_found "{escaped(finding.value)}" "{new}" {_in_source(finding)}', "source")
    return Plan(Part.of(Slot.HELPERS, "replace_if_found"), {Phase.ADAPT: [step]})


def past_the_guards(build: Build) -> Plan:
    """Edits the source's checks for a GPU and for /usr/local/cuda, since a builder has neither."""
    evidence, plan = build.evidence, Plan()
    for check in evidence.of(Kind.CARD_CHECK):
        plan += _replacing(check, "True")
    for path in evidence.of(Kind.TOOLKIT_PATH):
        if build.compiles_kernels_with("cmake") or not build.kernels or not _is_of_cmake(path):
            plan += Plan(Part.of(Slot.HELPERS, "cuda_home")) + _replacing(path, "${cuda_home}")
    for guard in evidence.of(Kind.UNSETTLED_GUARD):
        message = f"{guard.place}: the test `{guard.value}` keeps the build from compiling the kernels"
        help = "settle it here, or render with --set cudaSupport=false if the package is to have none"
        plan += Plan(steps={Phase.ADAPT: [OpenItem(message, help, guard.location)]})
    return plan


def through_the_environment(build: Build) -> Plan:
    """Passes the capabilities in NVCC_APPEND_FLAGS if the build names no target.

    nvcc would otherwise compile for its oldest one.
    """
    if fixed_targets(build) or build.evidence.first(Kind.TARGET_VARIABLE):
        return Plan()
    return _appended_targets(build)


def _appended_targets(build: Build) -> Plan:
    flags, needs = capability_in_shell(build, "", " ", "-gencode=arch=compute_@,code=sm_@")
    return needs + Plan(
        steps={Phase.ADAPT: [exporting("NVCC_APPEND_FLAGS", f'"${{NVCC_APPEND_FLAGS:-}} {flags}"')]}
    )


def past_cxx11(build: Build) -> Plan:
    """Raises a C++11 build to C++14 for nvcc, which cannot read the headers of conda's GCC as C++11.

    Appending the flag is enough, since nvcc takes the last standard that it is given.
    """
    if {found.value for found in build.evidence.of(Kind.STANDARD)} != {"11"}:
        return Plan()
    step = exporting("NVCC_APPEND_FLAGS", '"${NVCC_APPEND_FLAGS:-} -std=c++14"')
    return Plan(
        steps={Phase.ADAPT: [replace(step, code=f"# nvcc cannot read GCC's headers as C++11.\n{step.code}")]}
    )


def for_any_machine(build: Build) -> Plan:
    """Edits the source's options for the builder's own processor, and for another C++ ABI than conda's."""
    plan = Plan()
    for found in build.evidence.of(Kind.FIXED_MACHINE):
        portable = re.sub(r"-m\w+=native", "-mtune=generic", found.value).replace("native", "generic")
        plan += _replacing(found, portable.replace("ABI=0", "ABI=1"))
    return plan


def with_standard_of_pytorch(build: Build) -> Plan:
    """Raises each C++ standard that a build script names to the one that the job's pytorch needs."""
    plan = Plan()
    for found in (f for f in build.evidence.of(Kind.STANDARD) if int(f.value) < 20 and not _is_of_cmake(f)):
        plan += Plan(Part.of(Slot.HELPERS, "torch_standard"))
        plan += _replacing(replace(found, value=f"c++{found.value}"), "c++${torch_standard}")
    return plan


def _is_of_cmake(finding: Finding) -> bool:
    return finding.file.endswith(("CMakeLists.txt", ".cmake"))


def _in_source(finding: Finding) -> str:
    return f'"${{SRC_DIR}}/{escaped(finding.file)}"'
