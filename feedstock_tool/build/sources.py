"""Puts a job's PyPI files where conda-build looks before it downloads."""

import re
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.model import Job
from feedstock_tool.upstream.index import download, pypi_file


def prefetch(job: Job, source_cache: Path) -> None:
    """Mirrors serve the index, but not the `/packages/source/…` addresses that recipes hold."""
    for source in job.sources:
        sha256, urls = source["sha256"].text, source["url"].texts
        found = next(filter(None, map(pypi_file, urls)), None)
        if found is None or not re.fullmatch(r"[0-9a-f]{64}", sha256):
            continue
        name = Path(source["fn"].text or urls[0]).name
        target = source_cache / re.sub(r"(\.(?:tar\.)?[^.]+)?$", rf"_{sha256[:10]}\1", name, count=1)
        try:
            if not target.exists():
                source_cache.mkdir(parents=True, exist_ok=True)
                download(*found, sha256, target)
        except ToolError as error:
            error.location = source["sha256"].location
            raise
