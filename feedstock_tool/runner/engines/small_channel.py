"""The small channel that speeds conda-build up.

Most of conda-build's time goes into reading channels. So it gets one that lists only what was solved for the
job, and a package cache of its own in which all of that is unpacked already.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.upstream.package_store import link_from_store


def write_small_channel(folder: Path, cache: Path, platform: str, records: Sequence[RepoDataRecord]) -> str:
    """Adds the packages to the channel in `folder` and to the package cache. Gives the channel's address."""
    cache.mkdir(exist_ok=True)
    (cache / "urls.txt").touch()
    for target, record in link_from_store(records, cache).items():
        address = f"{folder.as_uri()}/{record.subdir}"
        described = json.loads(record.to_json()) | {
            "channel": address,
            "url": f"{address}/{record.file_name}",
        }
        (target / "info/repodata_record.json").unlink(missing_ok=True)
        (target / "info/repodata_record.json").write_text(json.dumps(described), encoding="utf-8")
    listed = (json.loads(path.read_bytes()) for path in sorted(cache.glob("*/info/repodata_record.json")))
    return write_listing(folder, platform, (r for r in listed if r["url"].startswith(folder.as_uri())))
