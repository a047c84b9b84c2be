"""The marks of unfinished work in a recipe's folder: open items and merge conflicts."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import OPEN_ITEM, Location
from feedstock_tool.recipe.folder import RecipeFolder

_SEARCHED = (".yaml", ".yml", ".sh", ".bat", ".py")
_OPEN_ITEM = re.compile(rf"{re.escape(OPEN_ITEM)}(.*)")
_CONFLICT = re.compile(r"<<<<<<<(?<![^\n]<{7}) .*")


def open_items(folder: RecipeFolder) -> Iterator[tuple[Location, str]]:
    """The location and first line of each comment that marks an open item."""
    return ((location, match[1].strip()) for location, match in _search(folder, _OPEN_ITEM))


def conflicts(folder: RecipeFolder) -> Iterator[Location]:
    return (location for location, _ in _search(folder, _CONFLICT))


def _search(folder: RecipeFolder, pattern: re.Pattern[str]) -> Iterator[tuple[Location, re.Match[str]]]:
    for name in folder.names:
        for match in pattern.finditer(text := (name.endswith(_SEARCHED) and folder.text(name)) or ""):
            yield Location.at_offset(folder.path / name, text, match.start(), len(match[0])), match
