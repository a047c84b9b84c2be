"""A flag or a target that watching refused, or a switch that left CUDA off."""

import re
from collections.abc import Iterator

from feedstock_tool.convert.evidence import Kind
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.known_errors import exporting
from feedstock_tool.mend.causes.programs import compilers
from feedstock_tool.mend.causes.source_edits import build_files_with, in_script, replacing
from feedstock_tool.mend.causes.supplying import has_cpu_builds
from feedstock_tool.mend.remedy import Remedy

_TARGET = "([0-9]+[af]?(-real|-virtual)?|native|all-major|all)"  # in a list of CMake
_DIGITS = f"${{{CAPABILITY_KEY}//./}}"


def causes(case: Case) -> Iterator[Cause]:
    for cause in case.found("native code", "native-code"):
        yield cause if cause.subject != "arch=native" else Cause("targets", "", cause.evidence)
    yield from case.found("C++ ABI", "cxx-abi")
    yield from (Cause("targets", "", cause.evidence) for cause in case.found("targets", "wrong-targets"))
    yield from case.in_log("targets", r"nvcc fatal +: Unsupported gpu architecture")
    yield from case.in_log("pytorch's targets", r"in _get_cuda_arch_flags\n(?:.*\n){1,2}\s*IndexError")
    for name in ("cuda-off", "uncompiled-kernels"):
        yield from (Cause("CUDA off", "", cause.evidence) for cause in case.found("CUDA off", name))


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    if cause.kind == "native code":
        reason = "The package must run on other processors than the builder's."
        for switch in _surveyed(case, Kind.CMAKE_NATIVE_SWITCH):
            yield from in_script(
                case, cause, f"set {switch}", reason, (exporting("CMAKE_ARGS", f"-D{switch}"),)
            )
        edits = replacing(case, r"-m(arch|cpu)=native", "-mtune=generic")
        yield from in_script(case, cause, f"take -{cause.subject} out of the source", reason, edits)
    elif cause.kind == "C++ ABI" and "ABI=0, and" in cause.evidence:
        edits = replacing(case, "_GLIBCXX_USE_CXX11_ABI=0", "_GLIBCXX_USE_CXX11_ABI=1")
        yield from in_script(
            case, cause, "compile with the C++11 ABI", "conda's libraries have that ABI.", edits
        )
    elif cause.kind == "targets" and case.job.capability:
        yield from _following_the_capability(case, cause)
    elif cause.kind == "pytorch's targets" and case.job.capability:
        command = f'export TORCH_CUDA_ARCH_LIST="${{{CAPABILITY_KEY}}}"'
        reason = "Without this, pytorch asks the builder's card."
        yield from in_script(
            case, cause, "set TORCH_CUDA_ARCH_LIST", reason, (command,), has_cpu_builds(case)
        )
    elif cause.kind == "CUDA off" and case.job.toolkit:
        yield from _turning_cuda_on(case, cause)


def _surveyed(case: Case, kind: Kind) -> list[str]:
    values = (finding.value for finding in case.surveyed.of(kind))
    return [value for value in values if re.fullmatch(r"\w+=\w*", value)]


def _following_the_capability(case: Case, cause: Cause) -> Iterator[Remedy]:
    summary, reason = "compile for the job's capability", "The source chooses nvcc's targets by itself."
    flags = replacing(case, r"(arch[^a-z/]{1,4}|[=,[])(compute|sm)_[0-9]{2,3}[af]?\b", rf"\1\2_{_DIGITS}")
    flags += replacing(case, r"(-arch[= ])(native|all-major|all)\b", rf"\1sm_{_DIGITS}")
    lists = replacing(case, rf'(CUDA_ARCHITECTURES +"?){_TARGET}([; ]+{_TARGET})*\b', rf"\1{_DIGITS}")
    told = exporting("CMAKE_ARGS", f"-DCMAKE_CUDA_ARCHITECTURES={_DIGITS}")
    added = exporting("NVCC_APPEND_FLAGS", f"-gencode=arch=compute_{_DIGITS},code=sm_{_DIGITS}")
    for commands in ((*flags, *lists), (told,) if build_files_with(case, r"project *\(") else (), (added,)):
        yield from in_script(case, cause, summary, reason, commands, has_cpu_builds(case))


def _turning_cuda_on(case: Case, cause: Cause) -> Iterator[Remedy]:
    yield from compilers(case, cause, ["cuda"])
    reason, only_with_cuda = "Without this, the build chooses the CPU.", has_cpu_builds(case)
    off = re.findall(r"as (\w+) is off", cause.evidence)
    of_cmake = [*(f"{name}=ON" for name in off), *_surveyed(case, Kind.CMAKE_CUDA_SWITCH)]
    commands = {switch: exporting("CMAKE_ARGS", f"-D{switch}") for switch in of_cmake}
    for kind in (Kind.CUDA_SWITCH, Kind.AHEAD_OF_TIME_SWITCH):
        commands |= {switch: f"export {switch}" for switch in _surveyed(case, kind)}
    for switch, command in commands.items():
        yield from in_script(case, cause, f"set {switch}", reason, (command,), only_with_cuda)
    edits = replacing(case, r"torch\.cuda\.is_available\(\)", "True")
    yield from in_script(
        case, cause, "pass the source's check for a card", "A builder has no card.", edits, only_with_cuda
    )
