"""A repository's releases on GitHub, and its tags where it publishes none."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from feedstock_tool.bump.origins.git_tags import current_tag, is_commit, tagged
from feedstock_tool.bump.releases import Lookup, Release, Upstream
from feedstock_tool.bump.sources import Source
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.downloads import Unavailable
from feedstock_tool.upstream.git_remotes import tags_of

RANK = 2
_REPOSITORY = re.compile(
    r"(?:(http)://|\w+://|)(?:git@)?(?:www\.)?([\w.-]+(?::\d+)?)[:/]([\w-][\w.-]*/[\w.-]+?)(?:\.git)?/?"
)


def lookup(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    place = source.place
    found = _REPOSITORY.fullmatch(place.repository) if place else None
    if not place or not found or not (api := upstream.apis.get(found[2].lower())):
        return None
    home, what = f"{found[1] or 'https'}://{found[2]}/{found[3]}", f"the releases of {found[3]}"

    def releases() -> list[Release]:
        current = "" if is_commit(place.revision) else current_tag(place, version, {})
        try:
            published = {entry["tag_name"]: entry for entry in api.pages(f"/repos/{found[3]}/releases", what)}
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
        except (KeyError, TypeError):
            raise Unavailable(what, "the answer is no list of releases") from None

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
        assets=frozenset(_names(entry.get("assets") or ())),
    )


def _names(assets: Any) -> Iterator[str]:
    return (asset["name"] for asset in assets)
