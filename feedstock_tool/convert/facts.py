"""What a spec does not say: the questions that a conversion raises, and the answers that were found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.convert.evidence import Evidence
from feedstock_tool.project.model import Project
from feedstock_tool.upstream.releases import IndexRelease
from feedstock_tool.upstream.working_trees import WorkingTree

Checksum = tuple[str, str]  # the algorithm, and the digest in hex
OFFLINE = "--offline"  # as the cause for which a question has no answer
REPOSITORY = "git+"  # begins the URL of a `Download` that only `--source` can supply


@dataclass(frozen=True)
class Download:
    """A file to fetch, with the spec's hash of it or of its unpacked tree. A PyPI file's URL has no host."""

    url: str
    checksum: Checksum | None = None
    of_tree: bool = False
    keeps_root: bool = False

    @property
    def key(self) -> str:
        return " ".join([self.url, *(self.checksum or ())])


@dataclass(frozen=True)
class PatchDownload:
    file: Download
    is_normalised: bool  # the hash is `fetchpatch`'s

    @property
    def key(self) -> str:
        return self.file.key


@dataclass(frozen=True)
class Release:
    """Asks which version of the PyPI `project` has a file with this sha256.

    The spec takes that version from `setting`, such as `jaxlib.version`.
    """

    setting: str
    project: str
    sha256: str


@dataclass(frozen=True)
class MainSource:
    place: Download | Path | WorkingTree
    folder: str  # of the project, inside it
    edits: tuple[tuple[str, str, str], ...] = ()  # a build file, some text, and what the spec makes of it


@dataclass(frozen=True)
class Extra:
    """An optional part of a dependency, as in `uvicorn[standard]`."""

    project: str
    extra: str
    versions: str = ""  # the dependency's range, in the index's spelling

    @property
    def key(self) -> str:
        return f"{self.project}[{self.extra}]{self.versions}"


Question = Download | PatchDownload | Release | MainSource | Extra


@dataclass(frozen=True)
class Facts:
    sha256: Mapping[str, str] = field(default_factory=dict)  # by the key of a download that fits its hash
    patches: Mapping[str, str] = field(default_factory=dict)  # by key, as they were downloaded
    versions: Mapping[str, str] = field(default_factory=dict)  # by the sha256 of a PyPI file
    project: Project | None = None
    project_key: str = ""  # of the source that it was read from; empty if that is not the spec's own
    channel: Mapping[str, bool] = field(default_factory=dict)  # whether it has each name
    # By key: what was downloaded and is not what the spec describes, and what could not be had at all.
    wrong: Mapping[str, str] = field(default_factory=dict)
    failed: Mapping[str, str] = field(default_factory=dict)
    evidence: Evidence | None = None  # from the same source as `project`
    namesakes: Mapping[str, str] = field(default_factory=dict)  # what else the channel means by a name
    extras: Mapping[str, str] = field(default_factory=dict)  # by key: its requirements, one on each line
    release: IndexRelease | None = None  # that of a package which comes from the index, and has no spec
