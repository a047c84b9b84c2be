"""All that `render` asks of the world outside, each thing once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from feedstock_tool.archives import BadArchive, Member, archive_tree, without_root
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import read_table
from feedstock_tool.project.model import Dependency, Project
from feedstock_tool.project.readers import read_project
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.downloads import Unavailable
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.index import IndexFile, index_files
from feedstock_tool.upstream.releases import IndexRelease, Request, newest_release

_LARGEST_STUB = 200_000


class Network:
    def __init__(self, settings: Settings, announce: Callable[[str], None]) -> None:
        self._fetcher = Fetcher(settings.mirrors, announce)

    def file(self, url: str, checksum: tuple[str, str] | None) -> Path:
        """`checksum` is that of the file, or of what is made from it. The caller checks it."""
        algorithm, digest = checksum or ("", "")
        return self._fetcher.file([url], digest if algorithm == "sha256" else "", digest)

    def version_with(self, project: str, sha256: str) -> str | None:
        return next((file.version for file in index_files(project) if file.sha256 == sha256), None)

    def project_of(self, file: IndexFile) -> Project:
        """The metadata of a file on the index. Where the index serves that apart, the file is not fetched."""
        if file.has_metadata:
            with suppress(Unavailable):
                content = self._fetcher.metadata_of(file).read_bytes()
                return read_project({"PKG-INFO": Member("regular", len(content), lambda: iter([content]))})
        with archive_tree(self._fetcher.listed_file(file)) as tree:
            return read_project(without_root(tree))

    def requirements_of_extra(self, project: str, extra: str, versions: str = "") -> list[Dependency]:
        """What an extra adds in the newest release of a range, with the markers that remain."""
        release = newest_release(Request(project, versions), ())
        wheels = sorted(release.wheels, key=lambda file: "linux" not in file.name)
        name = (wheels or release.files)[0].name
        file = next(file for file in index_files(project) if file.name == name)
        return self.project_of(file).added_by(extra)

    def without_stub(self, release: IndexRelease) -> IndexRelease:
        """Leaves out an sdist that holds no source, and only downloads a wheel from its vendor."""
        if (sdist := release.sdist) is None:
            return release
        path = self.file(release.address(sdist), sdist.checksum)
        if path.stat().st_size > _LARGEST_STUB:
            return release
        with suppress(BadArchive), archive_tree(path) as tree:  # converting it reports the damage
            backends = {found.name for found in read_project(without_root(tree)).build_dependencies}
            if not backends.isdisjoint(read_table("names")["stub-backends"]):
                if not release.wheels:
                    message = (
                        f"the sdist of {release.project} {release.version} is a stub, and there is no wheel"
                    )
                    raise ToolError(
                        message, help="set PIP_INDEX_URL to the vendor's index, which has the wheels"
                    )
                return replace(release, files=tuple(release.wheels))
        return release
