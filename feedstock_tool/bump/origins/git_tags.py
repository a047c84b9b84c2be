"""The tags of any git repository."""

import re
from collections.abc import Iterable, Iterator, Mapping

from feedstock_tool.bump.releases import Lookup, Release, Unfollowable, Upstream
from feedstock_tool.bump.sources import Place, Source
from feedstock_tool.bump.subject import find_version, respelled
from feedstock_tool.project.tags import own_tags
from feedstock_tool.recipe.model import is_static
from feedstock_tool.upstream.git_remotes import tags_of

RANK = 9


def lookup(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    if not (place := source.place) or not is_static(place.repository):
        return None

    def releases() -> list[Release]:
        commits = tags_of(upstream.mirrored(place.repository))
        found = tagged(commits, current_tag(place, version, commits), version, commits)
        # A tag of the commit that was read has nothing new, whatever version it names.
        return [r for r in found if not place.checkout or r.commit != place.revision or r.version == version]

    return releases


def is_commit(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{7,40}", revision) is not None and not revision.isdecimal()


def current_tag(place: Place, version: str, commits: Mapping[str, str]) -> str:
    """The recipe's revision, or the version's tag where the recipe names that by its commit."""
    names = [place.revision]
    if own := place.checkout:  # its commit may lie between two releases
        tags = own_tags(commits, [own.name, own.folder.rpartition("/")[2]], bool(own.folder))
        return (own.tag_prefix or (max(tags.values()).prefix if tags else "v")) + version
    if is_commit(place.revision):
        names = [tag for tag, commit in commits.items() if commit.startswith(place.revision)]
    if tag := next((name for name in names if find_version(version, name)), None):
        return tag
    raise Unfollowable(
        f"its source is at {place.revision or 'the default branch'}, which is no tag of {version}"
    )


def tagged(tags: Iterable[str], current: str, version: str, commits: Mapping[str, str]) -> Iterator[Release]:
    """The releases among a repository's tags, found by the prefix and suffix of the current tag.

    Tags of the repository's other projects are left out.
    """
    found = find_version(version, current)
    assert found
    prefix, written, suffix = current[: found.start()], found[0], current[found.end() :]
    for tag in tags:
        if own := re.fullmatch(rf"{re.escape(prefix)}(\d.*){re.escape(suffix)}", tag):
            number = own[1] if written == version else re.sub(r"(?<=\d)[_-](?=\d)", ".", own[1])
            if respelled(written, number) == own[1]:
                yield Release(number, tag=tag, commit=commits.get(tag, ""))
                continue
        if plain := re.fullmatch(r"[vV]?(\d.*)", tag):
            yield Release(plain[1], f"its tag is {tag}, and the recipe asks for tags like {current}", tag=tag)
        elif not re.search(r"\d", tag):
            yield Release(tag, tag=tag)
