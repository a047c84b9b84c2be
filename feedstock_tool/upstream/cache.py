"""The tool's own cache folder."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    folder = (
        Path(os.environ.get("FEEDSTOCK_TOOL_CACHE") or user_cache_path("feedstock-tool")).absolute() / name
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder
