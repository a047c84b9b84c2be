"""The releases of a project on the Python package index."""

from urllib.parse import quote

from feedstock_tool.bump.releases import Lookup, Release, Upstream
from feedstock_tool.bump.sources import Source
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.index import pypi_address

RANK = 1


def lookup(source: Source, version: str, upstream: Upstream) -> Lookup | None:
    if not source.on_index:
        return None
    project = source.project

    def releases() -> list[Release]:
        if not (files := upstream.files_of(project)):
            help = "check the name in the recipe's address, and PIP_INDEX_URL"
            raise ToolError(
                f"the package index has no files of {project}", source.address_node.location, help
            )
        page = f"{pypi_address(upstream.settings)}/project/{quote(project)}"
        kept = {file.version for file in files if not file.is_yanked}
        return [
            Release(found, is_yanked=found not in kept, link=f"{page}/{quote(found)}/")
            for found in dict.fromkeys(file.version for file in files if file.version)
        ]

    return releases
