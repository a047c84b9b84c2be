"""Narrows a matrix to what the package rules allow."""

from dataclasses import replace

from feedstock_tool.convert.package import Conditional, Note, Package, Requirement, Slot
from feedstock_tool.cuda.toolkits import NO_CUDA, toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.policy import PackageRule
from feedstock_tool.settings import Matrix
from feedstock_tool.versions import admits


def narrowed(chosen: Matrix, defaults: Matrix, rules: list[PackageRule]) -> tuple[Matrix, list[Note]]:
    """Where a rule admits none of the default toolkits, the oldest one that it admits takes their place."""
    matrix = chosen.over(defaults)
    notes = []
    for rule in (rule for rule in rules if rule.check == "toolkits"):
        allowed = [toolkit for toolkit in toolkits() if admits(rule.value, toolkit)]
        kept = tuple(toolkit for toolkit in matrix.cuda if toolkit in allowed)
        if not kept and (chosen.cuda or not allowed):
            message = f"a package rule allows only CUDA {rule.value}: {rule.reason}"
            raise ToolError(message, rule.location, f"choose --cuda from {', '.join(allowed)}")
        if left_out := [toolkit for toolkit in matrix.cuda if toolkit not in (*kept, NO_CUDA)]:
            notes.append(Note("dropped", f"CUDA {' and '.join(left_out)}", rule.reason, rule.location))
        matrix = replace(matrix, cuda=kept or (allowed[0],))
    return matrix, notes


def with_toolkit_range(package: Package, rules: list[PackageRule]) -> Package:
    """A package that is built without a toolkit has nothing else to say which ones it runs with."""
    ranges = [rule.value for rule in rules if rule.check == "toolkits" and not package.matrix.cuda]
    extra = tuple(Conditional(Requirement("cuda-version", (versions,))) for versions in ranges)
    return replace(package, contents={**package.contents, Slot.RUN: package.contents[Slot.RUN] + extra})
