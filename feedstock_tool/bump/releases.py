"""Upstream's releases, whichever kind of origin lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from feedstock_tool.names import Names, names_for_specs
from feedstock_tool.settings import Settings
from feedstock_tool.upstream import github
from feedstock_tool.upstream.downloads import mirrored
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.index import IndexFile, current_files


@dataclass(frozen=True)
class Release:
    version: str  # or its tag, where that holds none
    obstacle: str = ""  # why the recipe cannot take it
    doubt: str = ""  # why it is taken only when it is named
    is_yanked: bool = False
    link: str = ""
    tag: str = ""
    commit: str = ""
    assets: frozenset[str] | None = None  # None where they are not known


@dataclass
class Upstream:
    """What the lookups of one run share."""

    settings: Settings
    announce: Callable[[str], None] = lambda _: None
    _files: dict[str, tuple[IndexFile, ...]] = field(default_factory=dict)

    def files_of(self, project: str) -> tuple[IndexFile, ...]:
        if project not in self._files:
            self._files[project] = current_files(project)
        return self._files[project]

    def mirrored(self, url: str) -> str:
        return mirrored(url, self.settings.mirrors)

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings.mirrors, self.announce)

    @cached_property
    def names(self) -> Names:
        return names_for_specs(self.settings.names)

    @cached_property
    def apis(self) -> Mapping[str, github.Api]:
        """The API client for each forge's host. Only the user's own forge gets the token, not a mirror."""
        own = {github.own_host(): github.own_api()} if github.own_api() else {}
        apis = {}
        for host, address in ({github.PUBLIC_HOST: github.PUBLIC_API} | own).items():
            reached = self.mirrored(f"{address}/").rstrip("/")
            apis[host] = github.Api(reached, github.own_token() if reached == own.get(host) else "")
        return apis


Lookup = Callable[[], Sequence[Release]]


class Unfollowable(Exception):
    """The source names no place that lists releases, or no release of it. The text says which."""


class PassedOver(Exception):
    """A release that a feedstock cannot take. The text says why."""
