"""A repository's releases on GitHub, and its tags where it publishes none."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import quote

from feedstock_tool.bump.origins.git_tags import current_tag, is_commit, tagged
from feedstock_tool.bump.releases import Lookup, Release, Upstream
from feedstock_tool.bump.sources import Source
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.git_remotes import tags_of

RANK = 2
MAX_RELEASES = 1000  # GitHub refuses the pages after these
_REPOSITORY = re.compile(
    r"(?:(?P<scheme>http)://|\w+://|)(?:git@)?(?:www\.)?(?P<host>[\w.-]+(?::\d+)?)"
    r"[:/](?P<name>[\w-][\w.-]*/[\w.-]+?)(?:\.git)?/?"
)


def lookup(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    place = source.place
    found = _REPOSITORY.fullmatch(place.repository) if place else None
    if not place or not found or not (api := upstream.apis.get(found["host"].lower())):
        return None
    home = f"{found['scheme'] or 'https'}://{found['host']}/{found['name']}"
    what = f"the releases of {found['name']}"

    def releases() -> list[Release]:
        current = "" if is_commit(place.revision) else current_tag(place, version, {})
        entries = islice(api.public_pages(f"/repos/{found['name']}/releases", what), MAX_RELEASES)
        # A draft may name the tag of a published release, which then counts.
        published = {e["tag_name"]: e for e in sorted(entries, key=lambda e: not e.get("draft"))}
        has_releases = current in published
        try:
            commits = tags_of(upstream.mirrored(home))
        except ToolError:
            if not has_releases:  # otherwise tags only add lines to the report
                raise
            commits = {}
        current = current or current_tag(place, version, commits)
        found_here = tagged({**published, **commits}, current, version, commits)
        return [_described(r, published.get(r.tag), has_releases, home) for r in found_here]

    return releases


def _described(release: Release, entry: Any, has_releases: bool, home: str) -> Release:
    release = replace(release, link=f"{home}/releases/tag/{quote(release.tag)}")
    if entry is None:
        doubt = "it is tagged, but not released on GitHub" if has_releases else ""
        return replace(release, doubt=doubt, assets=frozenset())
    return replace(
        release,
        obstacle=release.obstacle or ("it is a draft" if entry.get("draft") else ""),
        doubt="it is marked as a pre-release" if entry.get("prerelease") else "",
        assets=frozenset(asset["name"] for asset in entry.get("assets") or ()),
    )
