"""Measures and frees the tool's cache."""

import fcntl
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import remove_folder
from feedstock_tool.runner.workspace import idle_workspaces
from feedstock_tool.upstream.cache import KINDS, cache_folder, cache_root, own_folder

_FAILED = "failed"


@dataclass(frozen=True)
class Holding:
    kind: str
    description: str
    size: int  # in bytes of disk


@contextmanager
def cache_in_use(alone: bool = False) -> Iterator[None]:
    """Locks the cache. Builds share the lock; a run that frees the cache takes it `alone`."""
    # NFS grants a shared lock only on a file that is open for reading.
    with (cache_folder("locks") / "cache").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            message = "nothing was freed, because a `build` or `debug` is using the cache"
            raise ToolError(
                message, help="run this again once it has ended; `clean failed` works meanwhile"
            ) from None
        yield


def holdings(kinds: Collection[str]) -> list[Holding]:
    """The disk space that each kind of cached file takes.

    Environments are hard links to packages. Such a file counts once, for the first kind that has it.
    """
    seen: set[tuple[int, int]] = set()
    return [
        Holding(name, kind.description, sum(_size(folder, seen) for folder in _folders(name)))
        for name, kind in KINDS.items()
        if name in kinds
    ]


def _folders(kind: str) -> Iterator[Path]:
    """All that freeing a kind removes. Measuring and freeing both go by this list."""
    if kind == _FAILED:
        yield from idle_workspaces()
        return
    for folder in map(own_folder, KINDS[kind].folders):
        yield from (path for path in (_trash_for(folder), folder) if path.is_dir())


def _trash_for(folder: Path) -> Path:
    return folder.with_name(f".feedstock-tool-trash-{folder.name}")


def shared_folders(kinds: Collection[str]) -> list[Path]:
    """The folders of the cache that also hold files which are not the tool's, and so stay."""
    places = {cache_root() / name: own_folder(name) for kind in kinds for name in KINDS[kind].folders}
    return [
        place
        for place, own in places.items()
        if place != own and place.is_dir() and any(entry != own for entry in place.iterdir())
    ]


def free(kinds: Collection[str]) -> list[Holding]:
    # No running build needs the folders of failed jobs.
    with nullcontext() if set(kinds) == {_FAILED} else cache_in_use(alone=True):
        found = holdings(kinds)
        for kind in kinds:
            for folder in _folders(kind):
                if kind != _FAILED and not folder.name.startswith("."):
                    # It leaves its place in one step, so that a kill leaves no half of a package in use.
                    folder = folder.rename(_trash_for(folder))
                remove_folder(folder)
    return found


def _size(folder: Path, seen: set[tuple[int, int]]) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a build may be at work during a dry run
                status = Path(parent, name).lstat()
                if (identity := (status.st_dev, status.st_ino)) not in seen:
                    seen.add(identity)
                    size += status.st_blocks * 512
    return size
