"""The Python package index. Its library is slow to import, so each function imports what it needs."""

import os
import re
import uuid
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.settings import Settings

PYPI_URL_VARIABLE = "PYPI_URL"
_FILE_PATH = re.compile(
    r"/packages/(?:[^/]+/[^/]/(?P<project>[^/]+)|[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60})/(?P<file>[^/]+)$"
)


def pypi_address(settings: Settings) -> str:
    """What comes before `/packages/…` in a recipe."""
    if settings.pypi_url:
        return settings.pypi_url
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return urlsplit(PYPI_SIMPLE_ENDPOINT)._replace(path="").geturl()


def pypi_file(url: str) -> tuple[str, str] | None:
    """The project and file name of a PyPI file, which is known by its path on any host."""
    found = _FILE_PATH.search(url)
    return (found["project"] or re.split(r"-\d", found["file"])[0], found["file"]) if found else None


class IndexFile(NamedTuple):
    name: str
    version: str
    url: str
    sha256: str
    is_yanked: bool = False


def index_files(project: str) -> tuple[IndexFile, ...]:
    """A project's files; none where the index lacks it."""
    return _remembered_files(os.environ.get("PIP_INDEX_URL"), project)


@lru_cache(maxsize=64)
def _remembered_files(address: str | None, project: str) -> tuple[IndexFile, ...]:
    return current_files(project)


def current_files(project: str) -> tuple[IndexFile, ...]:
    """As the index lists them now."""
    import pypi_simple

    from feedstock_tool.upstream.downloads import TIMEOUT, Unavailable, retried

    what = f"{project} from the package index"
    try:
        with pypi_simple.PyPISimple(
            os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT
        ) as index:
            page = retried(lambda: index.get_project_page(project, timeout=TIMEOUT), what)
    except pypi_simple.NoSuchProjectError:
        return ()
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise Unavailable(what, "the answer is no page of an index") from None
    return tuple(
        IndexFile(f.filename, f.version or "", f.url, f.digests.get("sha256", "").lower(), f.is_yanked)
        for f in page.packages
    )


def download(project: str, filename: str, sha256: str, target: Path) -> None:
    """Fetches a file through the index, unless the index lacks it. `target` appears only when whole."""
    from feedstock_tool.upstream.downloads import Downloader

    files = index_files(project)
    file = next((f for f in files if f.sha256 == sha256), None)
    file = file or next((f for f in files if f.name.lower() == filename.lower()), None)
    if file is None:
        return
    if file.sha256 not in ("", sha256):
        help = "check that the version and the hash belong together"
        raise ToolError(f"the index gives {filename} the sha256 {file.sha256}, not the recipe's", help=help)
    unchecked = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        Downloader().save(file.url, unchecked)
        if digest_of(unchecked) != sha256:
            raise ToolError(f"the download of {filename} does not have the recipe's sha256", help="try again")
        unchecked.replace(target)
    finally:
        unchecked.unlink(missing_ok=True)
