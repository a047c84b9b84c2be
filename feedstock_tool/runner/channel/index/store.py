"""The files of a channel, as the indexer reads and writes them."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from filelock import FileLock

from feedstock_tool.diagnostics import shown
from feedstock_tool.files import copy_durably, write_files


class Entry(NamedTuple):
    size: int
    changed: float  # when its content last changed, or later
    written: float  # when its content last changed, or earlier
    etag: str = ""  # of a file in a bucket; it is the md5 of one that was sent in one request


class Overtaken(Exception):
    """Another run changed a file after this one had looked at it."""


class Store(Protocol):
    """Files are named by their paths from the channel's root."""

    def alone(self) -> AbstractContextManager[object]:
        """Keeps other runs out, where the store has locks."""

    def top_level(self) -> dict[str, Entry | None]:
        """The files in the channel's root, and its folders, which have no entry."""

    def entries(self, folder: str) -> dict[str, Entry]:
        """The files at any depth below a folder, by their paths from it."""

    def read(self, name: str) -> bytes: ...

    def as_file(self, name: str) -> AbstractContextManager[Path]:
        """A file on this machine with that content."""

    def write(self, name: str, content: bytes | None, replaced: Entry | None) -> None:
        """Writes a file in one step, or removes it. Raises `Overtaken` unless it is still `replaced`."""


class Folder:
    """A channel in a folder. A lock keeps other runs out, so none can overtake a write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = FileLock(folder / ".lock", mode=0o666)  # colleagues publish under their own accounts

    def __str__(self) -> str:
        return shown(self._folder)

    @contextmanager
    def alone(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            (self._folder / ".incoming").unlink(missing_ok=True)  # which a killed run left
            yield

    def put(self, package: Path, name: str) -> None:
        """Stores a whole package, unless its name is taken."""
        incoming, target = self._folder / ".incoming", self._folder / name
        with self.alone():
            target.parent.mkdir(exist_ok=True)
            if not target.exists():
                copy_durably(package, incoming)
                incoming.rename(target)

    def top_level(self) -> dict[str, Entry | None]:
        return {path.name: None if path.is_dir() else _entry(path) for path in self._folder.glob("[!.]*")}

    def entries(self, folder: str) -> dict[str, Entry]:
        top, found = self._folder / folder, {}
        for parent, subfolders, names in os.walk(top):
            subfolders[:] = (name for name in subfolders if not name.startswith("."))
            for path in (Path(parent, name) for name in names if not name.startswith(".")):
                if entry := _entry(path):
                    found[path.relative_to(top).as_posix()] = entry
        return found

    def read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    def as_file(self, name: str) -> AbstractContextManager[Path]:
        return nullcontext(self._folder / name)

    def write(self, name: str, content: bytes | None, replaced: Entry | None) -> None:
        path = self._folder / name
        write_files(path.parent, {path.name: content})


def _entry(path: Path) -> Entry | None:
    """None for a link that leads nowhere. A copy can keep a file's mtime, but not its ctime."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return Entry(status.st_size, max(status.st_ctime, path.lstat().st_ctime), status.st_mtime)
    return None
