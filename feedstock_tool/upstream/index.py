"""The Python package index. Its library is slow to import, so each function imports what it needs."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from feedstock_tool.diagnostics import ToolError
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


def download(project: str, filename: str, sha256: str, target: Path) -> None:
    """Fetches a file through the index, unless the index lacks it. `target` appears only when whole."""
    import requests
    from pypi_simple import PYPI_SIMPLE_ENDPOINT, DigestMismatchError, NoSuchProjectError, PyPISimple

    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with PyPISimple(os.environ.get("PIP_INDEX_URL") or PYPI_SIMPLE_ENDPOINT) as index:
            files = index.get_project_page(project, timeout=60).packages
            file = next((f for f in files if f.digests.get("sha256") == sha256), None)
            file = file or next((f for f in files if f.filename.lower() == filename.lower()), None)
            if file is None:
                return
            if (listed := file.digests.setdefault("sha256", sha256)) != sha256:
                help = "check that the version and the hash belong together"
                raise ToolError(
                    f"the index gives {filename} the sha256 {listed}, not the recipe's", help=help
                )
            index.download_package(file, partial, timeout=60)
        partial.replace(target)
    except NoSuchProjectError:
        return
    except DigestMismatchError:
        raise ToolError(
            f"the download of {filename} does not have the recipe's sha256", help="try again"
        ) from None
    except requests.RequestException as error:  # its text may hold the index's credentials
        status = error.response.status_code if error.response is not None else type(error).__name__
        help = "check the network, and PIP_INDEX_URL if it is set"
        raise ToolError(f"cannot get {filename} from the package index ({status})", help=help) from None
    finally:
        partial.unlink(missing_ok=True)
