"""An error that a tool's version or a compiler's strictness causes. data/remedies.toml lists them."""

from collections.abc import Iterator

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import require, script_step, targets
from feedstock_tool.mend.edits.step import Step
from feedstock_tool.mend.edits.values import SetVariant
from feedstock_tool.mend.remedy import Remedy


def causes(case: Case) -> Iterator[Cause]:
    for kind, entry in read_table("remedies")["errors"].items():
        yield from case.in_log(kind, *entry["signs"])


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    entry = read_table("remedies")["errors"][cause.kind]
    reason = entry["reason"].format(it=cause.subject)
    if version := entry.get("compiler-version", "").format(it=cause.subject):
        keys = [key for key in ("c_compiler_version", "cxx_compiler_version") if key in case.job.variant]
        yield Remedy(cause, f"use gcc {version}", reason, tuple(SetVariant(key, version) for key in keys))
        return
    for output in targets(case, cause, "host"):
        for section in (section for section in ("build", "host") if section in entry):
            spec = entry[section].format(it=cause.subject)
            yield Remedy(
                cause, f"require {spec} in `{section}`", reason, (require(case, section, spec, output),)
            )
        if variables := {
            name: value.format(it=cause.subject) for name, value in entry.get("set", {}).items()
        }:
            steps: tuple[Step, ...] = (
                script_step(case, tuple(map(exporting, variables, variables.values())), output),
            )
            yield Remedy(cause, f"set {' and '.join(variables)}", reason, steps)


def exporting(name: str, value: str) -> str:
    """A command that sets a variable. Flags are added to those that it has."""
    return f'export {name}="${{{name}:-}} {value}"' if value.startswith("-") else f"export {name}={value}"
