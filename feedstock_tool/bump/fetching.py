"""Gets the files of a draft, and takes their hashes from the bytes."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.archives import check_whole
from feedstock_tool.bump.index_files import counterpart
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.sources import ALGORITHMS, Source
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream import git_remotes
from feedstock_tool.upstream.index import IndexFile

Digests = Mapping[str, str]  # by algorithm


def download(source: Source, file: IndexFile | None, upstream: Upstream) -> tuple[Path, Digests]:
    """Downloads a source and checks it. Returns its path and its hashes.

    `file` is the index's entry for the source.
    """
    path = upstream.fetcher.listed_file(file) if file else upstream.fetcher.file(source.urls)
    digests = _digests(path)
    listed = {name: file.hashes[name] for name in ALGORITHMS if name in file.hashes} if file else {}
    try:
        for algorithm, digest in listed.items():
            if digest != digests[algorithm]:
                message = (
                    f"{source.name} has the {algorithm} {digests[algorithm]}, and the index says {digest}"
                )
                raise ToolError(message, help="try again; if it stays, tell those who run the index")
        if not listed:
            check_whole(path, source.name)
    except ToolError:
        path.unlink(missing_ok=True)  # so that the next run fetches it again
        raise
    return path, digests


def _digests(path: Path) -> Digests:
    hashes = {name: hashlib.new(name, usedforsecurity=False) for name in ALGORITHMS}
    blake2b = hashlib.blake2b(digest_size=32)
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            blake2b.update(chunk)
            for digest in hashes.values():
                digest.update(chunk)
    return {name: digest.hexdigest() for name, digest in hashes.items()} | {"blake2b": blake2b.hexdigest()}


def check_tag(source: Source, upstream: Upstream) -> None:
    repository, revision = source.address
    if revision not in git_remotes.tags_of(upstream.mirrored(repository)):
        shown = git_remotes.without_credentials(repository)
        raise ToolError(f"{shown} has no tag {revision}", help="check the version")


def archive_of(source: Source, version: str, commit: str, upstream: Upstream) -> Path:
    """Fetches any kind of source, a git repository too, as one archive that can be inspected.

    A git source is fetched only once if its `commit` is given.
    """
    if source.is_git:
        return upstream.fetcher.git_tree(source.address[0], source.address[1] or "HEAD", commit)
    on_index = upstream.files_of(source.project) if source.on_index else ()
    # The recipe's own release may be yanked.
    if listed := [file._replace(is_yanked=False) for file in on_index]:
        return upstream.fetcher.listed_file(counterpart(listed, source.name, version))
    sha256 = source.node["sha256"].text.strip().lower()
    return upstream.fetcher.file(source.urls, sha256 if sha256.isalnum() else "", sha256)
