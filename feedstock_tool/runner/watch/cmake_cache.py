"""Finds a CMake build that goes on without CUDA, in a job that is for CUDA."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedstock_tool.convert.build_systems.cuda import FALSE
from feedstock_tool.cuda.toolkits import DRIVER_PACKAGE, TOOLKIT_KEY
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.findings import Finding, fault
from feedstock_tool.runner.verify.device_code import uses_cuda

# What `check_language`, FindCUDAToolkit and FindCUDA note of the compiler and of the runtime library.
_ENTRY = re.compile(
    r"(?m)^(CMAKE_CUDA_COMPILER|CUDAToolkit_NVCC_EXECUTABLE|CUDA_TOOLKIT_ROOT_DIR|CUDA_CUDART|CUDA_cudart_LIBRARY)"
    r":\w+=(.+)$"
)
_SWITCH = re.compile(r"(?m)^((?:\w+_)?(?:USE|WITH|ENABLE|BUILD)_CUDA):\w+=(.*)$")


def _is_for_cuda(job: Job) -> bool:
    if TOOLKIT_KEY in job.variant:
        return job.toolkit is not None
    return any(output.named(name, "run") for output in job.outputs for name in (DRIVER_PACKAGE, "cuda-nvcc"))


def without_cuda(job: Job, folder: Path, top: Path) -> Iterator[Finding]:
    """Reads the cache of the CMake build below `top` that runs a compiler in `folder`, if there is one."""
    caches = (place / "CMakeCache.txt" for place in (folder, *folder.parents) if place.is_relative_to(top))
    if not _is_for_cuda(job) or not (cache := next((path for path in caches if path.is_file()), None)):
        return
    text = cache.read_text(encoding="utf-8", errors="replace")
    entries, switches = dict(_ENTRY.findall(text)), dict(_SWITCH.findall(text))
    message = "the package is for CUDA, and CMake goes on without it"
    help = "add the CUDA compiler to `build`"
    if not all(value.endswith("NOTFOUND") for value in entries.values()):
        return
    if entries:
        yield fault(f"{message}, as it did not find {min(entries)}", f"{help}, and set CUDACXX", "cuda-off")
    # A job that has nvcc may also build a part, such as a vendored library, for the CPU.
    elif switches and all(value.lower() in FALSE for value in switches.values()) and not uses_cuda(job):
        yield fault(f"{message}, as {min(switches)} is off", f"{help}, and turn that on", "cuda-off")
