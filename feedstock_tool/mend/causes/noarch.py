"""A noarch package that compiles."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import lacking_compilers, targets
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.edits.values import ForEachPlatform
from feedstock_tool.mend.remedy import Remedy

_LANGUAGES = {
    "c": (".c", ".pyx"),
    "cxx": (".cc", ".cpp", ".cxx"),
    "rust": (".rs",),
    "fortran": (".f90", ".f"),
}


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("noarch", "noarch-binary")


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    has = {name for output in case.job.outputs for name in output.toolchain}
    used = [language for language, suffixes in _LANGUAGES.items() if any(case.source.ending(*suffixes))]
    functions = lacking_compilers(used, has)
    for output in targets(case, cause, "build"):
        steps = ForEachPlatform(output), *(Require("build", function, output) for function in functions)
        yield Remedy(cause, "build it for each platform, with its compilers", "", steps)
