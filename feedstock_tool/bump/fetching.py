"""Downloads a draft's new files, and takes their hashes from the bytes."""

import hashlib
import uuid
from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.bump.index_files import counterpart
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.sources import ALGORITHMS, Source
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream import git_remotes
from feedstock_tool.upstream.archives import check_whole
from feedstock_tool.upstream.downloads import Downloader
from feedstock_tool.upstream.index import IndexFile

Digests = Mapping[str, str]  # by algorithm


def download(
    source: Source, file: IndexFile | None, upstream: Upstream, folder: Path
) -> tuple[Path, Digests]:
    """A file of the index comes through the index; any other from the first of its addresses that has it."""
    target = folder / uuid.uuid4().hex
    Downloader().save_first([file.url] if file else [upstream.mirrored(url) for url in source.urls], target)
    digests = _digests(target)
    listed = {name: file.hashes[name] for name in ALGORITHMS if name in file.hashes} if file else {}
    for algorithm, digest in listed.items():
        if digest != digests[algorithm]:
            message = f"{source.name} has the {algorithm} {digests[algorithm]}, and the index says {digest}"
            raise ToolError(message, help="try again; if it stays, tell those who run the index")
    if not listed:
        check_whole(target, source.name)
    return target, digests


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


def archive_of(source: Source, version: str, upstream: Upstream, folder: Path) -> Path:
    """Any source as one file, to be looked into."""
    if source.is_git:
        target = folder / uuid.uuid4().hex
        git_remotes.export(upstream.mirrored(source.address[0]), source.address[1] or "HEAD", target)
        return target
    on_index = upstream.files_of(source.project) if source.on_index else ()
    listed = [file._replace(is_yanked=False) for file in on_index]  # the recipe's own release may be yanked
    file = counterpart(listed, source.name, version) if listed else None
    return download(source, file, upstream, folder)[0]
