"""Saves several files of a feedstock so that the next run completes a save that was killed.

The new contents first go into one journal, which is removed once all files are in place. An edit that is only
being tried has a journal too, which holds the way back.
"""

import base64
import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import SequenceMatcher
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import digest_of, is_within, write_files

JOURNAL = ".feedstock-tool-saving.json"
Contents = Mapping[str, bytes | None]  # by path from the feedstock's root; None removes the file


_held: set[Path] = set()  # the feedstocks that this process is editing


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """Keeps other runs from changing a feedstock, so that none takes a trial's text for the user's."""
    if (key := root.resolve()) in _held:
        yield
        return
    folder = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "another run is editing this feedstock"
            raise ToolError(message, Location(root), "wait until it has ended") from None
        except OSError:
            pass  # NFS locks no folders
        _held.add(key)
        yield
    finally:
        _held.discard(key)
        os.close(folder)


def save(root: Path, contents: Contents) -> None:
    """Writes or removes files of a feedstock. A link stays a link, and its target is written."""
    if not root.exists():
        write_files(root, contents)
        return
    with editing(root):
        targets = {_target(root, name, content): content for name, content in contents.items()}
        journal = _journal({name: (_digest(root / name), new) for name, new in targets.items()})
        write_files(root, {JOURNAL: journal, **targets})
        (root / JOURNAL).unlink()


@contextmanager
def on_trial(root: Path, contents: Contents) -> Iterator[None]:
    """Writes files, and takes them back afterwards. After a kill, the next run does that."""
    with editing(root):
        targets = {_target(root, name, content): content for name, content in contents.items()}
        back = {
            name: (
                new and hashlib.sha256(new).hexdigest(),
                path.read_bytes() if (path := root / name).is_file() else None,
            )
            for name, new in targets.items()
        }
        write_files(root, {JOURNAL: _journal(back, targets)})
        try:
            write_files(root, targets)
            yield
        finally:
            finish_saving(root)


def _journal(files: Mapping[str, tuple[object, bytes | None]], tried: Contents | None = None) -> bytes:
    """Each file has the digest that it is expected to have, and the content that it is to get."""
    encoded = {name: {"old": old, "new": _encoded(new)} for name, (old, new) in files.items()}
    for name, content in (tried or {}).items():
        encoded[name]["tried"] = _encoded(content)
    return json.dumps(encoded).encode()


def _encoded(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()


def finish_saving(root: Path) -> None:
    """Completes a killed save, unless someone has changed one of its files since, and ends a trial."""
    if (root / JOURNAL).is_file():
        with editing(root):
            _follow_journal(root)


def _follow_journal(root: Path) -> None:
    left: dict[str, bytes | None] = {}
    try:
        for name, file in json.loads((root / JOURNAL).read_bytes()).items():
            new = None if file["new"] is None else base64.b64decode(file["new"])
            if _digest(root / name) == file["old"]:
                left[_target(root, name, new)] = new
            elif _digest(root / name) == (new if new is None else hashlib.sha256(new).hexdigest()):
                continue
            elif "tried" not in file:
                raise ValueError(name)
            elif (root / name).is_file():
                tried = base64.b64decode(file["tried"] or "")
                left[_target(root, name, tried)] = _without_trial(
                    (root / name).read_bytes(), new or b"", tried
                )
    except (ValueError, KeyError, TypeError, AttributeError):
        left.clear()
    write_files(root, left)
    (root / JOURNAL).unlink()


def _without_trial(content: bytes, before: bytes, tried: bytes) -> bytes:
    """Takes a trial's lines out of a file that someone has changed meanwhile. What they rewrote is theirs."""
    now, old, new = (text.splitlines(keepends=True) for text in (content, before, tried))
    blocks = SequenceMatcher(None, new, now, autojunk=False).get_matching_blocks()
    places = {block.a + step: block.b + step for block in blocks for step in range(block.size)}
    for kind, start, end, first, last in reversed(
        SequenceMatcher(None, new, old, autojunk=False).get_opcodes()
    ):
        if kind != "equal" and all(line in places for line in range(start, end)):
            place = max((places[line] + 1 for line in places if line < start), default=0)
            for line in reversed(range(start, end)):
                del now[place := places[line]]
            if now[place : place + last - first] != old[first:last]:  # an editor may have put them back
                now[place:place] = old[first:last]
    return b"".join(now)


def _target(root: Path, name: str, content: bytes | None) -> str:
    path = root / name
    path = path.parent.resolve() / path.name if content is None else path.resolve()
    if not is_within(path.parent, root) or ".git" in path.relative_to(root.resolve()).parts:
        raise ToolError("the file is a link that leaves the feedstock", Location(root / name), "put it here")
    return path.relative_to(root.resolve()).as_posix()


def _digest(path: Path) -> str | None:
    return digest_of(path) if path.is_file() else None
