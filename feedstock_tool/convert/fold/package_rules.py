"""Applies the package rules that a conversion can satisfy by itself."""

from dataclasses import replace

from feedstock_tool.convert.package import (
    PTX_GROUP,
    Computed,
    Conditional,
    Note,
    Package,
    Requirement,
    Slot,
    Step,
)
from feedstock_tool.cuda.capabilities import card_of
from feedstock_tool.cuda.toolkits import NO_CUDA, Toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.policy import PackageRule
from feedstock_tool.settings import Matrix
from feedstock_tool.versions import admits


def narrowed(
    chosen: Matrix, defaults: Matrix, rules: list[PackageRule], toolkits: Toolkits
) -> tuple[Matrix, list[Note]]:
    """Narrows the matrix to the toolkits and capabilities that the package rules allow.

    If a rule allows none of the default toolkits, the oldest one that it allows takes their place.
    """
    matrix = chosen.over(defaults)
    notes = []
    for rule in (rule for rule in rules if rule.check == "toolkits"):
        allowed = [toolkit for toolkit in toolkits if admits(rule.value, toolkit)]
        kept = tuple(toolkit for toolkit in matrix.cuda if toolkit in allowed)
        if not kept and (chosen.cuda or not allowed):
            message = f"a package rule allows only CUDA {rule.value}: {rule.reason}"
            raise ToolError(message, rule.location, f"choose --cuda from {', '.join(allowed)}")
        if left_out := [toolkit for toolkit in matrix.cuda if toolkit not in (*kept, NO_CUDA)]:
            notes.append(Note("dropped", f"CUDA {' and '.join(left_out)}", rule.reason, rule.location))
        matrix = replace(matrix, cuda=kept or (allowed[0],))
    for rule in (rule for rule in rules if rule.check == "capabilities"):
        kept = tuple(name for name in matrix.capabilities if admits(rule.value, card_of(name)))
        if left_out := [name for name in matrix.capabilities if name not in kept]:
            if not kept:
                message = f"a package rule allows only the capabilities {rule.value}: {rule.reason}"
                raise ToolError(message, rule.location, "choose other --capabilities")
            notes.append(Note("dropped", f"capability {' and '.join(left_out)}", rule.reason, rule.location))
        matrix = replace(matrix, capabilities=kept)
    return matrix, notes


def with_rules_met(package: Package, rules: list[PackageRule], usual_name: str) -> Package:
    """Adds what the package rules ask for: exact pins, and a `cuda-version` range if it has no toolkit.

    It also excludes packages that own the same files, such as conda-forge's own under `usual_name`.
    """
    partners = {name for rule in rules if rule.check in ("exact-pin", "lockstep") for name in rule.values}
    run = [
        replace(entry, item=Requirement(entry.item.name, ("==", Computed("version"))))
        if isinstance(entry.item, Requirement) and entry.item.name in partners
        else entry
        for entry in package.contents[Slot.RUN]
    ]
    ranges = [rule.value for rule in rules if rule.check == "toolkits" and not package.matrix.cuda]
    run += (Conditional(Requirement("cuda-version", (versions,))) for versions in ranges)
    rivals = {usual_name, *(name for rule in rules if rule.check == "excludes" for name in rule.values)}
    rivals -= {package.name, *(requirement.name for requirement in package.requirements())}
    excluded = (Conditional(Requirement(name, ("<0a0",))) for name in sorted(rivals))
    constrained = (*package.contents[Slot.RUN_CONSTRAINED], *excluded)
    script = package.contents[Slot.SCRIPT]
    if any(rule.check == "compiles-as" for rule in rules):  # its kernels may not compile for a plain target
        script = tuple(e for e in script if not (isinstance(e.item, Step) and e.item.group == PTX_GROUP))
    changed = {Slot.RUN: tuple(run), Slot.RUN_CONSTRAINED: constrained, Slot.SCRIPT: script}
    return replace(package, contents={**package.contents, **changed})
