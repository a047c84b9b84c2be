"""The local channel that builds go into. It holds only whole packages, whenever a run is ended."""

import bz2
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from rattler import IndexJson, Version
from rattler.exceptions import ExtractError
from rattler.index import index_fs

from feedstock_tool.diagnostics import Location, ToolError, shown
from feedstock_tool.files import copy_durably, digest_of, write_files
from feedstock_tool.runner.channel.guards import guards_for, is_guard
from feedstock_tool.runner.channel.listing import read_listing
from feedstock_tool.runner.channel.records import STATE, JobRecord, read_record
from feedstock_tool.upstream.channels import complete

SHARDS = "repodata_shards.msgpack.zst"  # solvers prefer this index, so one that exists must be kept current


def packages_in(folder: Path) -> list[Path]:
    found = (path for pattern in ("*/*.conda", "*/*.tar.bz2") for path in folder.glob(pattern))
    return sorted(path for path in found if path.parent.name != "broken")


def index_folder(folder: Path, platform: str, anew: bool = True, with_guards: bool = False) -> None:
    for subdir in ("noarch", platform):
        (folder / subdir).mkdir(parents=True, exist_ok=True)
    # The indexer panics at a damaged package, and names no file.
    listed = {} if anew else _listed_sizes(folder)
    for package in packages_in(folder):
        if listed.get(package) != package.stat().st_size:
            check_whole(package)
    if with_guards:
        packages = packages_in(folder)
        old = {f"{path.parent.name}/{path.name}" for path in packages if is_guard(path.name)}
        wanted = guards_for(packages)
        write_files(folder, {name: wanted.get(name) for name in old.symmetric_difference(wanted)})
    try:
        complete(index_fs(folder, write_shards=any(folder.glob(f"*/{SHARDS}")), force=anew))
    except Exception as error:  # the library has no common base for them
        raise ToolError(f"cannot index {shown(folder)}: {error}", help="check the disk") from None


def _listed_sizes(folder: Path) -> dict[Path, object]:
    sizes: dict[Path, object] = {}
    for path in folder.glob("*/repodata.json"):
        with suppress(ValueError):
            sizes |= {
                path.parent / name: record.get("size")
                for name, record in read_listing(path.read_bytes()).items()
            }
    return sizes


def check_whole(package: Path) -> None:
    """Raises if a package is damaged. All of it is read, as its metadata may have survived."""
    try:
        if package.suffix == ".conda":
            with zipfile.ZipFile(package) as archive:
                if archive.testzip():
                    raise _damaged(package)
        else:
            with bz2.open(package) as stream:
                stream.seek(0, os.SEEK_END)
    except (OSError, EOFError, zipfile.BadZipFile):
        raise _damaged(package) from None
    _rank(package)


def _damaged(package: Path) -> ToolError:
    return ToolError(f"{shown(package)} is no whole package", help="remove it from the channel")


def _rank(package: Path) -> tuple[str, tuple[Version, int]]:
    """A package's name, and the version and build number that a solver orders it by."""
    try:
        index = IndexJson.from_package_archive(package)
    except (OSError, ExtractError):
        raise _damaged(package) from None
    return index.name.normalized, (index.version, index.build_number)


