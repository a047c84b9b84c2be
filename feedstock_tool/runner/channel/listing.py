"""The lists of packages that solvers read, each in a file called repodata.json."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def read_listing(content: bytes) -> dict[str, dict[str, Any]]:
    """The record of each package, by its file name."""
    listing = json.loads(content)
    return {**listing.get("packages", {}), **listing.get("packages.conda", {})}


def write_listing(folder: Path, platform: str, records: Iterable[Mapping[str, object]]) -> str:
    """Writes a channel that lists packages without holding their files, and returns its URL."""
    listings: dict[str, dict[str, dict[str, object]]] = {name: {} for name in ("noarch", platform)}
    for record in records:
        kind = "packages.conda" if str(record["fn"]).endswith(".conda") else "packages"
        entry = {key: value for key, value in record.items() if key not in ("url", "channel", "fn")}
        listings.setdefault(str(record["subdir"]), {}).setdefault(kind, {})[str(record["fn"])] = entry
    for subdir, listing in listings.items():
        (folder / subdir).mkdir(parents=True, exist_ok=True)
        whole = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}} | listing
        (folder / subdir / "repodata.json").write_text(json.dumps(whole), encoding="utf-8")
    return folder.as_uri()
