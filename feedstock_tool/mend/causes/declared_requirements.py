"""A requirement that the source declares, and that the recipe lacks.

A back end's missing plugin gives a message of its own, or only a wrong version, and code may fall back on
something that does not work. So this is the last guess for any script or test that fails, and it stays only
if the job then gets further.
"""

from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import supplying
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.project.machine import Machine
from feedstock_tool.project.model import Dependency
from feedstock_tool.runner.failures import Stage


def causes(case: Case) -> Iterator[Cause]:
    without_version = [cause.evidence for cause in case.found("", "no-version")]
    is_of_the_script = case.stage is Stage.COMPILE and not any(call.status for call in case.calls)
    if without_version or is_of_the_script:
        for dependency in _lacking(case, case.project.build_dependencies, "build", "host"):
            evidence = "; ".join([*without_version, f"the source declares {dependency} for its build"])
            yield Cause("build requirement", dependency.name, evidence, place=-1, is_a_guess=True)
    elif case.is_of_tests:
        for dependency in _lacking(case, case.project.requirements(), "run"):
            evidence = f"the source declares {dependency}"
            yield Cause("run requirement", dependency.name, evidence, place=-1, is_a_guess=True)


def _lacking(case: Case, declared: Iterable[Dependency], *sections: str) -> Iterator[Dependency]:
    job, names = case.job, case.around.names
    listed = {canonicalize_name(found.name) for output in job.outputs for found in output.required(*sections)}
    machine = Machine(job.platform, (job.python or job.values.get("python_min") or "3.12").removesuffix("t"))
    for dependency in filter(machine.needs, declared):
        name = dependency.is_readable and canonicalize_name(names.of_project(dependency.name))
        if name and name not in {*listed, "wheel"}:
            yield dependency


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    project = canonicalize_name(cause.subject)
    if holder := case.around.holders.of_project(case.job, project, case.around.names.of_project(project)):
        if cause.kind == "build requirement":
            yield from supplying(case, cause, "host", holder, "The source declares it for its build.")
        else:
            yield from supplying(case, cause, "run", holder, "The source declares it.")
