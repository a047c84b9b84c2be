"""conda packages, unpacked once and shared by every build. One that a script has changed is unpacked anew."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock
from rattler import RepoDataRecord
from rattler.package_streaming import PackageArchive, download_and_extract, download_to_path, extract

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of, write_files
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import client, complete

_AT_ONCE = 6
_PATHS = "info/paths.json"
_RUN_EXPORTS = "info/run_exports.json"


def _entry_name(record: RepoDataRecord) -> str:
    digest = record.sha256 or record.md5 or hashlib.sha256(record.url.encode()).digest()
    return f"{record.name.normalized}-{digest.hex()[:24]}"


def _entry(record: RepoDataRecord) -> Path:
    return cache_folder("store") / _entry_name(record)


def local_file(record: RepoDataRecord) -> Path | None:
    address = urlsplit(record.url)
    return Path(url2pathname(address.path)) if address.scheme == "file" else None


def unpacked(record: RepoDataRecord) -> Path:
    entry = _entry(record)
    with FileLock(f"{entry}.lock"):
        if not entry.exists() or _is_changed(entry):
            shutil.rmtree(partial := Path(f"{entry}.partial"), ignore_errors=True)
            with _getting(record):
                if path := local_file(record):
                    sha256, _ = extract(path, partial)
                else:
                    sha256, _ = complete(download_and_extract(client(), record.url, partial))
            _check_hash(record, sha256)
            shutil.rmtree(entry, ignore_errors=True)
            partial.rename(entry)
    return entry


def archive_of(record: RepoDataRecord) -> Path:
    """The package as its channel has it, for machines that cannot reach that channel."""
    archive = cache_folder("cluster") / "archives" / _entry_name(record)
    archive.parent.mkdir(exist_ok=True)
    with FileLock(f"{archive}.lock"):
        if not archive.exists():
            partial = Path(f"{archive}.partial")
            with _getting(record):
                if path := local_file(record):
                    shutil.copyfile(path, partial)
                else:
                    complete(download_to_path(client(), record.url, partial))
            _check_hash(record, bytes.fromhex(digest_of(partial)))
            partial.rename(archive)
    return archive


@contextmanager
def _getting(record: RepoDataRecord) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = without_credentials(str(error).replace(record.url, record.file_name))
        raise ToolError(
            f"cannot get {record.file_name}: {cause}", help="check the network and the disk"
        ) from None


def _check_hash(record: RepoDataRecord, sha256: bytes) -> None:
    if record.sha256 not in (None, sha256):
        raise ToolError(f"{record.file_name} does not have the hash that its channel gives", help="try again")


def _is_changed(entry: Path) -> bool:
    """Whether a file was written after unpacking. An environment's files are hard links to the store's."""
    unpacked_at, now = entry.stat().st_ctime, time.time()
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(entry) for name in names)
    return any(unpacked_at < os.lstat(path).st_mtime <= now for path in paths)


def unpack_all(records: Sequence[RepoDataRecord]) -> list[Path]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(unpacked, records))


def metadata_file(record: RepoDataRecord, name: str) -> bytes | None:
    """One file of a package's `info`, without the rest of the package. None where it cannot be had."""

    async def fetch() -> bytes | None:
        if path := local_file(record):
            return await (await PackageArchive.from_path(path)).read_file(name)
        archive = await PackageArchive.from_url(client(), record.url, max_spool_size=1 << 20)
        return await archive.read_file(name)

    try:
        return complete(fetch()) or b""
    except (OSError, RuntimeError):
        return None


def listed_files(record: RepoDataRecord) -> list[str]:
    """The paths that a package installs. Only their list is fetched; if that fails, there are none."""
    stored = _entry(record) / _PATHS
    content = stored.read_bytes() if stored.exists() else metadata_file(record, _PATHS)
    return [entry["_path"] for entry in json.loads(content)["paths"]] if content else []


def run_exports(records: Sequence[RepoDataRecord]) -> list[dict[str, list[str]]]:
    """A package's run exports, for which only one file is fetched. If that fails, it has none."""

    def read(record: RepoDataRecord) -> dict[str, list[str]]:
        entry = _entry(record)
        path = (
            entry / _RUN_EXPORTS if entry.exists() else cache_folder("run-exports") / entry.name / "exports"
        )
        if not entry.exists() and not path.exists():
            if (content := metadata_file(record, _RUN_EXPORTS)) is None:
                return {}
            write_files(path.parent, {path.name: content or b"{}"})
        return _by_kind(path.read_bytes() if path.exists() else None)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(read, records))


def run_exports_in(package: Path) -> dict[str, list[str]]:
    async def read() -> bytes | None:
        return await (await PackageArchive.from_path(package)).read_file(_RUN_EXPORTS)

    return _by_kind(complete(read()))


def _by_kind(content: bytes | None) -> dict[str, list[str]]:
    found = json.loads(content or b"{}")
    return found if isinstance(found, dict) else {"weak": found}


def link_from_store(records: Sequence[RepoDataRecord], cache: Path) -> dict[Path, RepoDataRecord]:
    """Fills a package cache with views of the store's entries. Returns the new ones."""
    linked = {}
    for record, entry in zip(records, unpack_all(records), strict=True):
        target = cache / record.file_name.removesuffix(".conda").removesuffix(".tar.bz2")
        if not target.exists():
            shutil.rmtree(partial := Path(f"{target}.partial"), ignore_errors=True)
            _link_entry(entry, partial)
            partial.rename(target)
            linked[target] = record
    return linked


def link_for_rattler(records: Sequence[RepoDataRecord], cache: Path) -> None:
    """Fills a package cache of rattler from the store. It unpacks local packages by itself."""
    for view in cache.glob("*/"):
        if any(child.is_symlink() and not child.exists() for child in view.iterdir()):
            shutil.rmtree(view)  # the store has been emptied since
    for view, record in link_from_store([r for r in records if not local_file(r)], cache).items():
        # rattler fetches a package again unless this file holds a revision of 8 bytes, and its hash.
        Path(f"{view}.lock").write_bytes((1).to_bytes(8) + (record.sha256 or b""))


def _link_entry(entry: Path, target: Path, own: str = "info") -> None:
    """A view of an entry, made of links, whose folder `own` can take further files."""
    target.mkdir(parents=True)
    for child in entry.iterdir():
        if child.name == own:
            _link_entry(child, target / own, "")
        elif child.is_dir() and not child.is_symlink():
            (target / child.name).symlink_to(child)
        else:
            os.link(child, target / child.name, follow_symlinks=False)
