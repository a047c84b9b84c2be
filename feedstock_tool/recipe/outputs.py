"""Builds a job's `Output`s from mappings in meta.yaml's shape."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from feedstock_tool.recipe.functions import PIN, pin_range, with_star
from feedstock_tool.recipe.model import Job, Output, Pin, Requirement, is_static, short_python
from feedstock_tool.recipe.v1_shape import output_shape
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Node

_PINS = {
    "compatible": Pin.COMPATIBLE,
    "same": Pin.COMPATIBLE,
    "range": Pin.SUBPACKAGE,
    "exact": Pin.EXACT_SUBPACKAGE,
}
_NOT_IN_HASH = ("python", "r_base", "perl", "lua")  # the build string names these already
_SECTIONS = ("build", "host", "run", "run_constrained")


def read_output(node: Node, document: Node, pins: Mapping[str, str], toolchains: Mapping[str, str]) -> Output:
    """An output whose variant, build string and pins on its siblings are still to be filled in."""
    package, build, listed = document["package"], node["build"], node["requirements"]
    name, version = node["name"] or package["name"], node["version"] or package["version"]
    sections = {section: listed[section].items for section in _SECTIONS}
    if isinstance(listed.value, list):
        sections["host"] = sections["run"] = listed.items
    sections["test"] = node["test"]["requires"].items
    exports = build["run_exports"] or node["run_exports"]
    sections["run_exports"] = [item for kind in exports.mapping.values() or [exports] for item in kind.items]

    number = (build["number"] or node["number"] or document["build"]["number"]).text
    build_number = int(number) if re.fullmatch(r"[0-9]{1,18}", number) else 0

    def requirement(item: Node, section: str) -> Requirement:
        text = item.text
        if "${PKG_" in text:
            text = text.replace("${PKG_VERSION}", version.text).replace("${PKG_NAME}", name.text)
            text = text.replace("${PKG_BUILDNUM}", number or "0")
        if section in ("build", "host") and (value := pins.get(text.replace("-", "_"))):
            text = with_star(f"{text} {value}")
        return Requirement(text, package_name(text), item, None, toolchains.get(text, ""))

    requirements = {
        section: tuple([requirement(item, section) for item in items if item.text])
        for section, items in sections.items()
    }
    noarch = (build["noarch"] or node["noarch"]).text
    return Output(
        name.text,
        version.text,
        build_number,
        build["string"].text,
        noarch,
        requirements,
        {},
        node,
        name,
        version,
    )


def run_exports_of(output: Output) -> dict[str, list[Requirement]]:
    """An output's run exports by their kind, such as `weak`."""
    exports = output.node["build"]["run_exports"] or output.node["run_exports"]
    return {
        kind: [
            found for found in output.required("run_exports") if any(found.node is i for i in listed.items)
        ]
        for kind, listed in (exports.mapping or {"weak": exports}).items()
    }


def builds_before_outputs(job: Job) -> list[Output]:
    """The builds that make no package: a meta.yaml's top level, and a recipe.yaml's staging outputs."""
    document, native = job.document, job.native
    if job.feedstock.is_v1:
        stages = [*(node for node in native["outputs"].items if node["staging"]), native["cache"]]
        nodes = [output_shape(stage, native, stage["inherit"]) for stage in stages if stage]
    else:
        nodes = [document] if document["outputs"] else []
    return [read_output(node, document, job.values, {}) for node in nodes]


def finished(
    outputs: Sequence[Output], variants: Sequence[Mapping[str, str]], platform: str
) -> tuple[Output, ...]:
    named = [
        replace(output, variant=variant, build_string=_build_string(output, variant, platform))
        for output, variant in zip(outputs, variants, strict=True)
    ]
    return tuple(_with_pins(output, named) for output in named)


def _build_string(output: Output, variant: Mapping[str, str], platform: str) -> str:
    """An output's build string. Its hash differs wherever conda-build's would, but need not equal it."""
    hashed = {
        key: value for key, value in variant.items() if not key.startswith(_NOT_IN_HASH) or " " in value
    }
    hashed |= {r.name: r.text for r in output.required("run") if r.name.startswith("__")}
    if hashed and not output.noarch:
        hashed["target_platform"] = platform
    digest = hashlib.sha1(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:7]
    if string := output.build_string:
        return string.replace("${PKG_HASH}", digest).replace("${PKG_BUILDNUM}", str(output.build_number))
    versions = (short_python(variant[key]).replace(".", "") for key in _NOT_IN_HASH if key in variant)
    language = "py" if output.named("python", "run") else ""
    hash = f"h{digest}" if hashed else ""
    return f"{language}{''.join(versions)}{hash}_{output.build_number}".lstrip("_")


def _with_pins(output: Output, outputs: Sequence[Output]) -> Output:
    def resolved(requirement: Requirement) -> Requirement:
        if not (found := PIN.search(requirement.text)):
            return requirement
        pin = _PINS[found[1]]
        target = next((other for other in outputs if other.name == requirement.name), None)
        constraint = ""
        if target and pin is Pin.EXACT_SUBPACKAGE:
            constraint = f" {target.version} {target.build_string}"
        elif target and pin is Pin.SUBPACKAGE and is_static(target.version):
            constraint = " " + pin_range(target.version, found[2], found[3])
        return requirement._replace(text=requirement.text.replace(found[0], constraint).rstrip(), pin=pin)

    if not any("${PIN" in requirement.text for requirement in output.required()):
        return output
    return replace(
        output, requirements={s: tuple(map(resolved, found)) for s, found in output.requirements.items()}
    )
