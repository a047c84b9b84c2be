"""Saves several files of a feedstock so that the next run completes a save that was killed.

The new contents first go into one journal, which is removed once all files are in place. An edit that is only
being tried has a journal too, which holds the way back.
"""

import base64
import fcntl
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
    journal = _journal({name: (_digest(root / name), new) for name, new in targets.items()})
    write_files(root, {JOURNAL: journal, **targets})
    (root / JOURNAL).unlink()


@contextmanager
def on_trial(root: Path, contents: Contents) -> Iterator[None]:
    """Writes files, and takes them back afterwards. After a kill, the next run does that."""
    targets = {_target(root, name, content): content for name, content in contents.items()}
    back = {
        name: (
            new and hashlib.sha256(new).hexdigest(),
            path.read_bytes() if (path := root / name).is_file() else None,
        )
        for name, new in targets.items()
    }
    write_files(root, {JOURNAL: _journal(back)})
    try:
        with (root / JOURNAL).open("rb") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            write_files(root, targets)
            yield
    finally:
        finish_saving(root)


def _journal(files: Mapping[str, tuple[object, bytes | None]]) -> bytes:
    """Each file has the digest that it is expected to have, and the content that it is to get."""
    encoded = {
        name: {"old": old, "new": None if new is None else base64.b64encode(new).decode()}
        for name, (old, new) in files.items()
    }
    return json.dumps(encoded).encode()


def finish_saving(root: Path) -> None:
    """Completes a killed save, unless someone has changed one of its files since."""
    if not (root / JOURNAL).is_file():
        return
    with (root / JOURNAL).open("rb") as journal:
        try:
            fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "another run is trying an edit of this feedstock"
            raise ToolError(message, Location(root), "wait until that `build --fix` has ended") from None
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
