"""A C++ standard that is too old for the source, or for a header that it includes."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.known_errors import exporting
from feedstock_tool.mend.causes.source_edits import in_script, replacing
from feedstock_tool.mend.remedy import Remedy

_STANDARDS = ("11", "14", "17", "20", "23")
_STANDARD = r"(?P<it>14|17|20|23)"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "C++ standard",
        rf"(?i)error.*\bC\+\+ ?{_STANDARD}(?: or \w+)?(?: compatible)?(?: \w+)? (?:is )?required",
        rf"(?i)error.*(?:requires?|need|at least|use) (?:a )?C\+\+ ?{_STANDARD}",
        rf"error: .*only available with .-std=(?:c|gnu)\+\+{_STANDARD}",
        rf"note: .*only available from C\+\+{_STANDARD} onwards",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    standard = cause.subject
    older = "|".join(_STANDARDS[: _STANDARDS.index(standard)])
    summary, reason = f"compile as C++{standard}", f"The source, with its headers, needs C++{standard}."
    edits = replacing(case, rf"(std=(c|gnu)\+\+|(CXX|CUDA)_STANDARD +|cxx_std_)({older})\b", rf"\1{standard}")
    yield from in_script(case, cause, summary, reason, edits)
    variables = ["CXXFLAGS", *(["NVCC_APPEND_FLAGS"] if case.job.toolkit else [])]
    exports = tuple(exporting(name, f"-std=c++{standard}") for name in variables)
    yield from in_script(case, cause, summary, reason, (*edits, *exports))
