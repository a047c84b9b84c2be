"""A spec's `meta` as the recipe's `about`."""

import re
from contextlib import suppress

from feedstock_tool.convert.package import Field, Slot
from feedstock_tool.convert.spec.fetchers import is_git
from feedstock_tool.convert.spec.fetchers import repository as repository_of
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import Fetched
from feedstock_tool.convert.spec.texts import as_template, following
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Attrs,
    Foreign,
    Lazy,
    as_attrs,
    as_list,
    as_text,
    force,
    location_of,
    required,
)
from feedstock_tool.project.licenses import spdx_expression

_FIELDS = {"homepage": "home", "description": "summary", "longDescription": "description"}
_CONDITIONS = ("broken", "platforms", "badPlatforms")  # these decide where the recipe is skipped
_REASONS = dict.fromkeys(
    ["maintainers", "teams"], "they maintain the Nix package, and the recipe names yours"
)


def read_about(spec: Spec) -> Result:
    reader = Reader(spec)
    meta: Attrs = {}
    with reader.attempt(Slot.ABOUT, "meta"):
        meta = as_attrs(reader.take("meta") or {})

    def where(name: str) -> Location:
        return location_of(meta.get(name), reader.where("meta"))

    repository = ""
    if isinstance(main := reader.spec.source, Fetched) and is_git(main):
        with suppress(Unknowable):  # which the source reports
            address = repository_of(main)
            repository = address.removesuffix(".git") if address.startswith("https://") else ""
    defaults = {
        "homepage": reader.spec.project.home or repository,
        "description": reader.spec.project.summary,
    }
    meta = {name: Str.of(text) for name, text in defaults.items() if text} | meta
    for name, key in _FIELDS.items():
        with reader.attempt(Slot.ABOUT, f"meta.{name}", where(name)):
            value = force(meta.get(name))
            text = to_string(value[0] if isinstance(value, list) and value else value)
            if key == "home" and text.text.strip() and not re.match(r"\w+://\S+$", text.text):
                reader.note("warning", "about.home", f"`{text.text}` is no address", where(name))
            elif text.text.strip():
                reader.add(Slot.ABOUT, Field(key, as_template(text, reader.spec.version)))
            elif key != "description":
                reader.note("warning", f"about.{key}", f"the spec has no `meta.{name}`", where(name))
    with reader.attempt(Slot.ABOUT, "meta.license", where("license")):
        try:
            license = _license(reader, meta.get("license"), where("license"))
        except Unknowable:
            if not (license := reader.spec.project.license):
                raise
            reader.note(
                "warning", "about.license", "it is the one in the project's metadata", where("license")
            )
        reader.add(Slot.ABOUT, Field("license", (license,)))
    for name in spec.project.license_files:
        reader.add(Slot.ABOUT, Field("license_file", following((name,), reader.spec.version.text)))
    if reader.spec.facts.project and not reader.spec.project.license_files:
        reader.note(
            "warning", "about.license_file", "the source holds none; put one in recipe/", where("license")
        )
    if repository:
        reader.add(Slot.ABOUT, Field("dev_url", (repository,)))
    for name in meta:
        if name not in (*_FIELDS, *_CONDITIONS, "license"):
            reader.note(
                "dropped", f"meta.{name}", _REASONS.get(name, "a recipe has no such field"), where(name)
            )
    return reader.result()


def _license(reader: Reader, lazy: Lazy, location: Location) -> str:
    value = force(lazy)
    if isinstance(value, list) and value:
        if len(value) > 1:
            reader.note("warning", "about.license", "Nix's list may mean OR; the recipe says AND", location)
        value = {"operator": Str.of("AND"), "licenses": value}
    if isinstance(value, dict) and "operator" in value:
        parts = [_license(reader, item, location) for item in as_list(required(value, "licenses"))]
        parts = [f"({part})" if len(parts) > 1 and re.search(" (AND|OR) ", part) else part for part in parts]
        joined = f" {as_text(value['operator'])} ".join(dict.fromkeys(parts))
        return re.sub(r" AND (\S+-exception\S*)", r" WITH \1", joined)
    if isinstance(value, dict) and "spdxId" in value:
        return as_text(value["spdxId"])
    if isinstance(value, Str) and (expression := spdx_expression(value.text)):
        return expression
    if isinstance(value, Foreign):
        raise value.refusal("a licence")
    name = value.get("shortName", value.get("fullName")) if isinstance(value, dict) else value
    problem = f"`{to_string(name).text}` has no SPDX identifier" if force(name) else "the spec names none"
    raise Unknowable(problem, help="add `license`, as an SPDX expression or a LicenseRef-…")
