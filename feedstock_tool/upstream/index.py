"""The Python package index. Its library is slow to import, so each function imports what it needs."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from feedstock_tool.settings import Settings

PYPI_URL_VARIABLE = "PYPI_URL"
_FILE_PATH = re.compile(
    r"[^?#]*/packages/(?:[^/]+/[^/]/(?P<project>[^/]+)|[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60})"
    r"/(?P<file>[^/?#]+)(?:[?#].*)?"
)


def pypi_address(settings: Settings) -> str:
    """What comes before `/packages/…` in a recipe."""
    if settings.pypi_url:
        return settings.pypi_url
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # whose import would be a third of an offline render

    return urlsplit(PYPI_SIMPLE_ENDPOINT)._replace(path="").geturl()


def pypi_file(url: str) -> tuple[str, str] | None:
    """The project and file name of a PyPI file, which is known by its path on any host."""
    if (found := _FILE_PATH.fullmatch(url)) is None:
        return None
    name = unquote(found["file"])
    return found["project"] or _project_in(name), name


def _project_in(name: str) -> str:
    """An older sdist keeps the dashes of its project, and a digit may follow one: `plot-3d-1.0.tar.gz`."""
    version = re.search(r"-\d+[.!]", name) if not name.endswith(".whl") else None
    return name[: version.start()] if version else re.split(r"-\d", name)[0]


class IndexFile(NamedTuple):
    name: str
    version: str
    url: str
    hashes: Mapping[str, str]  # by algorithm; an index need give none
    is_yanked: bool = False
    requires_python: str = ""
    has_metadata: bool = False  # whether the index serves its METADATA apart

    @property
    def sha256(self) -> str:
        return self.hashes.get("sha256", "")


def index_files(project: str) -> tuple[IndexFile, ...]:
    """A project's files; none where the index lacks it."""
    return _remembered_files(os.environ.get("PIP_INDEX_URL"), project)


@lru_cache(maxsize=64)
def _remembered_files(address: str | None, project: str) -> tuple[IndexFile, ...]:
    return current_files(project)


def current_files(project: str) -> tuple[IndexFile, ...]:
    """The files of a project, as the index lists them now."""
    import pypi_simple

    from feedstock_tool.upstream.downloads import TIMEOUT, Unavailable, retried

    what = f"{project} from the package index"
    address = os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    try:
        with pypi_simple.PyPISimple(address) as index:
            page = retried(lambda: index.get_project_page(project, timeout=TIMEOUT), what)
    except pypi_simple.NoSuchProjectError:
        return ()
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise Unavailable(what, "the answer is no page of an index") from None
    if not page.packages and page.repository_version is None:  # an index says 404 for what it lacks
        raise Unavailable(what, "the answer lists no file, and may be a login page")
    return tuple(
        IndexFile(
            file.filename,
            file.version or "",
            _with_login(file.url, address),
            {algorithm: digest.lower() for algorithm, digest in file.digests.items()},
            file.is_yanked,
            file.requires_python or "",
            bool(file.has_metadata),
        )
        for file in page.packages
    )


def _with_login(url: str, index: str) -> str:
    """The credentials in the index's address also hold for its files on the same host, and for no others."""
    own = urlsplit(index)
    bare = f"{own.scheme}://{own.netloc.rpartition('@')[2]}/"
    return f"{own.scheme}://{own.netloc}/{url[len(bare) :]}" if url.lower().startswith(bare.lower()) else url
