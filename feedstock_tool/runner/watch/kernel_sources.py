"""Compares the kernels that a source has with those that were compiled."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedstock_tool.archives import file_member
from feedstock_tool.convert.evidence import is_vendored
from feedstock_tool.convert.survey.files import Files
from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.findings import Finding, fault, warning
from feedstock_tool.runner.watch.record import CompilerCall

_OF_THE_BUILD = re.compile(r"(^|/)(_?build[^/]*|CMakeFiles)/")
_SWITCH = "set the source's own switch, such as FORCE_CUDA=1 or -DUSE_CUDA=ON"


def kernel_file_in(source: Path) -> str:
    """The name of a file with kernels of the project's own, if it has one."""
    paths = (path for path in source.rglob("*.cu") if path.is_file())
    files = Files({path.relative_to(source).as_posix(): file_member(path) for path in paths}, "")
    own = (n for n in files.names if not is_vendored(n) and not _OF_THE_BUILD.search(n))
    return next((name for name in own if "__global__" in files.text(name)), "")


def without_device_code(
    job: Job, calls: Sequence[CompilerCall], kernel_file: str, ships_kernels: bool
) -> Iterator[Finding]:
    """Judges a job whose packages hold no device code. Many builds silently fall back to the CPU.

    A package that `ships_kernels` as sources compiles them when it is used.
    """
    were_compiled = any(call.targets and not call.is_probe for call in calls)
    has_nvcc = any("cuda_compiler" in output.toolchain for output in job.outputs)
    if job.capability and has_nvcc:
        message = f"the job is for capability {job.capability}, and its packages hold no device code"
        if were_compiled:
            cause = "nvcc compiled kernels, so they were probably left out of the installation"
        else:
            cause = f"no kernel was compiled, so the build probably chose the CPU; {_SWITCH}"
        help = f"{cause}. If the package has no kernels, take `{CAPABILITY_KEY}` out of its recipe"
        yield fault(message, help, "" if were_compiled else "uncompiled-kernels")
    elif kernel_file and not were_compiled and not ships_kernels:
        message = f"the source has kernels, as in {kernel_file}, and none was compiled"
        if job.toolkit:
            help = _SWITCH if has_nvcc else f"add the CUDA compiler to `build`, and {_SWITCH}"
            yield fault(message, help, "uncompiled-kernels")
        elif TOOLKIT_KEY not in job.variant:
            yield warning(f"{message}, so the package is for the CPU alone", "uncompiled-kernels")
