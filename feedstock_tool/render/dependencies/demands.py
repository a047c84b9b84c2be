"""What the environments of some feedstocks ask of each package."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.render.feedstocks import Rendering
from feedstock_tool.versions import admits, lowest_admitted

SECTIONS = ("build", "host", "run")


@dataclass(frozen=True)
class Bound:
    """One feedstock's requirement of a package."""

    feedstock: str
    section: str
    name: str
    versions: str  # conda's range, which is `*` for any

    def __str__(self) -> str:
        return f"{self.name} {self.versions}".removesuffix(" *")


@dataclass(frozen=True)
class Demand:
    """All the bounds on a package in one environment, which one version has to meet together."""

    bounds: tuple[Bound, ...]
    platform: str
    python: str | None
    beside: frozenset[Bound]  # those on every package of the environment

    def admits(self, version: str) -> bool:
        return all(admits(bound.versions, version) for bound in self.bounds)


def bounds_of(rendering: Rendering, job: Job, section: str) -> Iterator[Bound]:
    """Compilers, the machine's own packages and the job's own outputs are left out."""
    own = {CAPABILITY_PACKAGE, *(output.name for output in job.outputs)}
    for found in (requirement for output in job.outputs for requirement in output.required(section)):
        if not (found.toolchain or found.name in own or found.name.startswith("__")) and is_static(
            found.name
        ):
            yield Bound(rendering.folder.name, section, found.name, found.versions or "*")


def demands_of(rendering: Rendering, suppliers: Mapping[str, Rendering]) -> Iterator[tuple[str, Demand]]:
    """An environment also holds what its packages require. That is known for those of `suppliers`."""
    for job in rendering.jobs:
        python = _python_of(job)
        for section in SECTIONS:
            bounds = list(bounds_of(rendering, job, section))
            entered = {rendering.folder}
            for bound in bounds:
                supplier = suppliers.get(bound.name)
                if supplier and supplier.jobs and supplier.folder not in entered:
                    entered.add(supplier.folder)
                    bounds += bounds_of(supplier, _closest(supplier.jobs, job.platform, python), "run")
            everything, by_name = frozenset(bounds), dict[str, dict[Bound, None]]()
            for bound in bounds:
                by_name.setdefault(bound.name, {})[bound] = None
            for name, own in by_name.items():
                yield name, Demand(tuple(own), job.platform, python, everything)


def _python_of(job: Job) -> str | None:
    """A noarch job has no variant for Python, and names its own in `host`."""
    ranges = (found.versions for output in job.outputs for found in output.named("python", "host"))
    lowest = next(filter(None, (lowest_admitted(versions) for versions in ranges if versions)), None)
    return (job.python or lowest or "").removesuffix("t") or None


def _closest(jobs: Sequence[Job], platform: str, python: str | None) -> Job:
    return max(jobs, key=lambda job: (job.platform == platform, _python_of(job) == python))
