"""Merges a newer rendering into a feedstock that a maintainer has edited."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text
from feedstock_tool.recipe.model import Job
from feedstock_tool.render.files import RECIPE, V1_RECIPE
from feedstock_tool.render.text_merge import clash, merge
from feedstock_tool.versions import is_older, is_same, parse_version

_SOURCE = re.compile(r"^source:.*\n(?:(?:[ #-].*)?\n)*", re.MULTILINE)
_HASH = re.compile(r"^[ -]*(sha\d+|md5|git_rev|rev|tag):.*", re.MULTILINE)
_VERSIONED_HASH = re.compile(r"url: .*\{\{ version.*\n *sha256: \W?(\w+)")
# The lines that set the version and the build number, in each format.
_SETTERS = {
    RECIPE: (r"""^\{%-? *set version *= *["']([^"'\n]*)["'].*\n""", r"^\{%-? *set build *=.*\n"),
    V1_RECIPE: (r"""^ +version: *["']?([^"'\s$]+).*\n""", r"^ +build: *\d.*\n"),
}


def check_mergeable(folder: Path, base: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
    before, now = _version_in(base), _version_in(new)
    hashes = (set(_VERSIONED_HASH.findall(_recipe_in(files)[1])) for files in (base, new))
    if before != now and set.intersection(*hashes) and is_older(before, now):
        message = f"the spec gives version {now} the hash that {before} had"
        raise ToolError(message, Location(folder / _recipe_in(base)[0]), "update the hash in the spec")
    for name in (base.keys() - new.keys()) & _SETTERS.keys():
        if (folder / name).is_file() and read_text(folder / name).encode() != base[name]:
            message = "this recipe has edits, which cannot be carried into the other format"
            raise ToolError(
                message, Location(folder / name), "render into another folder with -o, and move them"
            )
    for name in (name for name in new if new[name] != base.get(name) and (folder / name).is_file()):
        text = (folder / name).read_text("utf-8", "replace")
        if found := re.search(r"^<{7} edited$", text, re.MULTILINE):
            location = Location.at_offset(folder / name, text, found.start(), len(found[0]))
            raise ToolError(
                "an earlier clash is not settled", location, "keep the right lines, then render again"
            )


def newer_version(base: Mapping[str, bytes], new: Mapping[str, bytes]) -> str | None:
    """The version that the feedstock was rendered from, if this spec is older than that."""
    before, now = _version_in(base), _version_in(new)
    return before if is_older(now, before) else None


def _recipe_in(files: Mapping[str, bytes]) -> tuple[str, str]:
    return next(
        ((name, files[name].decode(errors="replace")) for name in _SETTERS if name in files), (RECIPE, "")
    )


def _version_in(files: Mapping[str, bytes]) -> str:
    name, text = _recipe_in(files)
    return found[1] if (found := re.search(_SETTERS[name][0], text, re.MULTILINE)) else ""


def check_pairing(recipe: Path, merged: Sequence[Job], from_spec: Sequence[Job]) -> None:
    """The merge goes by the lines that we write. This holds however a maintainer has rearranged them."""
    versions = {
        source["sha256"].text: job.outputs[-1].version for job in from_spec for source in job.sources[:1]
    }
    for job in merged:
        for source in job.sources[:1]:
            sha256, version = source["sha256"].text, job.outputs[-1].version
            if sha256 and sha256 in versions and not is_same(versions[sha256], version):
                message = f"merging would give version {version} the hash of {versions[sha256]}"
                raise ToolError(
                    message, Location(recipe), "set the version where the converter put it, at the top"
                )


def merged_files(
    folder: Path, base: Mapping[str, bytes], new: Mapping[str, bytes]
) -> dict[str, bytes | None]:
    """What each file must become, for those that change. None removes one."""
    result: dict[str, bytes | None] = {}
    for name in sorted({*base, *new}):
        path = folder / name
        current = path.read_bytes() if path.exists() else None
        if new.get(name) in (base.get(name), current):
            continue
        if current in (base.get(name), None):
            result[name] = new.get(name)
        elif name in new:  # a file that the spec no longer gives stays, if it was edited
            edited = read_text(path)
            before, now = (side.get(name, b"").decode("utf-8", "surrogateescape") for side in (base, new))
            if name in _SETTERS:
                text = _merge_recipe(name, edited, before, now)
            else:
                text = merge(edited, before, now, is_yaml=name.endswith((".yaml", ".yml")))
            line_end = "\r\n" if b"\r\n" in (current or b"") else "\n"
            result[name] = text.replace("\n", line_end).encode("utf-8", "surrogateescape")
    return result


def _merge_recipe(name: str, edited: str, base: str, new: str) -> str:
    """The version, build number and sources move as one, so that no version gets another's hash."""
    version, build = (re.compile(pattern, re.MULTILINE) for pattern in _SETTERS[name])
    ours, theirs = (
        parse_version(found[1]) if (found := version.search(text)) else None for text in (edited, new)
    )
    is_caught_up = ours == theirs and _part(base, version) != _part(new, version)
    if is_caught_up and "sha256" in _part(edited, _SOURCE) and "sha256" not in _part(new, _SOURCE):
        new = _replaced(new, _SOURCE, _part(base, _SOURCE))
    if ours is None or theirs is None or ours == theirs:
        return merge(edited, base, new, is_yaml=True)
    if theirs < ours:
        for pattern in (version, build, _SOURCE):
            new = _replaced(new, pattern, _part(base, pattern))
        return merge(edited, base, new, is_yaml=True)
    own_source, old_source = _part(edited, _SOURCE), _part(base, _SOURCE)
    for pattern in (version, build):
        edited = _replaced(edited, pattern, _part(base, pattern))
    if (_hash_keys(own_source), _addresses(own_source)) == (_hash_keys(old_source), _addresses(old_source)):
        old_hashes = _HASH.finditer(old_source)  # in place of those of a bump, which the spec has passed
        restored = _HASH.sub(lambda _: next(old_hashes)[0], own_source)
        return merge(_replaced(edited, _SOURCE, restored), base, new, is_yaml=True)
    result = merge(_replaced(edited, _SOURCE, old_source), base, new, is_yaml=True)
    return _replaced(result, _SOURCE, clash(own_source, _part(result, _SOURCE)))


def _addresses(source: str) -> list[str]:
    return re.findall(r"(?:url|git): *(.*)", source)


def _hash_keys(source: str) -> list[str]:
    return [found[1] for found in _HASH.finditer(source)]


def _part(text: str, pattern: re.Pattern[str]) -> str:
    return found[0] if (found := pattern.search(text)) else ""


def _replaced(text: str, pattern: re.Pattern[str], part: str) -> str:
    return pattern.sub(lambda _: part, text, count=1)
