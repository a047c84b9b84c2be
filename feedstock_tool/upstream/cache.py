"""The tool's own cache folder."""

import os
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

CACHE_VARIABLE = "FEEDSTOCK_TOOL_CACHE"


class Kind(NamedTuple):
    description: str
    folders: tuple[str, ...]


# All that the cache holds, apart from its locks. `clean` removes these folders, and no others.
KINDS = {
    "compiled": Kind("the compile cache", ("compiled",)),
    "packages": Kind("unpacked conda packages", ("store", "packages", "run-exports", "engine-caches")),
    "failed": Kind("the work folders and environments of failed jobs", ("work",)),
    "untested": Kind("packages that are compiled, and have not passed their tests", ("untested",)),
    "sources": Kind("downloaded sources", ("sources", "downloads")),
    "indexes": Kind("the channels' lists of packages", ("repodata", "stamps", "cards", "certificates")),
    "cluster": Kind("the packages and orders for a cluster's nodes", ("cluster",)),
    "tools": Kind("conda-build, rattler-build, ccache and cuobjdump", ("tools",)),
}


def _default_root() -> Path:
    return user_cache_path("feedstock-tool").absolute()


def cache_root() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or _default_root()).absolute()


def own_folder(name: str) -> Path:
    """The folder for one part of the cache. The tool writes and deletes in no other place.

    A place that the user chose, by the variable, a link or a mount, may hold the user's files under any
    name, now or later. There the tool keeps to a subfolder that bears its own name.
    """
    root = cache_root()
    is_chosen = root != _default_root() or any(p.is_symlink() or p.is_mount() for p in (root, root / name))
    return root / name / f"feedstock-tool-{name}" if is_chosen else root / name


def cache_folder(name: str) -> Path:
    """The folder for one part of the cache, which is made if it is missing."""
    folder = own_folder(name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
