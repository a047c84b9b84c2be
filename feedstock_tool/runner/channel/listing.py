"""The lists of packages that solvers read, each in a file called repodata.json."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

Record = dict[str, Any]  # what repodata.json says of one package

LISTING = "repodata.json"
UNPATCHED_LISTING = "repodata_from_packages.json"  # it has the withdrawn packages too
SECTIONS = {".tar.bz2": "packages", ".conda": "packages.conda"}  # by the ending of a package's file
_NEWER = "v3"


def stem_of(file_name: str) -> str:
    """A file name without its ending. Installers take the two formats of one stem for one package."""
    return file_name.removesuffix(".conda").removesuffix(".tar.bz2")


def records_in(listing: Mapping[str, Any]) -> dict[str, Record]:
    """The record of each package, by its file name."""
    usual = {name: r for section in SECTIONS.values() for name, r in listing.get(section, {}).items()}
    return usual | newer_records_in(listing)


def newer_records_in(listing: Mapping[str, Any]) -> dict[str, Record]:
    """The records in the section `v3`, which older installers do not read."""
    newer = listing.get(_NEWER) or {}
    return {stem + ending: r for ending in SECTIONS for stem, r in newer.get(ending[1:], {}).items()}


def in_sections(
    records: Mapping[str, Record], earlier: Mapping[str, Any] | None = None, newer: Collection[str] = ()
) -> dict[str, Any]:
    """Sorts records into an index's sections. Those that are `newer`, or that need it, go into `v3`.

    What else an `earlier` index has in that section, such as wheels, stays.
    """
    sections: dict[str, Any] = {section: {} for section in SECTIONS.values()}
    if stored := (earlier or {}).get(_NEWER):
        sections[_NEWER] = {key: {} if f".{key}" in SECTIONS else value for key, value in stored.items()}
    for name, record in sorted(records.items()):
        ending = name.removeprefix(stem_of(name))
        if name in newer or _needs_newer_layout(record):
            sections.setdefault(_NEWER, {}).setdefault(ending[1:], {})[stem_of(name)] = record
        elif ending:
            sections[SECTIONS[ending]][name] = record
    return sections


def _needs_newer_layout(record: Record) -> bool:
    specs = " ".join([*(record.get("depends") or ()), *(record.get("constrains") or ())])
    has_newer_spec = re.search(r"[\[,] *(when|extras|flags) *=", specs)
    return bool(record.get("flags") or record.get("extra_depends") or has_newer_spec)


def listing_content(subdir: str, records: Iterable[Mapping[str, Any]]) -> bytes:
    """A repodata.json of records that each hold their file name, as `fn`."""
    by_name = {r["fn"]: {k: v for k, v in r.items() if k not in ("url", "channel", "fn")} for r in records}
    return json.dumps({"info": {"subdir": subdir}, **in_sections(by_name)}).encode()


def write_listing(folder: Path, platform: str, records: Iterable[Mapping[str, object]]) -> str:
    """Writes a channel that lists packages without holding their files, and returns its URL."""
    subdirs: dict[str, list[Mapping[str, object]]] = {"noarch": [], platform: []}
    for record in records:
        subdirs.setdefault(str(record["subdir"]), []).append(record)
    for subdir, own in subdirs.items():
        (folder / subdir).mkdir(parents=True, exist_ok=True)
        (folder / subdir / LISTING).write_bytes(listing_content(subdir, own))
    return folder.as_uri()
