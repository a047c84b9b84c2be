"""Follows a script's steps, and writes arguments for them."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from feedstock_tool.convert.package import Edit, Item, Phase, Step


def with_folders(script: Iterable[Item]) -> Iterator[tuple[Item, str]]:
    """Each item with the folder that the script is in after it, from the top of the source."""
    folders = [""]
    for item in script:
        if isinstance(item, Step) and (move := item.move):
            if move.command == "popd":
                folders = folders[:-1] or [""]
            else:
                kept = folders if move.command == "pushd" else folders[:-1]
                folders = [*kept, joined(folders[-1], move.path)]
        yield item, folders[-1]


def last_folder(script: Iterable[Item]) -> str:
    return ["", *(folder for _, folder in with_folders(script))][-1]


def folder_at(phase: Phase, script: Iterable[Item]) -> str | None:
    return next((folder for item, folder in with_folders(script) if item is phase), None)


def literal_edits(script: Iterable[Item]) -> list[Edit]:
    """The script's edits, with paths from the top of the source."""
    steps = ((item, folder) for item, folder in with_folders(script) if isinstance(item, Step))
    return [Edit(joined(folder, e.file), e.old, e.new) for step, folder in steps for e in step.edits]


def assigned_in(script: Iterable[Item]) -> dict[str, str]:
    """The last value that the script gives each variable."""
    steps = (item for item in script if isinstance(item, Step))
    return {name: value for step in steps for name, value in step.assignments.items()}


def joined(folder: str, path: str) -> str:
    found = posixpath.normpath(posixpath.join(folder, path))
    return "" if found == "." else found


def as_arguments(words: Iterable[str], prefix: str = "") -> str:
    """Joins words into shell arguments, each after a space and in double quotes if it needs them.

    The words must be escaped for double quotes already.
    """
    whole = (prefix + word for word in words)
    return "".join(f" {word}" if re.fullmatch(r"[\w.,:=/+-]+", word) else f' "{word}"' for word in whole)
