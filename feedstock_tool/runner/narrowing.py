"""Narrows a recipe that takes its targets from conda-forge's variables to one capability."""

import re
from dataclasses import replace

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.lists import FORGE_TORCH_LIST
from feedstock_tool.recipe.model import Job
from feedstock_tool.settings import Matrix

_FOLLOWS_FORGE = re.compile(rf"\$\{{?(CUDAARCHS|NVCC_GENCODE|{FORGE_TORCH_LIST})\b")

_SETS_ITS_OWN = re.compile(r"""\b(CUDAARCHS|NVCC_GENCODE|TORCH_CUDA_ARCH_LIST)=["']?[\w-]""")


def narrowed(job: Job, filters: Matrix) -> Job:
    """The job for the one capability that was asked for, if its recipe leaves the targets to conda-forge."""
    if len(filters.capabilities) != 1 or not job.toolkit or job.capability:
        return job
    builds = [node["build"] for node in (job.document, *(output.node for output in job.outputs))]
    commands = [text for build in builds for text in build["script"].texts]
    scripts = "\n".join(
        [*commands, *(job.folder.text(n) or "" for n in job.folder.names if n.endswith(".sh"))]
    )
    variables = "\n".join(text for build in builds for text in build["script_env"].texts)
    is_following = _FOLLOWS_FORGE.search(scripts) and not _SETS_ITS_OWN.search(f"{scripts}\n{variables}")
    return replace(job, narrowed_to=filters.capabilities[0]) if is_following else job


def narrowing_variables(job: Job) -> dict[str, str]:
    """The activation scripts of nvcc and pytorch leave these as they are, once they are set."""
    if not (capability := Capability.parse(job.narrowed_to)):
        return {}
    machine_code, ptx = (
        f"-gencode arch=compute_{capability.digits},code={k}_{capability.digits}" for k in ("sm", "compute")
    )
    return {
        "CUDAARCHS": capability.digits,
        "NVCC_GENCODE": f"{machine_code} {ptx}",
        FORGE_TORCH_LIST: f"{capability}+PTX",
    }
