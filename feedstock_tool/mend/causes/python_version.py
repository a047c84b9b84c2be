"""A Python that the source does not support."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.edits.values import SkipPythons
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.project.machine import admits_python
from feedstock_tool.pythons import pythons


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "Python", r"requires a different Python: (?P<own>3\.\d+)\S* not in '(?P<it>[^']+)'"
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    known, own = pythons("3.6"), cause.details["own"]
    admitted = [python for python in known if admits_python(cause.subject, python)]
    if not admitted or own not in known or own in admitted:
        return
    if known.index(admitted[0]) < known.index(own) < known.index(admitted[-1]):
        return  # a gap in the range, which no bound can say
    is_too_old = known.index(own) < known.index(admitted[0])
    limit = admitted[0] if is_too_old else known[known.index(admitted[-1]) + 1]
    reason = f"The source needs Python {cause.subject}."
    if all(output.noarch for output in case.job.outputs):
        spec = f"python >={limit}" if is_too_old else f"python <{limit}"
        yield Remedy(cause, f"require {spec}", reason, (Require("host", spec), Require("run", spec)))
    elif len(case.job.outputs) > 1:
        return  # the other outputs would lose their packages too
    elif any(job.python in admitted and job.platform == case.job.platform for job in case.variants):
        versions = f"<{limit}" if is_too_old else f">={limit}"
        yield Remedy(cause, f"skip Python {versions}", reason, (SkipPythons(versions),))
