"""Merges a newer rendering into a feedstock that a maintainer has edited."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.files import read_text
from feedstock_tool.render.files import RECIPE
from feedstock_tool.versions import parse_version

_VERSION = re.compile(r"""^\{%-? *set version *= *["']([^"'\n]*)["'].*\n""", re.MULTILINE)
_BUILD = re.compile(r"^\{%-? *set build *=.*\n", re.MULTILINE)
_SOURCE = re.compile(r"^source:.*\n(?:(?:[ #-].*)?\n)*", re.MULTILINE)
_HASH = re.compile(r"^[ -]*(sha\d+|md5|git_rev):.*", re.MULTILINE)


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
            texts = (
                read_text(path),
                *(side.get(name, b"").decode("utf-8", "surrogateescape") for side in (base, new)),
            )
            text = _merge_recipe(*texts) if name == RECIPE else _merge(*texts)
            line_end = "\r\n" if b"\r\n" in (current or b"") else "\n"
            result[name] = text.replace("\n", line_end).encode("utf-8", "surrogateescape")
    return result


def _merge(edited: str, base: str, new: str) -> str:
    import git  # slow to import, and needed only where both sides changed a file

    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (("edited", edited), ("base", base), ("spec", new)):
            Path(scratch, name).write_text(text.removesuffix("\n") + "\n", "utf-8", "surrogateescape")
        git.Git(scratch).merge_file("edited", "base", "spec", with_exceptions=False)
        return Path(scratch, "edited").read_text("utf-8", "surrogateescape")


def _merge_recipe(edited: str, base: str, new: str) -> str:
    """The version, build number and sources move as one, so that no version gets another's hash."""
    ours, theirs = (
        parse_version(found[1]) if (found := _VERSION.search(text)) else None for text in (edited, new)
    )
    if ours is None or theirs is None or ours == theirs:
        return _merge(edited, base, new)
    if theirs < ours:
        for pattern in (_VERSION, _BUILD, _SOURCE):
            new = _replaced(new, pattern, _part(base, pattern))
        return _merge(edited, base, new)
    own_source = _part(edited, _SOURCE)
    has_own_hashes = _hashes(own_source) != _hashes(_part(base, _SOURCE))
    for pattern in (_VERSION, _BUILD, *([_SOURCE] if has_own_hashes else [])):
        edited = _replaced(edited, pattern, _part(base, pattern))
    result = _merge(edited, base, new)
    if has_own_hashes and _HASH.sub("", own_source) != _HASH.sub("", _part(base, _SOURCE)):
        clash = f"<<<<<<< edited\n{own_source}=======\n{_part(result, _SOURCE)}>>>>>>> spec\n"
        return _replaced(result, _SOURCE, clash)
    return result


def _hashes(source: str) -> list[str]:
    return [found[0].strip(" -") for found in _HASH.finditer(source)]


def _part(text: str, pattern: re.Pattern[str]) -> str:
    return found[0] if (found := pattern.search(text)) else ""


def _replaced(text: str, pattern: re.Pattern[str], part: str) -> str:
    return pattern.sub(lambda _: part, text, count=1)
