"""Measures and frees the tool's cache."""

import fcntl
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import remove_folder
from feedstock_tool.runner.workspace import idle_workspaces
from feedstock_tool.upstream.cache import KINDS, cache_folder, cache_root, is_own

_FAILED = "failed"


@dataclass(frozen=True)
class Holding:
    kind: str
    description: str
    size: int  # in bytes of disk


@contextmanager
def cache_in_use(alone: bool = False) -> Iterator[None]:
    """Locks the cache. Builds share the lock; a run that frees the cache takes it `alone`."""
    with (cache_folder("locks") / "cache").open("a") as lock:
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
    found = [
        Holding(name, kind.description, sum(_size(folder, seen) for folder in _folders(name)))
        for name, kind in KINDS.items()
    ]
    return [holding for holding in found if holding.kind in kinds]


def _folders(kind: str) -> Iterator[Path]:
    return idle_workspaces() if kind == _FAILED else _own_folders([kind])


def _own_folders(kinds: Collection[str]) -> Iterator[Path]:
    return (cache_root() / name for kind in kinds for name in KINDS[kind].folders if is_own(name))


def foreign_folders(kinds: Collection[str]) -> list[Path]:
    """The folders that stay, since they were there before this tool used the place."""
    folders = (cache_root() / name for kind in kinds for name in KINDS[kind].folders if not is_own(name))
    return [folder for folder in folders if folder.exists()]


def free(kinds: Collection[str]) -> list[Holding]:
    if set(kinds) == {_FAILED}:  # which no running build needs
        found = holdings(kinds)
        for folder in idle_workspaces():
            remove_folder(folder)
        return found
    with cache_in_use(alone=True):
        found = holdings(kinds)
        # Each folder leaves its place in one step, so that a kill leaves no half of a package in use.
        trash = cache_root() / ".feedstock-tool-trash"
        trash.mkdir(exist_ok=True)
        for folder in _own_folders(kinds):
            if folder.is_symlink():  # the user keeps this part on another disk, and it stays there
                for entry in folder.iterdir() if folder.is_dir() else ():
                    remove_folder(entry) if entry.is_dir() else entry.unlink()
            elif folder.exists():
                remove_folder(trash / folder.name)
                folder.rename(trash / folder.name)
        remove_folder(trash)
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
