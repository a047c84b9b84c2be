"""A range in `run` that the version in `host` is outside of, so that the package's run export conflicts."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.solve.conflicts import conflicting_specs


def causes(case: Case) -> Iterator[Cause]:
    specs = conflicting_specs(case.result.problem) if case.stage is Stage.SOLVE else []
    required = [found for output in case.job.outputs for found in output.required()]
    # What conflicts and the recipe does not name has been exported.
    if not {found.text for found in required}.issuperset(specs):
        for found in (found for found in required if found.text in specs and found.versions):
            yield Cause(
                "exported range", found.name, f"{' and '.join(f'`{spec}`' for spec in specs)} conflict"
            )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    name = cause.subject
    for output in (output for output in case.job.outputs if output.named(name, "host")):
        alike = (other for job in case.variants for other in job.outputs if other.name == output.name)
        ranges = {tuple(found.versions for found in other.named(name, "run")) for other in alike}
        # A range that only some variants have would break the others.
        for versions in filter(None, ranges.pop()) if len(ranges) == 1 else ():
            step = Require("host", f"{name} {versions}", output.name if case.job.document["outputs"] else "")
            reason = f"The package is tied to the {name} that it is built with."
            yield Remedy(cause, f"require {step.spec} in `host`", reason, (step,))