class LocalChannel:
    """The folder that jobs put their packages in. Constructing this object writes nothing."""

    def __init__(self, folder: Path, platform: str) -> None:
        self.folder = folder.resolve()
        self.platform = platform
        self._unfinished = self.folder / STATE / "unfinished"

    @property
    def url(self) -> str:
        return self.folder.as_uri()

    def log_path(self, job_id: str) -> Path:
        return self.folder / "logs" / f"{job_id}.log"

    def records(self) -> list[dict[str, object]]:
        """The record of each package in the channel's index; none while a change is unfinished."""
        if self._unfinished.exists():
            return []
        found = []
        for path in sorted(self.folder.glob("*/repodata.json")):
            try:
                listed = read_listing(path.read_bytes())
            except ValueError:
                raise ToolError(
                    "the channel's index is damaged", Location(path), "run `feedstock-tool index`"
                ) from None
            for name, record in listed.items():
                found.append(record | {"fn": name, "subdir": path.parent.name})
        return found

    def record_of(self, job_id: str) -> JobRecord | None:
        return read_record(self.folder / STATE / "jobs" / f"{job_id}.json")

    def holds(self, record: JobRecord) -> bool:
        files = ((self.folder / name, sha256) for name, sha256 in record.packages.items())
        return all(path.is_file() and digest_of(path) == sha256 for path, sha256 in files)

    def job_records(self) -> dict[str, JobRecord]:
        paths = sorted((self.folder / STATE / "jobs").glob("*.json"))
        return {path.stem: record for path in paths if (record := read_record(path))}

    def makers(self, names: Iterable[str]) -> dict[str, Mapping[str, str]]:
        """The jobs that made some of these files, each with all its packages."""
        wanted = set(names)
        return {id: r.packages for id, r in self.job_records().items() if wanted & r.packages.keys()}

    def add(self, packages: Iterable[Path], job_id: str = "", record: JobRecord | None = None) -> list[Path]:
        """Copies packages in from folders named for their platform, and indexes the channel."""
        targets = {package: self.folder / package.parent.name / package.name for package in packages}
        with self._changing(anew=any(target.exists() for target in targets.values())):
            stage = self.folder / STATE / "incoming"
            try:
                stage.mkdir()
                for number, package in enumerate(targets):
                    copy_durably(package, stage / str(number))
                if record:  # first, since it counts only once its packages are there
                    for path in set(self._superseded(job_id, targets)).difference(targets.values()):
                        self._set_aside(path)
                    self._share(job_id, record)
                    self.note(job_id, record)
                for number, target in enumerate(targets.values()):
                    target.parent.mkdir(exist_ok=True)
                    (stage / str(number)).replace(target)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
        return list(targets.values())

    def _superseded(self, job_id: str, packages: Iterable[Path]) -> list[Path]:
        """The job's earlier files that a solver could prefer, as after a version is taken back."""
        ranks = dict(map(_rank, packages))
        found = {path: _rank(path) for path in self._own_packages(job_id)}
        return [path for path, (name, rank) in found.items() if name in ranks and rank >= ranks[name]]

    def _share(self, job_id: str, record: JobRecord) -> None:
        """Updates other jobs' records for the packages that this job has made again.

        Several jobs may make one output, as each Python's job makes a library; the last one's file stays.
        """
        for id, other in self.job_records().items():
            shared = {name: sha256 for name, sha256 in record.packages.items() if name in other.packages}
            if shared and id != job_id and len(record.packages) > 1:
                self.note(id, replace(other, packages={**other.packages, **shared}))

    def withdraw(self, job_id: str) -> None:
        """Forgets a job, and sets aside the packages that no other job made."""
        with self._changing(anew=False):
            for path in self._own_packages(job_id):
                self._set_aside(path)
            (self.folder / STATE / "jobs" / f"{job_id}.json").unlink(missing_ok=True)

    def _own_packages(self, job_id: str) -> list[Path]:
        record = self.record_of(job_id)
        own = (name for name in (record.packages if record else ()) if list(self.makers([name])) == [job_id])
        return [path for name in own if (path := self.folder / name).exists()]

    def _set_aside(self, package: Path) -> None:
        package.replace(self.folder / STATE / f"{package.name}.replaced")

    def note(self, job_id: str, record: JobRecord) -> None:
        write_files(self.folder / STATE / "jobs", {f"{job_id}.json": record.content()})

    def gpu_failure_of(self, job_id: str) -> JobRecord | None:
        return read_record(self.folder / STATE / "failed-on-gpu" / f"{job_id}.json")

    def note_gpu_failure(self, job_id: str, record: JobRecord) -> None:
        with FileLock(self.folder / ".lock"):
            write_files(self.folder / STATE / "failed-on-gpu", {f"{job_id}.json": record.content()})

    def forget_gpu_failure(self, job_id: str) -> None:
        (self.folder / STATE / "failed-on-gpu" / f"{job_id}.json").unlink(missing_ok=True)

    @contextmanager
    def _changing(self, anew: bool) -> Iterator[None]:
        """Locks the channel for a change, and indexes it afterwards.

        A marker file stays until the index is right, so the next run finishes what this one could not.
        """
        for name in (STATE, "logs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if self._unfinished.exists():
                shutil.rmtree(self.folder / STATE / "incoming", ignore_errors=True)
                for path in self.folder.glob("*/repodata*"):
                    path.unlink()
            self._unfinished.touch()
            yield
            index_folder(self.folder, self.platform, anew, with_guards=True)
            self._unfinished.unlink()

    def reindex(self) -> None:
        with self._changing(anew=True):
            pass
