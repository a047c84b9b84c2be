"""The releases of a project on the package index, and how a user asks for one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from feedstock_tool.archives import is_archive
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.project.machine import admits_python
from feedstock_tool.upstream.index import IndexFile, index_files

PREFIX = "pypi:"
_USABLE_WHEEL = re.compile(
    r"-([\w.]*\.)?(cp|py)3[\w.]*-(cp3\d+|abi3|none)-(any|(many)?linux|macosx)[\w.]*\.whl$"
)


@dataclass(frozen=True)
class ReleaseFile:
    name: str
    checksum: tuple[str, str] | None  # the algorithm, and the digest in hex

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


@dataclass(frozen=True)
class IndexRelease:
    """One version of a project, with the files from which a conda package can be made."""

    project: str
    version: str
    files: tuple[ReleaseFile, ...]
    requires_python: str = ""
    is_yanked: bool = False

    @property
    def path(self) -> Path:
        """What stands for the release in a message, where a spec has its file."""
        return Path(PREFIX + self.project)

    @property
    def sdist(self) -> ReleaseFile | None:
        sdists = (file for file in self.files if not file.is_wheel)
        return min(sdists, key=lambda file: not file.name.endswith(".tar.gz"), default=None)

    @property
    def wheels(self) -> list[ReleaseFile]:
        return [file for file in self.files if file.is_wheel]

    @property
    def is_ordinary(self) -> bool:
        """Whether it may be taken without being asked for by its version."""
        return not self.is_yanked and not Version(self.version).is_prerelease

    def address(self, file: ReleaseFile) -> str:
        """The file's path on the index, in the form that holds no hash."""
        kind = file.name.split("-")[-3] if file.is_wheel else "source"
        return f"/packages/{kind}/{self.project[0]}/{self.project}/{file.name}"

    def supports(self, python: str) -> bool:
        return admits_python(self.requires_python, python.removesuffix("t"))


@dataclass(frozen=True)
class Request:
    """What `pypi:NAME[EXTRA]==VERSION` asks for."""

    project: str
    versions: str = ""  # a range in the index's spelling
    extras: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Request":
        error = UsageError(f"{text} names no project", help=f"write {PREFIX}NAME or {PREFIX}NAME==VERSION")
        try:
            parsed = Requirement(text.removeprefix(PREFIX))
        except InvalidRequirement:
            raise error from None
        if parsed.url or parsed.marker:
            raise error
        return cls(
            canonicalize_name(parsed.name),
            str(parsed.specifier),
            tuple(sorted(map(canonicalize_name, parsed.extras))),
        )

    @property
    def is_exact(self) -> bool:
        return re.fullmatch(r"===?[^,*]+", self.versions) is not None

    def admits(self, release: IndexRelease) -> bool:
        is_in_range = SpecifierSet(self.versions).contains(release.version, prereleases=True)
        return is_in_range and (self.is_exact or release.is_ordinary)

    def __str__(self) -> str:
        return self.project + self.versions


def releases_of(project: str) -> list[IndexRelease]:
    """The newest comes first. A release counts as yanked once all of its files are."""
    by_version: dict[Version, list[IndexFile]] = {}
    for file in filter(_is_usable, index_files(project)):
        try:
            by_version.setdefault(Version(file.version), []).append(file)
        except InvalidVersion:
            continue
    return [_release(project, str(v), by_version[v]) for v in sorted(by_version, reverse=True)]


def _is_usable(file: IndexFile) -> bool:
    if not re.fullmatch(r"[\w.+!-]+", file.name, re.ASCII):
        return False
    return bool(_USABLE_WHEEL.search(file.name)) if file.name.endswith(".whl") else is_archive(file.name)


def _release(project: str, version: str, listed: Sequence[IndexFile]) -> IndexRelease:
    files = [file for file in listed if not file.is_yanked] or listed
    kept = tuple(ReleaseFile(f.name, _checksum(f)) for f in sorted(files, key=lambda file: file.name))
    return IndexRelease(project, version, kept, files[0].requires_python, files[0].is_yanked)


def _checksum(file: IndexFile) -> tuple[str, str] | None:
    return next(
        ((name, file.hashes[name]) for name in ("sha256", "sha512", "md5") if name in file.hashes), None
    )


def newest_release(request: Request, pythons: Iterable[str]) -> IndexRelease:
    """The newest release that was asked for. One that supports a Python of the matrix goes first."""
    releases = releases_of(request.project)
    if not releases:
        raise unknown_project(request.project)
    fitting = list(filter(request.admits, releases))
    if not fitting:
        kind = "release" if request.is_exact else "stable release"
        newest = ", ".join(r.version + (" (yanked)" if r.is_yanked else "") for r in releases[:5])
        raise ToolError(
            f"the package index has no {kind} of {request}",
            help=f"name one with ==; the newest are {newest}",
        )
    return next((r for r in fitting if any(map(r.supports, pythons))), fitting[0])


def unknown_project(project: str) -> ToolError:
    if index_files(project):
        return ToolError(
            f"the package index has no sdist of {project}, and no wheel for CPython 3 on Linux or macOS"
        )
    return ToolError(f"the package index has no project {project}", help="check the name, and PIP_INDEX_URL")
