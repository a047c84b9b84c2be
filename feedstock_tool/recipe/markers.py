"""The marks of unfinished work in a recipe's folder: open items and merge conflicts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from feedstock_tool.diagnostics import OPEN_ITEM, Location
from feedstock_tool.files import MAX_FILE_BYTES
from feedstock_tool.recipe.discovery import Feedstock

_SEARCHED = (".yaml", ".yml", ".sh", ".bat", ".py")
_OPEN_ITEM = re.compile(rf"{re.escape(OPEN_ITEM)}(.*)")
_CONFLICT = re.compile(r"^<{7} .*", re.MULTILINE)


def open_items(feedstock: Feedstock) -> Iterator[tuple[Location, str]]:
    """Each comment's place and first line."""
    return ((location, match[1].strip()) for location, match in _search(feedstock, _OPEN_ITEM))


def conflicts(feedstock: Feedstock) -> Iterator[Location]:
    return (location for location, _ in _search(feedstock, _CONFLICT))


def _search(feedstock: Feedstock, pattern: re.Pattern[str]) -> Iterator[tuple[Location, re.Match[str]]]:
    for folder, subfolders, names in os.walk(feedstock.recipe_folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if name.endswith(_SEARCHED)):
            if not path.is_symlink() and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                for match in pattern.finditer(text):
                    yield Location.at_offset(path, text, match.start(), len(match[0])), match
