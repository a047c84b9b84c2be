"""A dependency that the channels lack. It is rendered only if the source itself declares it."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import declared
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.solve.missing import missing_specs
from feedstock_tool.versions import package_name


def causes(case: Case) -> Iterator[Cause]:
    for spec in missing_specs(case.result.problem) if case.stage is Stage.SOLVE else ():
        yield Cause("dependency", package_name(spec), f"the channels have nothing that meets `{spec}`")


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    name = cause.subject
    is_required = any(output.named(name, "host", "run") for output in case.job.outputs)
    # Others are built against a package such as numpy, so a build of the user's own would not fit them.
    can_be_rendered = is_required and case.around.names.project_for(name)
    if can_be_rendered and (dependency := declared(case, name)) and not dependency.address:
        yield Remedy(cause, f"render {name}", "", (), f"the source declares {dependency}", (name,))
