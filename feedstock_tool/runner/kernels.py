"""Which jobs compile the same files."""

from collections.abc import Hashable

from feedstock_tool.recipe.model import Job


def has_compilers(job: Job) -> bool:
    """Whether the job has a build environment, in which any requirement may bring a compiler."""
    return bool(job.document["requirements"]["build"].items) or any(
        output.requirements["build"] for output in job.outputs
    )


def kernels_of(job: Job) -> Hashable:
    """A key that is equal for jobs that compile one source with the same compilers and capability."""
    toolchain = {r.text for output in job.outputs for r in output.required("build") if r.toolchain}
    return job.feedstock, job.platform, job.toolkit, job.capability, job.pytorch, frozenset(toolchain)
