"""The further forms of an index. Installers prefer these to repodata.json, so none may be left behind.

Only the compressed index is always written. The others are kept current where another tool has made them.
"""

import bz2
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
import zstandard
from rattler import Version

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.channel.index.subdir import Subdir
from feedstock_tool.runner.channel.listing import (
    LISTING,
    UNPATCHED_LISTING,
    Record,
    in_sections,
    newer_records_in,
    records_in,
)

CHANNEL_DATA = "channeldata.json"
_RUN_EXPORTS = "run_exports.json"
_SHARDS = {
    "repodata_shards.msgpack.zst": LISTING,
    "repodata_shards_from_packages.msgpack.zst": UNPATCHED_LISTING,
}

Writes = Iterator[tuple[str, bytes | None]]  # by their paths in a platform's folder; None removes a file


def index_files(subdir: Subdir) -> Writes:
    """Each form of a platform's index, with the content that it must have."""
    listings = subdir.listings()
    if UNPATCHED_LISTING in subdir.entries or not subdir.patches.is_empty:
        yield from _spellings(subdir, UNPATCHED_LISTING, listings[UNPATCHED_LISTING])
    yield from _spellings(subdir, LISTING, listings[LISTING])
    if "current_repodata.json" in subdir.entries:  # an excerpt for speed, so the whole index serves as well
        yield from _spellings(subdir, "current_repodata.json", listings[LISTING])
    if content := subdir.read(_RUN_EXPORTS):
        with derived_file(f"{subdir.store}/{subdir.name}/{_RUN_EXPORTS}"):
            stored = json.loads(content)
        yield from _spellings(subdir, _RUN_EXPORTS, _run_exports(subdir, stored))
    for name, source in _SHARDS.items():
        if content := subdir.read(name):
            with derived_file(f"{subdir.store}/{subdir.name}/{name}"):
                old = msgspec.msgpack.decode(zstandard.ZstdDecompressor().decompressobj().decompress(content))
            yield from _shards(name, old, listings[source])
    if "repodata.jlap" in subdir.entries:  # a log of changes, without which installers fetch the whole index
        yield "repodata.jlap", None


@contextmanager
def derived_file(path: str) -> Iterator[None]:
    """Names a file that another tool has derived from the index, if it cannot be parsed."""
    try:
        yield
    except (ValueError, msgspec.DecodeError, zstandard.ZstdError):
        raise ToolError(f"{path} is damaged", help="remove it; installers do without it") from None


def _spellings(subdir: Subdir, name: str, document: Record) -> Writes:
    content = json.dumps(document, sort_keys=True, separators=(",", ":")).encode()
    yield name, content
    if name == LISTING or f"{name}.zst" in subdir.entries:
        yield f"{name}.zst", zstandard.compress(content)
    if f"{name}.bz2" in subdir.entries:
        yield f"{name}.bz2", bz2.compress(content)


def _run_exports(subdir: Subdir, stored: Record) -> Record:
    known = {file: entry for file, entry in records_in(stored).items() if file in subdir.packages}
    unknown = [f for f in subdir.packages if f in subdir.entries and (f not in known or f in subdir.replaced)]
    read = {file: {"run_exports": found.run_exports} for file, found in subdir.describe(unknown).items()}
    return stored | in_sections(known | read)


def _shards(name: str, old: Record, listing: Record) -> Writes:
    """The index as one small file for each package name, which is named for its hash (CEP 16)."""
    records: dict[str, dict[str, Record]] = {}
    for file, record in records_in(listing).items():
        records.setdefault(record["name"], {})[file] = _with_binary_hashes(record)
    newer = newer_records_in(listing)
    shards = {package: in_sections(own, newer=newer) for package, own in records.items()}
    for file in listing["removed"]:
        shards.setdefault(file.rsplit("-", 2)[0], in_sections({})).setdefault("removed", []).append(file)
    for ending, section in (listing.get("v3") or {}).items():
        for stem, record in section.items() if ending == "whl" else ():
            layout = shards.setdefault(record["name"], in_sections({})).setdefault("v3", {})
            layout.setdefault(ending, {})[stem] = _with_binary_hashes(record)
    base = old["info"].get("shards_base_url") or ""
    base = "./shards/" if "://" in base or base.startswith(("/", "..")) else base
    hashes = {}
    for package, shard in shards.items():
        content = zstandard.compress(msgspec.msgpack.encode(shard, order="sorted"))
        hashes[package] = hashlib.sha256(content).digest()
        folder = f"{base.removeprefix('./').rstrip('/')}/".lstrip("/")
        yield f"{folder}{hashes[package].hex()}.msgpack.zst", content
    if hashes != old["shards"]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        info = old["info"] | {"shards_base_url": base, "created_at": now}
        yield name, zstandard.compress(msgspec.msgpack.encode(old | {"info": info, "shards": hashes}))


def _with_binary_hashes(record: Record) -> Record:
    return record | {key: bytes.fromhex(record[key]) for key in ("md5", "sha256") if record.get(key)}


def channel_data(stored: Mapping[str, Record], subdirs: Sequence[Subdir]) -> Record:
    """channeldata.json with each package's newest version, its platforms and its run exports."""
    builds: dict[str, list[tuple[Version, int, str, Subdir]]] = {}
    for subdir in subdirs:
        for file, record in subdir.records().items():
            rank = Version(record["version"]), record["build_number"]
            builds.setdefault(record["name"], []).append((*rank, file, subdir))
    gone = {record["name"] for subdir in subdirs for record in subdir.packages.values()} - builds.keys()
    packages = {name: entry for name, entry in stored.get("packages", {}).items() if name not in gone}
    for name, own in builds.items():
        *_, file, subdir = max(own, key=lambda build: build[:3])
        entry, version = dict(packages.get(name, {})), subdir.packages[file]["version"]
        if entry.get("version") != version and file in subdir.entries:
            exports = subdir.describe([file])[file].run_exports
            entry["run_exports"] = entry.get("run_exports", {}) | ({version: exports} if exports else {})
        packages[name] = entry | {"version": version, "subdirs": sorted({build[3].name for build in own})}
    return {**stored, "packages": packages, "subdirs": sorted(subdir.name for subdir in subdirs)}
