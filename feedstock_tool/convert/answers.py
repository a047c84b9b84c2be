"""Answers a conversion's questions: from what an earlier render found, or else from the network."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from feedstock_tool.archives import (
    BadArchive,
    Member,
    Tree,
    archive_tree,
    folder_tree,
    is_archive,
    nar_digest,
    with_links_followed,
    without_root,
)
from feedstock_tool.convert.evidence import SURVEY_VERSION, Evidence, Kind
from feedstock_tool.convert.facts import (
    OFFLINE,
    REPOSITORY,
    Download,
    Extra,
    Facts,
    MainSource,
    PatchDownload,
    Question,
    Release,
)
from feedstock_tool.convert.spec.diffs import is_diff
from feedstock_tool.convert.survey import survey
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import MAX_FILE_BYTES, digest_of
from feedstock_tool.project.model import Project
from feedstock_tool.project.readers import read_project
from feedstock_tool.upstream.network import Network
from feedstock_tool.upstream.working_trees import WorkingTree

_LOCAL = " (from --source)"  # what was read there gives way to the download, which has a hash


class _Wrong(ToolError):
    """A download is not what the spec describes."""


def answers(
    questions: Sequence[Question], earlier: Facts, network: Network | None, local: Path | None = None
) -> Facts:
    """Answers the questions. `local` is a folder or an archive to read in place of the main source."""
    return _Answers(earlier, network, local).to(questions)


def _read_local(place: Path | WorkingTree, source: MainSource) -> tuple[Project, Evidence]:
    if isinstance(place, WorkingTree):
        return _read(place.tree(), source)
    if place.is_dir():
        return _read(folder_tree(place), source)
    with archive_tree(place) as tree:
        return _read(without_root(tree), source)


@lru_cache(maxsize=64)
def _read_download(path: Path, modified: int, source: MainSource) -> tuple[Project, Evidence]:
    """Reads a downloaded source, with a cache because each round of a conversion asks for it again."""
    return _read_local(path, source)


def _read(tree: Tree, source: MainSource) -> tuple[Project, Evidence]:
    """Reads a source's metadata and surveys it, with the spec's edits applied.

    After an edit, the metadata that an sdist holds from its last build is out of date.
    """
    edited = dict(with_links_followed(tree))
    for name, old, new in source.edits:
        if name in edited and edited[name].size <= MAX_FILE_BYTES:
            content = b"".join(edited[name].chunks()).replace(old.encode(), new.encode())
            edited[name] = Member("regular", len(content), partial(iter, [content]))
    project = read_project(edited, source.folder, bool(source.edits) or isinstance(source.place, WorkingTree))
    evidence = survey(edited, source.folder)
    return replace(project, compiles=project.compiles or bool(evidence.of(Kind.COMPILER_CALL))), evidence


class _Answers:
    def __init__(self, earlier: Facts, network: Network | None, local: Path | None) -> None:
        self.earlier = earlier
        self.local = local
        self._network = network
        self.wrong: dict[str, str] = {}
        self.failed: dict[str, str] = {}

    @property
    def network(self) -> Network:
        if self._network is None:
            raise ToolError(OFFLINE)
        return self._network

    @contextmanager
    def asking(self, key: str) -> Iterator[None]:
        try:
            yield
        except (_Wrong, BadArchive) as error:
            self.wrong[key] = error.message
        except ToolError as error:
            if self._network is None and key in self.earlier.wrong:
                self.wrong[key] = self.earlier.wrong[key]
            else:
                self.failed[key] = error.message

    def to(self, questions: Sequence[Question]) -> Facts:
        earlier = self.earlier
        sha256, patches, versions, extras = {}, {}, {}, {}
        for question in questions:
            if isinstance(question, Download):
                with self.asking(question.key):
                    sha256[question.key] = earlier.sha256.get(question.key) or digest_of(self._file(question))
            elif isinstance(question, PatchDownload):
                with self.asking(question.key):
                    patches[question.key] = earlier.patches.get(question.key) or self._patch(question)
            elif isinstance(question, Extra):
                with self.asking(question.key):
                    known = earlier.extras.get(question.key)
                    extras[question.key] = self._extra(question) if known is None else known
            elif isinstance(question, Release) and question.project:
                with self.asking(question.sha256):
                    versions[question.sha256] = earlier.versions.get(question.sha256) or self._version(
                        question
                    )
        main = next((question for question in questions if isinstance(question, MainSource)), None)
        read = self._project(main) if main else Facts()
        found = Facts(
            sha256, patches, versions, channel=earlier.channel, wrong=self.wrong, failed=self.failed
        )
        return replace(
            found, project=read.project, project_key=read.project_key, evidence=read.evidence, extras=extras
        )

    def _extra(self, wanted: Extra) -> str:
        return "\n".join(
            map(str, self.network.requirements_of_extra(wanted.project, wanted.extra, wanted.versions))
        )

    def _version(self, release: Release) -> str:
        if version := self.network.version_with(release.project, release.sha256):
            return version
        raise _Wrong(f"no file of {release.project} on the package index has the spec's hash")

    def _file(self, download: Download) -> Path:
        """Downloads a file and checks it against the spec's hash. One that fails the check is deleted."""
        path = self.network.file(download.url, download.checksum)
        try:
            if download.checksum:
                algorithm, wanted = download.checksum
                if download.of_tree:
                    with archive_tree(path) as tree:
                        found = nar_digest(tree if download.keeps_root else without_root(tree), algorithm)
                else:
                    found = digest_of(path, algorithm)
                if found != wanted:
                    what = "unpacked tree" if download.of_tree else "file"
                    raise _Wrong(f"the downloaded {what} does not have the spec's hash")
        except ToolError:
            path.unlink(missing_ok=True)
            raise
        return path

    def _patch(self, patch: PatchDownload) -> str:
        file = patch.file
        path = self.network.file(file.url, file.checksum) if patch.is_normalised else self._file(file)
        text = (
            path.read_bytes().decode("utf-8", "surrogateescape")
            if path.stat().st_size <= MAX_FILE_BYTES
            else ""
        )
        if not is_diff(text):
            path.unlink()
            raise _Wrong(f"the download is no patch of at most {MAX_FILE_BYTES:,} bytes")
        return text

    def _project(self, source: MainSource) -> Facts:
        """What the main source says, with the key of that source."""
        place, earlier = source.place, self.earlier
        edits = hashlib.sha256(repr(source.edits).encode()).hexdigest()[:12] if source.edits else ""
        key = (
            " ".join(filter(None, [place.key, source.folder, edits])) if isinstance(place, Download) else "."
        )
        if local := self.local or (None if isinstance(place, Download) else place):
            try:
                project, evidence = _read_local(local, source)
            except BadArchive as error:
                path = local.folder if isinstance(local, WorkingTree) else local
                if not self.local and path.is_file() and not is_archive(path.name):
                    return Facts()  # a single file, which the spec's own phases install
                raise ToolError(
                    f"cannot read the source: {error.message}", Location(path), "check the file"
                ) from None
            return Facts(project=project, project_key=key + (_LOCAL if key != "." else ""), evidence=evidence)
        assert isinstance(place, Download)
        is_same = earlier.project_key.removesuffix(_LOCAL) == key
        is_surveyed = earlier.evidence is not None and earlier.evidence.version == SURVEY_VERSION
        is_at_hand = not place.url.startswith(REPOSITORY) and place.key not in self.wrong | self.failed
        if is_at_hand and not (earlier.project_key == key and is_surveyed):
            with self.asking(place.key):
                path = self._file(place)
                project, evidence = _read_download(path, path.stat().st_mtime_ns, source)
                return Facts(project=project, project_key=key, evidence=evidence)
        if is_same:
            self.failed.pop(place.key, None)
            return earlier
        # What the last source said stays until the new one is read, so that no bound is lost.
        return Facts(project=earlier.project, evidence=earlier.evidence)
