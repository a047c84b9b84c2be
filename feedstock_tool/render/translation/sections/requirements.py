"""`requirements`, and the run exports, which recipe.yaml keeps there too."""

import re
from functools import partial

from feedstock_tool.recipe.functions import PIN
from feedstock_tool.render.translation.differences import NEEDS_PIP, PINNED_BY_THEMSELVES, RUN_EXPORT_KINDS
from feedstock_tool.render.translation.document import Value, mapping, scalar, sequence
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.sections.package import Package
from feedstock_tool.render.translation.sections.pins import adjusted_pin
from feedstock_tool.render.translation.template.code import HOLE, Text, called, literal, reshaped, shape
from feedstock_tool.render.translation.template.conditions import (
    Guard,
    beyond,
    excludes,
    negated,
)
from feedstock_tool.render.translation.template.tree import Field, Part, when_any
from feedstock_tool.versions import is_strict, package_name

_VERSION = rf"[\w{HOLE}][\w.+!{HOLE}-]*"
_SPEC = re.compile(rf"([\w.:/{HOLE}-]+)\s*((?:[^\s,|<>=!~]|[,|<>=!~]\s*)+)(?:\s+(\S+))?")


def requirements(draft: Draft, package: Package, script: str) -> Value:
    """`script` is the code that will run in these environments."""
    listed, build = package.requirements, package.build
    draft.refuse_others(listed, ("build", "host", "run", "run_constrained"), "requirements")
    _note_unpinned_python(draft, package)
    as_spec, as_name = partial(match_spec, draft), partial(_name_alone, draft)
    ignored = {
        "by_name": draft.listed(build["ignore_run_exports"], as_name),
        "from_package": draft.listed(build["ignore_run_exports_from"], as_name),
    }
    with_python = "host" if "host" in listed.keys else "build"
    environments = {
        section: sequence(
            draft.items(listed[section], as_spec)
            + (pip_beside(listed[section]) if section == with_python and NEEDS_PIP.search(script) else []),
            listed[section].line,
        )
        for section in ("build", "host")
    }
    entries = {
        **environments,
        "run": draft.listed(_without_itself(draft, package), partial(_at_run_time, draft, listed)),
        "run_constraints": draft.listed(listed["run_constrained"], partial(as_spec, is_exact=True)),
        "run_exports": _run_exports(draft, build["run_exports"]),
        "ignore_run_exports": mapping(ignored),
    }
    return mapping(entries, listed.line)


def _without_itself(draft: Draft, package: Package) -> Field:
    """`run`, from which conda-build removes the package's own name."""
    run, own = package.requirements["run"], draft.original.texts_at(package.name.line)
    kept = []
    for item in run.items:
        names = set(map(package_name, draft.original.texts_at(item.line)))
        if names and names == own and len(own) == 1:
            draft.note("dropped", min(own), "conda-build lets no package require itself", item.line)
        else:
            kept.append(item)
    return Field((Part(run.line, items=tuple(kept)),))


def _note_unpinned_python(draft: Draft, package: Package) -> None:
    """A bare `python` that makes no variants is still one of the pinning's to conda-build."""
    listed = package.requirements
    is_varied = named(listed["host"], "python") and not package.build["noarch"]
    bare = [part for key in ("build", "host") for part in listed[key].scalars if part.text == ("python",)]
    if bare and not is_varied:
        reason = "conda-build takes one of the pinning's here, and rattler-build may take the newest"
        draft.note("warning", "python", reason, bare[0].line)


def named(field: Field, name: str) -> list[Part]:
    return [part for part in field.scalars if package_name(shape(part.text)) == name]


def pip_beside(field: Field) -> list[tuple[Guard, Value]]:
    """pip, for the variants in which a list has Python and lacks it."""
    has_python, has_pip = (when_any(named(field, name)) for name in ("python", "pip"))
    guard = (has_python, negated(has_pip))
    return [] if excludes(guard, ()) else [(beyond(guard, ()), scalar("pip"))]


def match_spec(draft: Draft, part: Part, is_exact: bool = False) -> Text:
    """A requirement in the strict spelling that rattler-build asks for.

    conda-build reads `name 1.2` as `1.2.*`, except among the constraints, where it `is_exact`.
    """
    text, rendered = draft.early(part.text, part.line), draft.original.texts_at(part.line)
    if any(PIN.search(spec) for spec in rendered):
        text = adjusted_pin(draft, part, text)
    found = _SPEC.fullmatch(shape(text))
    if not found or (rendered and all(is_strict(spec) or "${PIN" in spec for spec in rendered)):
        return text
    if not re.search("[ <>=!~]", found[0]):
        return text
    name, versions, build = found[1], found[2].replace(" ", ""), found[3] or ""
    if versions == "x.x":
        message = "recipe.yaml has no equal of the version `x.x`"
        draft.open_item(message, "write the bare name in host, and `pin_compatible` in run", part.line)
    if both := re.fullmatch(r"(?:=(?!=))?(.*[^<>=!~,|])=([^=,|]+)", versions):
        versions, build = both.groups()
    if (
        versions == HOLE
        and rendered
        and all("*" in spec.replace("=", " ").split()[1] for spec in rendered if " " in spec)
    ):
        return reshaped(text, f"{name} {versions} {build}".rstrip())
    if re.fullmatch(_VERSION, versions) and not build and not is_exact:
        versions += ".*"
    terms = (term if term in ",|" else _strict(term) for term in re.split("([,|])", versions))
    return reshaped(text, f"{name} {''.join(terms)} {build}".rstrip())


def _strict(term: str) -> str:
    if re.fullmatch(_VERSION, term):
        return f"=={term}"
    if re.match("[<>~]", term):
        return re.sub(r"\.?\*$", "", term)
    return term.lstrip("=") if term.endswith("*") else term


def _name_alone(draft: Draft, part: Part) -> Text:
    text = draft.early(part.text, part.line)
    return reshaped(text, re.split("[ <>=!~]", shape(text))[0])


def _at_run_time(draft: Draft, listed: Field, part: Part) -> Text:
    """rattler-build ignores the variant files' `pin_run_as_build`, so the recipe says it itself."""
    name = package_name(shape(part.text))
    pin = next((p for view, _ in draft.original.built if (p := view.variants.run_pins.get(name))), None)
    if not pin or name in PINNED_BY_THEMSELVES or not named(listed["host"] | listed["build"], name):
        return match_spec(draft, part)
    bounds = {"lower_bound": pin.get("min_pin"), "upper_bound": pin.get("max_pin")}
    return (called("pin_compatible", literal(name), options={k: literal(v) for k, v in bounds.items() if v}),)


def _run_exports(draft: Draft, field: Field) -> Value:
    if not field.keys:
        return draft.listed(field, partial(match_spec, draft))
    draft.refuse_others(field, RUN_EXPORT_KINDS, "run_exports")
    kinds = {
        new: draft.listed(field[old], partial(match_spec, draft, is_exact=old.endswith("constrains")))
        for old, new in RUN_EXPORT_KINDS.items()
    }
    return mapping(kinds, field.line)
