"""Reading users' text files, and writing files so that a crash leaves none half-written."""

import glob
import hashlib
import os
import shutil
import tomllib
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from feedstock_tool.diagnostics import Location, ToolError

MAX_FILE_BYTES = 1_000_000
DATA = Path(__file__).parent / "data"


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A UTF-8 file's text, without a BOM and with `\\n` line ends."""
    try:
        if path.stat().st_size > limit:
            raise ToolError(
                f"the file is larger than the limit of {limit:,} bytes",
                Location(path),
                "check that this is the right file",
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        text = error.object.decode(errors="replace")
        location = Location.at_offset(path, text, len(before))
        raise ToolError("the file is not UTF-8 text", location, "save it as UTF-8") from None
    except OSError as error:
        help = "check that it is a file, and that you may read it"
        raise ToolError(f"cannot read the file: {error.strerror}", Location(path), help) from None


@cache
def read_table(name: str) -> dict[str, Any]:
    """One of the tables that ship in `data/`."""
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


def shipped(name: str) -> Path:
    """A folder that is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def write_files(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    """Write files below `folder`, in order; `None` removes one.

    Everything is staged first, so a full disk changes nothing. A new folder appears in one step.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    exists = folder.exists()
    holder, prefix = (folder, ".staged-") if exists else (folder.parent, f".staged-{folder.name}@")
    for left_over in holder.glob(f"{glob.escape(prefix)}*"):  # by a run that was killed
        shutil.rmtree(left_over, ignore_errors=True)
    stage = holder / f"{prefix}{uuid.uuid4().hex}"
    try:
        for name, content in contents.items():
            if content is not None:
                (stage / name).parent.mkdir(parents=True, exist_ok=True)
                (stage / name).write_bytes(content)
        if not exists:
            stage.rename(folder)
            return
        for name, content in contents.items():
            target = folder / name
            if content is None:
                target.unlink(missing_ok=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                shutil.copymode(target, stage / name)
            (stage / name).replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """Writes one file in one step. Unlike `write_files`, it can share its folder with other writers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".new-{uuid.uuid4().hex}")
    try:
        new.write_bytes(content)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Go and Bazel leave folders that may not be written
        for parent, subfolders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in subfolders):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def is_within(path: Path, folder: Path) -> bool:
    """Whether `path` lies in `folder` once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def digest_of(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def relative_path(path: Path, folder: Path) -> str:
    """The way from a folder to a path. `..` leads up from where a linked folder really is."""
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def copy_durably(source: Path, target: Path) -> None:
    """Copies a file and waits until it is on the disk, so that renaming the copy is safe against a crash."""
    with source.open("rb") as original, target.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
