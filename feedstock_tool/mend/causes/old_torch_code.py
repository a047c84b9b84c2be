"""An extension that gives pytorch's dispatch macros a tensor's `type()`, which they no longer take."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.source_edits import files_with, in_script, replacing_in
from feedstock_tool.mend.remedy import Remedy

_DISPATCH = r"(AT_DISPATCH_\w+\([^;{]*)\.type\(\)"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "old dispatch", r"error: .*\bat::DeprecatedTypeProperties\W+ to \W+c10::ScalarType"
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    names = case.source.ending(".cu", ".cuh", ".cpp", ".cc", ".h")
    edits = replacing_in(case, files_with(case, names, _DISPATCH), _DISPATCH, r"\1.scalar_type()")
    yield from in_script(
        case, cause, "dispatch on scalar_type()", "pytorch no longer takes type() here.", edits
    )
