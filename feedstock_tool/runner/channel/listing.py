"""The lists of packages that solvers read, each in a file called repodata.json."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Record = dict[str, Any]  # what repodata.json says of one package

LISTING = "repodata.json"
UNPATCHED_LISTING = "repodata_from_packages.json"  # it has the withdrawn packages too
SECTIONS = {".tar.bz2": "packages", ".conda": "packages.conda"}  # by the ending of a package's file


def stem_of(file_name: str) -> str:
    """A file name without its ending. Installers take the two formats of one stem for one package."""
    return file_name.removesuffix(".conda").removesuffix(".tar.bz2")


def records_in(listing: Mapping[str, Any]) -> dict[str, Record]:
    """The record of each package, by its file name."""
    return {
        name: record for section in SECTIONS.values() for name, record in listing.get(section, {}).items()
    }


def in_sections(records: Mapping[str, Record]) -> dict[str, dict[str, Record]]:
    return {
        section: {name: record for name, record in sorted(records.items()) if name.endswith(ending)}
        for ending, section in SECTIONS.items()
    }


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
