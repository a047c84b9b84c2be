"""The local channel that builds go into. It holds only whole packages, whenever a run is ended."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rattler import Version

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import copy_durably, digest_of, replace_file, write_files
from feedstock_tool.runner.channel.index.indexer import Indexer
from feedstock_tool.runner.channel.index.patches import edits_in
from feedstock_tool.runner.channel.index.store import Folder
from feedstock_tool.runner.channel.index.subdir import Subdir
from feedstock_tool.runner.channel.listing import LISTING, Record, records_in
from feedstock_tool.runner.channel.package_files import index_of
from feedstock_tool.runner.channel.records import STATE, JobRecord, read_record


def _rank(package: Path) -> tuple[str, tuple[Version, int]]:
    """A package's name, and the version and build number that a solver orders it by."""
    index = index_of(package)
    return index.name.normalized, (index.version, index.build_number)


class _Batch(NamedTuple):
    """What is kept in memory while many jobs are added under one lock."""

    records: dict[str, JobRecord]
    rebuilt: list[Path]


class LocalChannel:
    """The folder that jobs put their packages in. Constructing this object writes nothing."""

    def __init__(self, folder: Path, platform: str, cards: Collection[str] = ()) -> None:
        self._cards = cards
        self.folder = folder.resolve()
        self.platform = platform
        self.notes: list[str] = []  # what the user should hear of the indexing
        self._store = Folder(self.folder)
        self._unfinished = self.folder / STATE / "unfinished"
        self._batch: _Batch | None = None

    @property
    def url(self) -> str:
        return self.folder.as_uri()

    def log_path(self, job_id: str) -> Path:
        return self.folder / "logs" / f"{job_id}.log"

    def records(self) -> list[Record]:
        """The record of each package in the channel's index; none after a change that was cut off."""
        if self._unfinished.exists():
            with self._store.alone():  # which waits for another run's change
                if self._unfinished.exists():
                    return []
        found = []
        for path in sorted(self.folder.glob(f"*/{LISTING}")):
            try:
                listed = records_in(json.loads(path.read_bytes()))
            except ValueError:
                raise ToolError(
                    "the channel's index is damaged", Location(path), "run `feedstock-tool index`"
                ) from None
            for name, record in listed.items():
                found.append(record | {"fn": name, "subdir": path.parent.name})
        return found

    def withdrawn(self) -> dict[str, str]:
        """Why each package was withdrawn, by its path in the channel."""
        subdirs = Indexer(self._store).read()
        return {f"{subdir.name}/{file}": why for subdir in subdirs for file, why in subdir.reasons().items()}

    def withdraw(self, reasons: Mapping[str, str]) -> None:
        """Takes packages out of the index. The reasons are given by their paths in the channel."""

        def change(subdirs: Sequence[Subdir]) -> None:
            for subdir in subdirs:
                for file in (file for file in subdir.packages if f"{subdir.name}/{file}" in reasons):
                    subdir.withdraw(file, reasons[f"{subdir.name}/{file}"])

        Indexer(self._store).update(change)

    def follow_patches(self, published: Mapping[str, Record]) -> None:
        """Gives the copies of published packages the records that they have in that channel."""
        listed = {f"{record['subdir']}/{record['fn']}": record for record in self.records()}
        edits = {
            name: fields
            for name, record in listed.items()
            if published.get(name, {}).get("sha256") == record["sha256"]
            and (fields := edits_in(published[name], record))
        }

        def change(subdirs: Sequence[Subdir]) -> None:
            for subdir in subdirs:
                for file in subdir.packages:
                    subdir.patches.change(file, edits.get(f"{subdir.name}/{file}", {}))

        if edits:
            Indexer(self._store).update(change)

    def rename_job(self, old: str, new: str) -> None:
        with self._store.alone():
            for kind in ("failed-on-gpu", "jobs"):
                if (path := self.folder / STATE / kind / f"{old}.json").exists():
                    path.rename(path.with_name(f"{new}.json"))

    def record_of(self, job_id: str) -> JobRecord | None:
        return read_record(self.folder / STATE / "jobs" / f"{job_id}.json")

    def holds(self, record: JobRecord) -> bool:
        files = ((self.folder / name, sha256) for name, sha256 in record.packages.items())
        return all(path.is_file() and digest_of(path) == sha256 for path, sha256 in files)

    def job_records(self) -> dict[str, JobRecord]:
        if self._batch:
            return dict(self._batch.records)
        paths = sorted((self.folder / STATE / "jobs").glob("*.json"))
        return {path.stem: record for path in paths if (record := read_record(path))}

    def makers(self, names: Iterable[str]) -> dict[str, Mapping[str, str]]:
        """The jobs that made some of these files, each with all its packages."""
        wanted = set(names)
        return {id: r.packages for id, r in self.job_records().items() if wanted & r.packages.keys()}

    def add(self, packages: Iterable[Path], job_id: str = "", record: JobRecord | None = None) -> list[Path]:
        """Copies packages in from folders named for their platform, and indexes the channel."""
        targets = {package: self.folder / package.parent.name / package.name for package in packages}
        rebuilt = [new for old, new in targets.items() if new.exists() and digest_of(new) != digest_of(old)]
        with self._changing(rebuilt=rebuilt):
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
        for id, other in self.job_records().items() if len(record.packages) > 1 else ():
            shared = {name: sha256 for name, sha256 in record.packages.items() if name in other.packages}
            if shared and id != job_id:
                self.note(id, replace(other, packages={**other.packages, **shared}))

    def set_aside(self, packages: Iterable[Path]) -> None:
        """Moves packages out of the channel, into its state."""
        with self._changing():
            for package in packages:
                self._set_aside(package)

    def forget(self, job_id: str) -> None:
        """Forgets a job, and sets aside the packages that no other job made."""
        with self._changing():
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
        replace_file(self.folder / STATE / "jobs" / f"{job_id}.json", record.content())
        if self._batch:
            self._batch.records[job_id] = record

    def note_later_build(self, job_id: str, outcome: str, failed_inputs: str = "") -> None:
        """Notes what became of a build that has not replaced the job's packages, if it has any."""
        with self._store.alone():
            if record := self.record_of(job_id):
                failed_alike = record.failed_again or failed_inputs == record.inputs
                self.note(job_id, replace(record, later_build=outcome, failed_again=failed_alike))

    def gpu_failure_of(self, job_id: str) -> JobRecord | None:
        return read_record(self.folder / STATE / "failed-on-gpu" / f"{job_id}.json")

    def note_gpu_failure(self, job_id: str, record: JobRecord) -> None:
        with self._store.alone():
            write_files(self.folder / STATE / "failed-on-gpu", {f"{job_id}.json": record.content()})

    def forget_gpu_failure(self, job_id: str) -> None:
        (self.folder / STATE / "failed-on-gpu" / f"{job_id}.json").unlink(missing_ok=True)

    @contextmanager
    def indexing_once(self) -> Iterator[None]:
        """Lets many calls of `add` share one lock, one reading of the jobs' records and one indexing."""
        rebuilt: list[Path] = []
        with self._changing(rebuilt=rebuilt):
            self._batch = _Batch(self.job_records(), rebuilt)
            try:
                yield
            finally:
                self._batch = None

    @contextmanager
    def _changing(self, anew: bool = False, rebuilt: Collection[Path] = ()) -> Iterator[None]:
        """Locks the channel for a change, and indexes it afterwards.

        A marker file stays until the index is right, so the next run finishes what this one could not.
        A package that was withdrawn returns once it is `rebuilt`.
        """

        def restore(subdirs: Sequence[Subdir]) -> None:
            for subdir in subdirs:
                for path in (path for path in rebuilt if path.parent.name == subdir.name):
                    subdir.restore(path.name)

        if self._batch:
            yield
            self._batch.rebuilt.extend(rebuilt)
            return
        for name in (STATE, "logs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        with self._store.alone():
            indexer = Indexer(self._store, [self.platform], anew or self._unfinished.exists(), self._cards)
            shutil.rmtree(self.folder / STATE / "incoming", ignore_errors=True)
            self._unfinished.touch()
            yield
            indexer.update(restore)
            self._unfinished.unlink()
        self.notes += [] if rebuilt else indexer.notes

    def reindex(self) -> None:
        with self._changing(anew=True):
            pass
