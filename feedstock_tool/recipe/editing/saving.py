"""Saves several files of a feedstock so that the next run completes a save that was killed.

The new contents first go into one journal, which is removed once all files are in place.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import digest_of, is_within, write_files

JOURNAL = ".feedstock-tool-saving.json"
Contents = Mapping[str, bytes | None]  # by path from the feedstock's root; None removes the file


def save(root: Path, contents: Contents) -> None:
    """Writes or removes files of a feedstock. A link stays a link, and its target is written."""
    if not root.exists():
        write_files(root, contents)
        return
    targets = {_target(root, name, content): content for name, content in contents.items()}
    journal = {
        name: {"old": _digest(root / name), "new": None if new is None else base64.b64encode(new).decode()}
        for name, new in targets.items()
    }
    write_files(root, {JOURNAL: json.dumps(journal).encode(), **targets})
    (root / JOURNAL).unlink()


def finish_saving(root: Path) -> None:
    """Completes a killed save, unless someone has changed one of its files since."""
    if not (root / JOURNAL).is_file():
        return
    left: dict[str, bytes | None] = {}
    try:
        for name, file in json.loads((root / JOURNAL).read_bytes()).items():
            new = None if file["new"] is None else base64.b64decode(file["new"])
            if _digest(root / name) == file["old"]:
                left[_target(root, name, new)] = new
            elif _digest(root / name) != (new if new is None else hashlib.sha256(new).hexdigest()):
                raise ValueError(name)
    except (ValueError, KeyError, TypeError, AttributeError):
        left.clear()
    write_files(root, left)
    (root / JOURNAL).unlink()


def _target(root: Path, name: str, content: bytes | None) -> str:
    path = root / name
    path = path.parent.resolve() / path.name if content is None else path.resolve()
    if not is_within(path.parent, root) or ".git" in path.relative_to(root.resolve()).parts:
        raise ToolError("the file is a link that leaves the feedstock", Location(root / name), "put it here")
    return path.relative_to(root.resolve()).as_posix()


def _digest(path: Path) -> str | None:
    return digest_of(path) if path.is_file() else None
