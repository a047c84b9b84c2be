"""Merges a newer rendering into a feedstock that a maintainer has edited.

The three sides are the files as they are, the *base* that the last render wrote, and the new rendering.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError, shown
from feedstock_tool.files import is_within, read_text
from feedstock_tool.platforms import DEFAULT_PLATFORM, Target
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText, recipe_text
from feedstock_tool.recipe.editing.text import Text
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE, UnevenZip, VariantFile
from feedstock_tool.render.files import RECIPE, V1_RECIPE
from feedstock_tool.render.recipe_merge import in_source, merged_recipe, version_of
from feedstock_tool.render.text_merge import clash, merge
from feedstock_tool.versions import is_older, is_same

Files = Mapping[str, bytes]  # by their paths from the feedstock's root
_RECIPES = (RECIPE, V1_RECIPE)
_VARIANT_FILES = (VARIANT_FILE, V1_VARIANT_FILE)


@dataclass
class Merged:
    changes: dict[str, bytes | None] = field(default_factory=dict)  # None removes a file
    # The files whose changes in the spec were not applied, each with what the maintainer did to it.
    passed_over: dict[str, str] = field(default_factory=dict)
    is_three_way: bool = False  # both sides have changed some file


def is_alike(one: bytes | None, other: bytes | None) -> bool:
    """Whether two contents differ at most in their line ends, which git may change in a clone."""
    return (one and one.replace(b"\r\n", b"\n")) == (other and other.replace(b"\r\n", b"\n"))


def recipe_in(files: Files) -> RecipeText:
    name = next((name for name in _RECIPES if name in files), RECIPE)
    return recipe_text(name, Text.of(files.get(name, b"")).plain.encode("utf-8", "surrogateescape"))


def name_in(files: Files) -> str:
    """The package's name in the converter's own output."""
    text = recipe_in(files)
    return next((text[entry.value] for entry in text.with_key("name") if entry.path[0] == "package"), "")


def newer_version(base: Files, new: Files) -> str | None:
    """The version that the feedstock was rendered from, if this spec is older than that."""
    before = version_of(recipe_in(base)) if base else ""
    return before if before and is_older(version_of(recipe_in(new)), before) else None


def check_mergeable(folder: Path, base: Files, new: Files, repository: Path) -> None:
    for path in (folder / name for name in (*base, *new)):
        if not is_within(path, folder) and not is_within(path, repository):
            raise ToolError(
                "the file is a link that leaves the repository", Location(path), "put the file itself here"
            )
    if not base:
        return
    before, now = recipe_in(base), recipe_in(new)
    if is_older(version_of(before), version_of(now)) and _versioned_hashes(before) & _versioned_hashes(now):
        message = f"the spec gives version {version_of(now)} the hash that {version_of(before)} had"
        recipe = folder / next(name for name in _RECIPES if name in base)
        raise ToolError(message, Location(recipe), "update the hash in the spec")
    for name in (base.keys() - new.keys()).intersection(_RECIPES):
        if (folder / name).is_file() and not is_alike(read_text(folder / name).encode(), base[name]):
            message = "this recipe has edits, which cannot be carried into the other format"
            help = "render into another folder with -o, and move them"
            if name.endswith("meta.yaml"):
                help = f"translate it first, with `render {shown(folder)} --recipe-format v1`"
            raise ToolError(message, Location(folder / name), help)
    for name in (name for name in base.keys() - new.keys() if name.endswith(_VARIANT_FILES)):
        if (folder / name).is_file() and not is_alike((folder / name).read_bytes(), base[name]):
            message = "this variant file has edits, and would keep its old matrix, which is no longer written"
            help = "move the file away and render again; then put back only your own keys"
            raise ToolError(message, Location(folder / name), help)
    for name in (
        name for name in new if not is_alike(new[name], base.get(name)) and (folder / name).is_file()
    ):
        text = (folder / name).read_text("utf-8", "replace")
        if found := re.search(r"^<{7} edited$", text, re.MULTILINE):
            location = Location.at_offset(folder / name, text, found.start(), len(found[0]))
            raise ToolError(
                "an earlier clash is not settled", location, "keep the right lines, then render again"
            )


def _versioned_hashes(text: RecipeText) -> set[str]:
    """The hashes of the downloads whose address holds the version."""
    lines = {url.line + 1 for url in in_source(text, "url") if "{{ version" in text[url.value]}
    return {text[entry.value] for entry in in_source(text, "sha256") if entry.line in lines}


def check_pairing(recipe: Path, merged: Sequence[Job], from_spec: Sequence[Job]) -> None:
    """The merge goes by the lines that we write. This holds however a maintainer has rearranged them."""

    def version_in(job: Job) -> str:
        return job.document["package"]["version"].text or job.outputs[-1].version

    versions = {source["sha256"].text: version_in(job) for job in from_spec for source in job.sources[:1]}
    for job in merged:
        for source in job.sources[:1]:
            sha256, version = source["sha256"].text, version_in(job)
            if sha256 and sha256 in versions and not is_same(versions[sha256], version):
                message = f"merging would give version {version} the hash of {versions[sha256]}"
                raise ToolError(
                    message, Location(recipe), "set the version where the converter put it, at the top"
                )


def merged_files(folder: Path, base: Files, new: Files, may_go_back: bool) -> Merged:
    """A file that the maintainer removed stays so, unless it is the recipe, and a link stays a link."""
    result = Merged()
    for name in sorted({*base, *new}):
        path, before, now = folder / name, base.get(name), new.get(name)
        current = path.read_bytes() if path.is_file() else None
        if current is None and name in _RECIPES and now:
            result.changes[name] = now
        elif is_alike(now, before) or is_alike(now, current):
            continue
        elif not is_within(path, folder):
            result.passed_over[name] = f"it is a link to {shown(path.resolve())}"
        elif current is None and before is not None:
            result.passed_over[name] = "you have removed it"
        elif current is None or (is_alike(current, before) and now is None):
            result.changes[name] = now
        elif now is not None:  # a file that the spec no longer gives stays, if it was edited
            result.is_three_way |= not is_alike(current, before)
            result.changes[name] = _merged(folder, name, current, before or b"", now, may_go_back)
    return result


def _merged(folder: Path, name: str, current: bytes, before: bytes, now: bytes, may_go_back: bool) -> bytes:
    if is_alike(current, before):
        return (
            now
            if name.endswith((".patch", ".diff"))
            else Text.of(current).saved_alike(Text.of(now).plain).content
        )
    edited = read_text(folder / name)
    if name in _RECIPES:
        own, base, new = (recipe_in({name: content}) for content in (current, before, now))
        text = merged_recipe(Feedstock(folder / name), own, base, new, may_go_back)
    else:
        text = merge(
            edited, Text.of(before).plain, Text.of(now).plain, is_yaml=name.endswith((".yaml", ".yml"))
        )
    if name.endswith(VARIANT_FILE) and "<<<<<<<" not in text and _is_uneven(folder / name, text):
        text = clash(edited, Text.of(now).plain)  # git took two equal values of different rows for one
    return Text.of(current).saved_alike(text).content


def _is_uneven(path: Path, text: str) -> bool:
    try:
        VariantFile(path, text).on(Target(DEFAULT_PLATFORM, DEFAULT_PLATFORM), {})
    except UnevenZip:
        return True
    return False
