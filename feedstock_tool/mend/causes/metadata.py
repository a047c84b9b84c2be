"""A requirement of the package's Python metadata that `pip check` rejects."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import declared, require, script_step, targets
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.project.conda import conda_clauses
from feedstock_tool.project.model import parsed
from feedstock_tool.versions import is_within

_USER = r"^\s*(?P<user>[\w.-]+) \S+"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "requirement",
        rf"{_USER} requires (?P<it>[\w.-]+), which is not installed",
        rf"{_USER} has requirement (?P<it>[\w.-]+)(?P<range>[^\n]*), but you have",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    names, holders, job = case.around.names, case.around.holders, case.job
    project = canonicalize_name(cause.subject)
    component = names.wheel_component(project)
    name = (component.run or component.host) if component else names.of_project(project)
    dependency = next(iter(parsed([project + cause.details.get("range", "")])), None)
    if not dependency or not dependency.is_readable:
        return
    clauses = conda_clauses(dependency.specifier)
    is_own = canonicalize_name(cause.details["user"]) in map(
        canonicalize_name, [case.project.name, *(o.name for o in job.outputs)]
    )
    reason = f"{'Its' if is_own else cause.details['user'] + chr(39) + 's'} metadata requires {project}."
    holder = holders.of_project(job, project, name)
    for output in targets(case, cause, "run"):
        if holder:
            step = require(case, "run", f"{holder.name} {','.join(clauses)}".strip(), output, of=dependency)
            # A noarch package has one list for all machines, so a range for some of them cannot stand in it.
            if not (clauses and dependency.marker) or step.condition or step.python:
                yield Remedy(cause, f"require {step.spec} in `run`", reason, (step,), str(holder))
        elif not holders.builds(name, job.platform) and declared(case, name):
            step = require(case, "run", name, output)
            yield Remedy(
                cause,
                f"add {name} to `run`, and render it",
                reason,
                (step,),
                "the source declares it",
                (name,),
            )
        elif is_own and any(found.named(name, "run") for found in job.outputs):
            # The package is there, and only the record of it is lacking. `run` must then hold the range.
            own = declared(case, name)
            wanted = ",".join(conda_clauses(own.specifier)) if own else ""
            listed = [r.versions or "*" for found in job.outputs for r in found.named(name, "run")]
            is_met = not wanted or is_within(listed, wanted)
            narrowing = () if is_met else (require(case, "run", f"{name} {wanted}", output),)
            spelled = project.replace("-", "[-_.]")
            folder = canonicalize_name(cause.details["user"]).replace("-", "_")
            metadata = f'$(find "${{SP_DIR}}" -maxdepth 2 -ipath "*/{folder}-*-info/METADATA")'
            command = f"sed -E -i '/^Requires-Dist: {spelled}([^[:alnum:]._-]|$)/Id' \"{metadata}\""
            reason = f"conda's {name} has no Python metadata, which `pip check` would miss."
            yield Remedy(
                cause,
                f"take {project} out of the metadata",
                reason,
                (*narrowing, script_step(case, (command,), output, is_after=True)),
            )
