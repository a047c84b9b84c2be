"""`pin_subpackage` and `pin_compatible`, where rattler-build would refuse them or read them otherwise."""

import re
from dataclasses import replace

from feedstock_tool.recipe.functions import PIN
from feedstock_tool.render.translation.differences import pins_in_cycles
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.template.code import (
    Code,
    Text,
    calculated,
    filtered,
    literal,
    text_of,
)
from feedstock_tool.render.translation.template.methods import item_of, through_method
from feedstock_tool.render.translation.template.tree import Part
from feedstock_tool.versions import package_name


def adjusted_pin(draft: Draft, part: Part, text: Text) -> Text:
    """`text` is the requirement `part` as it would be written otherwise."""
    rendered = draft.original.texts_at(part.line)
    pins = {(package_name(spec), *found.groups()) for spec in rendered if (found := PIN.search(spec))}
    if len(pins) != 1 or len(text) != 1 or not isinstance(call := text[0], Code):
        return text
    ((name, kind, low, high),) = pins
    if kind in ("same", "compatible"):
        return _compatible(draft, part, name, text)
    outputs = [o for _, built in draft.original.built for o in built.outputs]
    versions = {output.version for output in outputs if output.name == name}
    if len(versions) != 1:
        return text
    (version,) = versions
    if high.startswith("x") and high.count("x") > (length := len(re.split(r"[._]", version))):
        reason = f"conda-build takes only the {length} parts that this version has, so the bound says that"
        draft.note("warning", "max_pin", reason, part.line)
        high = ".".join("x" * length)
        text = (replace(call, text=re.sub(r'upper_bound="[x.]+"', f'upper_bound="{high}"', call.text)),)
    cyclic = (pin for _, built in draft.original.built for pin in pins_in_cycles(built.outputs))
    if kind == "range" and any(pin.node.location.line == part.line for pin in cyclic):
        is_own = {output.version for output in outputs} == versions and re.fullmatch(r"[\d.]+", version)
        return _written_out(name, draft.package_names["PKG_VERSION"], version, low, high) if is_own else text
    return text


def _compatible(draft: Draft, part: Part, name: str, text: Text) -> Text:
    """conda-build leaves the bare name where no environment has the package, and rattler-build fails."""
    owners = [
        output
        for _, built in draft.original.built
        for output in built.outputs
        if any(requirement.node.location.line == part.line for requirement in output.required())
    ]
    if owners and not any(r for output in owners for r in output.required("build", "host")):
        return (name,)
    if any(all(r.name != name for r in output.required("build", "host")) for output in owners):
        reason = f"rattler-build fails unless something installs {name} into `host`"
        draft.note("warning", "pin_compatible", reason, part.line)
    return text


def _written_out(name: str, version: Code, now: str, low: str, high: str) -> Text:
    """The range as expressions of the version, which rattler-build does not count among a cycle's pins."""

    def parts(bound: str) -> list[Code]:
        split = through_method(replace(version, kind="text"), "split", [literal(".")])
        return [item_of(split, literal(index)) for index in range(min(bound.count("x"), now.count(".") + 1))]

    def dotted(codes: list[Code]) -> list[str | Code]:
        return [piece for code in codes for piece in (".", code)][1:]

    lower: list[str | Code] = [low]
    upper: list[str | Code] = [high]
    if low.startswith("x"):
        lower = [version] if low.count("x") > now.count(".") else dotted(parts(low))
    if high.startswith("x"):
        *kept, last = parts(high)
        upper = [*dotted([*kept, calculated(filtered(last, "int"), "+", literal(1))]), ".0a0"]
    at_least = [" >=", *lower] if low else []
    below = [",<" if low else " <", *upper] if high else []
    return text_of([name, *at_least, *below])
