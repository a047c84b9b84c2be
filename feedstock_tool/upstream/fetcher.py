"""Gets files for `render`, `bump` and `build`, through one cache in which each file is kept by its sha256."""

import hashlib
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.downloads import Downloader, Unavailable, file_name, mirrored
from feedstock_tool.upstream.git_remotes import export
from feedstock_tool.upstream.index import IndexFile, index_files, pypi_file

SAME_RELEASE = "check that the version and the hash belong together"


class Fetcher:
    def __init__(self, mirrors: Mapping[str, str], announce: Callable[[str], None] = lambda _: None) -> None:
        self._mirrors = mirrors
        self._announce = announce
        self._downloader = Downloader()
        self._fetched: dict[tuple[str, ...], Path] = {}

    def file(self, urls: Sequence[str], sha256: str = "", identity: str = "") -> Path:
        """The file from the first of its addresses that has it. The result's name is its real sha256.

        No request is made for a file that is cached under the expected `sha256`, or under an `identity`,
        which is a hash of another kind. Otherwise the server is asked whether the cached copy is still
        current, since a forge can pack even one commit's archive anew.
        """
        key = (*urls, sha256, identity)
        if key not in self._fetched or not self._fetched[key].exists():
            with FileLock(cache_folder("locks") / (sha256 or _key_of(urls[0]))):
                if sha256 and (kept := cache_folder("downloads") / sha256).exists():
                    return kept
                self._fetched[key] = self._from_first(self._addresses(urls, sha256), identity)
        return self._fetched[key]

    def checked_file(self, urls: Sequence[str], sha256: str) -> Path:
        """A recipe's source. Where the index lists it with another hash, nothing is downloaded."""
        if not (cache_folder("downloads") / sha256).exists():
            listed = _on_index(urls, sha256)
            if listed and listed.sha256 not in ("", sha256):
                message = f"the index gives {listed.name} the sha256 {listed.sha256}, not the recipe's"
                raise ToolError(message, help=SAME_RELEASE)
        if (path := self.file(urls, sha256)).name != sha256:
            raise ToolError(f"the download has the sha256 {path.name}, not the recipe's", help=SAME_RELEASE)
        return path

    def listed_file(self, file: IndexFile) -> Path:
        """A file that the index lists, from the address that it gives."""
        if file.sha256 and (kept := cache_folder("downloads") / file.sha256).exists():
            return kept
        return self._from(file.url, "")

    def metadata_of(self, file: IndexFile) -> Path:
        """The METADATA that the index serves beside a file."""
        return self._from(f"{file.url.partition('#')[0]}.metadata", file.sha256)

    def git_tree(self, repository: str, revision: str, commit: str = "") -> Path:
        """The files of a revision as a tar file. It is fetched only once if its `commit` is known."""
        target = cache_folder("downloads") / f"{_key_of(repository, revision, commit)}.tar"
        if not (commit and target.exists()):
            export(mirrored(repository, self._mirrors), revision, target)
        return target

    def _addresses(self, urls: Sequence[str], sha256: str) -> list[str]:
        if listed := _on_index(urls, sha256):
            return [listed.url]
        if urls[0].startswith("/"):
            raise Unavailable(file_name(urls[0]), "the package index does not have it")
        return [mirrored(url, self._mirrors) for url in urls]

    def _from_first(self, addresses: Sequence[str], identity: str) -> Path:
        """A failure is that of the last address."""
        for address in addresses[:-1]:
            with suppress(Unavailable):
                return self._from(address, identity)
        return self._from(addresses[-1], identity)

    def _from(self, address: str, identity: str) -> Path:
        folder = cache_folder("downloads")
        record = folder / f"{_key_of(address, identity)}.json"
        kept: Path | None = None
        validators: dict[str, str] = {}
        with suppress(OSError, ValueError):
            sha256, stored = json.loads(record.read_bytes())
            if (folder / sha256).exists():
                kept, validators = folder / sha256, stored
        if kept and identity:
            return kept
        if not validators:
            self._announce(f"fetching {file_name(address)}")
        partial = folder / f".{uuid.uuid4().hex}"
        try:
            validators = self._downloader.save(address, partial, validators)
            if kept is None or partial.exists():
                kept = partial.replace(folder / digest_of(partial))
        finally:
            partial.unlink(missing_ok=True)
        record.write_text(json.dumps([kept.name, validators]))
        return kept


def _key_of(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _on_index(urls: Sequence[str], sha256: str) -> IndexFile | None:
    """Mirrors of PyPI serve the index, but not the `/packages/source/…` addresses that recipes hold."""
    if (found := next(filter(None, map(pypi_file, urls)), None)) is None:
        return None
    project, name = found
    files = index_files(project)
    fitting = (file for file in files if sha256 and file.sha256 == sha256)
    return next(fitting, None) or next((file for file in files if file.name.lower() == name.lower()), None)
