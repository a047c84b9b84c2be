"""All that `render` asks of the world outside, each thing once."""

from collections.abc import Callable
from pathlib import Path

from feedstock_tool.settings import Settings
from feedstock_tool.upstream.downloads import Downloader, Unavailable, cached, file_name, mirrored
from feedstock_tool.upstream.index import index_files, pypi_file


class Network:
    def __init__(self, settings: Settings, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._downloader = Downloader()
        self._mirrors = settings.mirrors
        self._fresh: set[Path] = set()

    def file(self, url: str, checksum: tuple[str, str] | None) -> Path:
        """A download that has no hash to go by is fetched again in every run."""
        target = cached(f"{url} {checksum}")
        if not target.exists() or not (checksum or target in self._fresh):
            self._announce(f"fetching {file_name(url)}")
            self._downloader.save(self._address(url, checksum), target)
            self._fresh.add(target)
        return target

    def _address(self, url: str, checksum: tuple[str, str] | None) -> str:
        if (on_index := pypi_file(url)) is None:
            return mirrored(url, self._mirrors)
        project, name = on_index
        files = index_files(project)
        fitting = (file for file in files if checksum and file.sha256 == checksum[1])
        named = (file for file in files if file.name.lower() == name.lower())
        if found := next(named, None) or next(fitting, None):
            return found.url
        if url.startswith("/"):
            raise Unavailable(name, "the package index does not have it")
        return mirrored(url, self._mirrors)

    def version_with(self, project: str, sha256: str) -> str | None:
        return next((file.version for file in index_files(project) if file.sha256 == sha256), None)
