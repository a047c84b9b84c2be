"""What `bump` needs to know of one entry under `source`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from feedstock_tool.archives import is_archive
from feedstock_tool.recipe.model import CHECKOUT, PROJECT_FOLDER, SOURCE_KIND, TAG_PREFIX, Rendered
from feedstock_tool.upstream.downloads import file_name, without_query
from feedstock_tool.upstream.index import pypi_file
from feedstock_tool.yaml_nodes import Node

ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")
_SUFFIX = r"\.(?:tar\.\w+|tgz|zip)"
# The addresses at which GitHub, GitLab, Gitea and their like serve a repository's files.
_IN_REPOSITORY = [
    re.compile(rf"(?P<host>https?://[^/]+)/(?P<path>{path})/+{rest}")
    for path, rest in (
        (".+?", r"-/archive/(?P<revision>.+)/[^/]+"),
        (".+?", r"(?:-/)?releases/download/(?P<revision>.+)/(?P<asset>[^/]+)"),
        ("[^/]+/[^/]+", rf"archive/(?:refs/tags/)?(?P<revision>[^/]+)/[^/]*?-[^/]*{_SUFFIX}"),
        ("[^/]+/[^/]+", rf"(?:archive|get)/(?:refs/tags/)?(?P<revision>.+?){_SUFFIX}"),
        ("[^/]+/[^/]+", r"(?:tarball|zipball|tar\.gz|zip)/(?:refs/tags/)?(?P<revision>.+)"),
        ("[^/]+/[^/]+", r"(?:raw|blob)/(?:refs/tags/)?(?P<revision>[^/]+)/.+"),
    )
]
_RAW = re.compile(
    r"(?P<host>https?://raw\.githubusercontent\.com)/(?P<path>[^/]+/[^/]+)/(?:refs/tags/)?(?P<revision>[^/]+)/.+"
)


@dataclass(frozen=True)
class Checkout:
    """A project whose recipe `render` has pinned to a commit, and whose tags are followed from any commit."""

    name: str
    folder: str
    tag_prefix: str


@dataclass(frozen=True)
class Place:
    """A revision of a git repository, and perhaps a file of its release."""

    repository: str
    revision: str
    asset: str = ""
    checkout: Checkout | None = None


@dataclass(frozen=True)
class Source:
    node: Node
    checkout: Checkout | None = None

    @property
    def urls(self) -> list[str]:
        return [url.strip() for url in self.node["url"].texts]

    @property
    def address_node(self) -> Node:
        return next(iter(self.node["url"].items), self._revision_node or self.node["git_url"])

    @property
    def _revision_node(self) -> Node:
        return self.node["git_rev"] or self.node["git_tag"] or self.node["git_branch"]

    @property
    def is_git(self) -> bool:
        return bool(self.node["git_url"])

    @property
    def address(self) -> tuple[str, ...]:
        """The source's URLs, or its git repository and revision. Empty for a local source."""
        return (self.node["git_url"].text, self._revision_node.text) if self.is_git else tuple(self.urls)

    @property
    def name(self) -> str:
        return " at ".join(filter(None, self.address)) if self.is_git else file_name(self.urls[0])

    @property
    def is_tree(self) -> bool:
        """Whether the source is a repository or an archive, and not a single file such as a licence."""
        return self.is_git or is_archive(self.name)

    @property
    def hashes(self) -> Mapping[str, Node]:
        return {key: self.node[key] for key in ALGORITHMS if self.node[key] and not self.is_git}

    @property
    def on_index(self) -> tuple[str, str] | None:
        """The project and file name, if the source comes from the Python package index."""
        return next(filter(None, map(pypi_file, self.urls)), None)

    @property
    def place(self) -> Place | None:
        if self.is_git:
            return Place(self.address[0], self.address[1], checkout=self.checkout)
        for url in self.urls:
            bare = without_query(url)
            if found := next(filter(None, (form.fullmatch(bare) for form in (_RAW, *_IN_REPOSITORY))), None):
                host = re.sub(r"//(www\.|codeload\.|raw\.)github(usercontent)?\.", "//github.", found["host"])
                asset = unquote(found.groupdict().get("asset") or "")
                return Place(f"{host}/{found['path']}", unquote(found["revision"]), asset)
        return None

    @property
    def project(self) -> str:
        """A key for the source's upstream project. Sources with the same key move with one release."""
        if on_index := self.on_index:
            return canonicalize_name(on_index[0])
        if place := self.place:
            return place.repository.partition("://")[2].lower().rstrip("/").removesuffix(".git")
        return self.urls[0].rpartition("/")[0] if self.urls else ""


def sources_of(rendered: Rendered | None) -> list[Source]:
    """A variant's remote sources. Local paths are left out."""
    if rendered is None:
        return []
    extra = rendered.document["extra"]
    name = rendered.document["package"]["name"].text
    own = Checkout(name, extra[PROJECT_FOLDER].text, extra[TAG_PREFIX].text)
    checkout = own if extra[SOURCE_KIND].text == CHECKOUT else None
    return [source for node in rendered.sources if (source := Source(node, checkout)).address]
