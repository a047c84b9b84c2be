"""A noarch package that compiles."""

from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import lacking_compilers, languages_of, targets
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.edits.values import ForEachPlatform, SkipPythons
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.pythons import pythons
from feedstock_tool.versions import admits


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("noarch", "noarch-binary")


def _keeping_the_bounds(case: Case) -> Iterator[SkipPythons]:
    """The Pythons that a lone package's own range rules out. `python_min` is only the oldest in use."""
    outputs, known = case.job.outputs, pythons("3.6")
    for found in outputs[0].named("python", "run") if len(outputs) == 1 else ():
        if admitted := [python for python in known if admits(found.versions or "*", f"{python}.50")]:
            if admitted[0] != known[0] and "python_min" not in found.node.location.excerpt:
                yield SkipPythons(f"<{admitted[0]}")
            if admitted[-1] != known[-1]:
                yield SkipPythons(f">={known[known.index(admitted[-1]) + 1]}")


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    has = {name for output in case.job.outputs for name in output.toolchain}
    functions = lacking_compilers(languages_of(case), has)
    for output in targets(case, cause, "build"):
        compilers = (Require("build", function, output) for function in functions)
        steps = ForEachPlatform(output), *compilers, *_keeping_the_bounds(case)
        yield Remedy(cause, "build it for each platform, with its compilers", "", steps)
