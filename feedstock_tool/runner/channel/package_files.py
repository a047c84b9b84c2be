"""Finds the package files of a folder, checks them, and reads what an index says of them."""

import bz2
import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from rattler import IndexJson, Subdir
from rattler.exceptions import ExtractError
from rattler.package_streaming import PackageArchive

from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.files import digest_of
from feedstock_tool.runner.channel.listing import SECTIONS, Record

SUBDIRS = frozenset(map(str, Subdir.all()))
_INDEX, _RUN_EXPORTS = "info/index.json", "info/run_exports.json"
# What a package says of the machine that built it. conda-index leaves these out of a record.
_UNLISTED = {
    *("arch", "platform", "machine", "operatingsystem", "target-triplet"),
    *("binstar", "has_prefix", "mtime", "requires_features", "ucs"),
}


class Described(NamedTuple):
    record: Record
    run_exports: dict[str, Any]


def packages_in(folder: Path) -> list[Path]:
    found = (path for ending in SECTIONS for path in folder.glob(f"*/[!.]*{ending}"))
    return sorted(path for path in found if path.parent.name in SUBDIRS)


def check_whole(package: Path, name: str = "") -> IndexJson:
    """Raises if a package is damaged. All of it is read, as its metadata may have survived."""
    try:
        if package.suffix == ".conda":
            with zipfile.ZipFile(package) as archive:
                if archive.testzip():
                    raise zipfile.BadZipFile
        else:
            with bz2.open(package) as stream:
                stream.seek(0, os.SEEK_END)
    except (OSError, EOFError, zipfile.BadZipFile):
        raise _damaged(name or shown(package)) from None
    return index_of(package, name)


def index_of(package: Path, name: str = "") -> IndexJson:
    try:
        return IndexJson.from_package_archive(package)
    except (OSError, ExtractError):
        raise _damaged(name or shown(package)) from None


def _damaged(name: str) -> ToolError:
    return ToolError(f"{name} is no whole package", help="remove it from the channel")


async def described(package: Path, name: str) -> Described:
    """A package's record as conda-index writes it, and its run exports. An error calls the file `name`."""
    check_whole(package, name)
    files = await (await PackageArchive.from_path(package)).read_files([_INDEX, _RUN_EXPORTS])
    index, exports = (json.loads(files[member] or b"{}") for member in (_INDEX, _RUN_EXPORTS))
    record = {key: value for key, value in index.items() if key not in _UNLISTED}
    record |= {"md5": digest_of(package, "md5"), "sha256": digest_of(package), "size": package.stat().st_size}
    return Described(record, exports if isinstance(exports, dict) else {"weak": exports})
