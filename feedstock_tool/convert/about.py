"""A spec's `meta` as the recipe's `about`."""

from pathlib import Path

from feedstock_tool.convert.package import Field, Slot, Source
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.texts import as_template
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Foreign, Lazy, as_attrs, as_text, force, position_of

_FIELDS = {"homepage": "home", "description": "summary", "longDescription": "description"}
_CONDITIONS = ("broken", "platforms", "badPlatforms")  # these decide where the recipe is skipped
_REASONS = dict.fromkeys(
    ["maintainers", "teams"], "they maintain the Nix package; name yours with --maintainer"
)


def read_about(reader: Reader) -> None:
    meta: Attrs = {}
    with reader.attempt(Slot.ABOUT, "meta"):
        meta = as_attrs(reader.take("meta") or {})

    def where(name: str) -> Location:
        return position.location if (position := position_of(meta.get(name))) else reader.where("meta")

    sources = [item for item in reader.reading.items[Slot.SOURCE] if isinstance(item, Source)]
    repository = next(
        (s.git_url.removesuffix(".git") for s in sources if s.git_url.startswith("https://")), ""
    )
    if repository:
        meta = {"homepage": Str.of(repository)} | meta
    for name, key in _FIELDS.items():
        with reader.attempt(Slot.ABOUT, f"meta.{name}", where(name)):
            value = force(meta.get(name))
            text = to_string(value[0] if isinstance(value, list) and value else value)
            if text.text.strip():
                reader.add(Slot.ABOUT, Field(key, as_template(text, reader.version)))
            elif key != "description":
                reader.note("warning", f"about.{key}", f"the spec has no `meta.{name}`", where(name))
    with reader.attempt(Slot.ABOUT, "meta.license", where("license")):
        reader.add(Slot.ABOUT, Field("license", (_license(reader, meta.get("license"), where("license")),)))
    folder = reader.main_source if isinstance(reader.main_source, Path) else None
    if folder and (found := sorted([*folder.glob("LICEN[CS]E*"), *folder.glob("COPYING*")])):
        reader.add(Slot.ABOUT, Field("license_file", (found[0].name,)))
    else:
        reader.note("warning", "about.license_file", "Nix does not record it; add it", where("license"))
    if repository:
        reader.add(Slot.ABOUT, Field("dev_url", (repository,)))
    for name in meta:
        if name not in (*_FIELDS, *_CONDITIONS, "license"):
            reader.note(
                "dropped", f"meta.{name}", _REASONS.get(name, "a recipe has no such field"), where(name)
            )


def _license(reader: Reader, lazy: Lazy, location: Location) -> str:
    value = force(lazy)
    if isinstance(value, list) and value:
        if len(value) > 1:
            reader.note("warning", "about.license", "Nix's list may mean OR; the recipe says AND", location)
        return " AND ".join(_license(reader, item, location) for item in value)
    if isinstance(value, dict) and "spdxId" in value:
        return as_text(value["spdxId"])
    if isinstance(value, Foreign):
        raise value.refusal("a licence")
    name = value.get("shortName", value.get("fullName")) if isinstance(value, dict) else value
    problem = f"`{to_string(name).text}` has no SPDX identifier" if force(name) else "the spec names none"
    raise Unknowable(problem, help="add `license`, as an SPDX expression or a LicenseRef-…")
