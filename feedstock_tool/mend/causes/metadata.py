"""A requirement of the package's Python metadata that `pip check` rejects."""

import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import declared, require, targets
from feedstock_tool.mend.edits.script import InScript
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.names import canonical
from feedstock_tool.project.conda import conda_clauses

_USER = r"^\s*(?P<user>[\w.-]+) \S+"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "requirement",
        rf"{_USER} requires (?P<it>[\w.-]+), which is not installed",
        rf"{_USER} has requirement (?P<it>[\w.-]+)(?P<range>[^\n]*), but you have",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    names, holders, job = case.around.names, case.around.holders, case.job
    project = canonical(cause.subject)
    component = names.wheel_component(project)
    name = (component.run or component.host) if component else names.of_project(project)
    try:
        clauses = conda_clauses(Requirement(project + cause.details.get("range", "")).specifier)
    except InvalidRequirement:
        return
    is_own = canonical(cause.details["user"]) in map(
        canonical, [case.project.name, *(o.name for o in job.outputs)]
    )
    reason = f"{'Its' if is_own else cause.details['user'] + chr(39) + 's'} metadata requires {project}."
    spelled = re.sub("-", "[-_.]", project)
    pattern = rf"(?i)(lib/python[^/]*/)?site-packages/{spelled}-[^/]*\.(dist|egg)-info(/.*)?"
    holder = next(holders.of(job, pattern, [name, project], [project]), None)
    for output in targets(case, cause, "run"):
        if holder:
            step = require(case, "run", f"{holder.name} {','.join(clauses)}".strip(), output)
            proof = str(holder)
            yield Remedy(cause, f"require {step.spec} in `run`", reason, (step,), proof)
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
            # The requirement is met, and only the record of it is lacking.
            folder = re.sub("-", "_", canonical(cause.details["user"]))
            metadata = f'$(find "${{SP_DIR}}" -maxdepth 2 -ipath "*/{folder}-*-info/METADATA")'
            command = f"sed -E -i '/^Requires-Dist: {spelled}([^[:alnum:]._-]|$)/Id' \"{metadata}\""
            reason = f"conda's {name} has no Python metadata, which `pip check` would miss."
            yield Remedy(
                cause,
                f"take {project} out of the metadata",
                reason,
                (InScript((command,), output, is_after=True),),
            )
