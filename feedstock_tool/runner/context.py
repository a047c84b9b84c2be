"""What all the jobs of a run share, and what earlier runs left them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.credentials import Secrets, without_credentials
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner import sources
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.channel.records import JobRecord, read_record
from feedstock_tool.runner.costs import costs_of
from feedstock_tool.runner.inputs import first_inputs_digest, inputs_digest, inputs_of
from feedstock_tool.runner.published.jobs import Published
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.shards import Shard
from feedstock_tool.runner.solve.solver import Solver
from feedstock_tool.runner.watch.record import CALLS, CompilerCall, read_calls
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.logins import stored_secrets

FAILED_ON_GPU = "its last GPU test failed"
_REHEARSAL = "rehearsal"  # in the name of its log


@dataclass(frozen=True)
class Options:
    at_once: int | None = None  # by default, what the machine can bear
    keep_going: bool = False
    seconds: float | None = None  # for each job
    sources: Mapping[str, Path] = field(default_factory=dict)
    gpu_test: bool = False
    force: bool = False
    compile_cache: bool = True
    rehearse: bool = False
    shard: Shard | None = None  # a rehearsal that really compiles this share of the costly files
    shard_folder: Path | None = None  # a further remote storage of the compile cache
    # On a cluster's node: the compile cache's shared folder, and its one job's sources by their index.
    compile_store: Path | None = None
    fetched_sources: Mapping[int, Path] = field(default_factory=dict)
    is_unattended: bool = False  # the job outlives its command, so its recipe may change with nobody watching


@dataclass(frozen=True)
class Rehearsal:
    """What the rehearsals of a run leave for the jobs that need them. It ends with the run."""

    channel: LocalChannel  # in a temporary folder
    needs: Mapping[str, Sequence[str]]
    with_stand_ins: set[str] = field(default_factory=set)  # the jobs whose packages cannot be used
    unfinished: set[str] = field(default_factory=set)  # those that could not make their packages

    def needs_stand_ins(self, job: Job) -> bool:
        return not self.with_stand_ins.isdisjoint(self.needs[job.id])


@dataclass(frozen=True)
class Run:
    channel: LocalChannel
    solver: Solver
    settings: Settings
    options: Options
    # For each job that compiles against the packages of others in this run: all the jobs that it needs.
    suppliers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    published: Published | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    rehearsal: Rehearsal | None = None

    @property
    def folders(self) -> list[str]:
        """The addresses of the channels that hold the packages of earlier jobs."""
        return [self.rehearsal.channel.url, self.channel.url] if self.rehearsal else [self.channel.url]

    def log_path(self, job: Job) -> Path:
        kind = self.options.shard or _REHEARSAL
        return self.channel.log_path(f"{job.id}.{kind}" if self.rehearsal else job.id)

    def calls_path(self, job: Job) -> Path:
        """The record of the job's compiler calls."""
        return self.log_path(job).with_suffix(CALLS)

    def earlier_calls(self, job: Job) -> list[list[CompilerCall]]:
        """The job's costs, and the records of its last build and rehearsal. One that is missing is empty."""
        logs = map(self.channel.log_path, (job.id, f"{job.id}.{_REHEARSAL}"))
        return [costs_of(self.channel, job), *(read_calls(log.with_suffix(CALLS)) for log in logs)]

    @property
    def secrets(self) -> Secrets:
        return Secrets(
            [*self.solver.channels, self.settings.compile_cache_remote, self.settings.publish_to],
            stored_secrets(),
        )

    def inputs(self, job: Job, like: JobRecord | None = None) -> str:
        """The digest of a job's inputs, in the format of the record that it is to be compared with."""
        return (first_inputs_digest if like and like.format == 1 else inputs_digest)(self._inputs(job))

    def _inputs(self, job: Job) -> dict[str, object]:
        channels = list(map(without_credentials, self.solver.names))  # a new password changes nothing
        return inputs_of(job, sources.given_for(job, self.options.sources), channels, self.channel.folder)

    def downloads(self, job: Job) -> dict[int, Path]:
        """The job's sources that are fetched for the build tool, by their index."""
        given, ahead = sources.given_for(job, self.options.sources), self.options.fetched_sources
        return {
            **sources.prefetch(job, sources.source_cache(), self.settings.mirrors, [*given, *ahead]),
            **ahead,
        }

    def finished(self, job: Job) -> JobRecord | None:
        """The record of an earlier build of the job, if it is current and its packages are in the channel."""
        record = None if self.options.force else self.channel.record_of(job.id)
        is_sound = record and not record.failed_again and self._is_current(job, record)
        return record if record and is_sound and self.channel.holds(record) else None

    def compiled(self, job: Job, kept: Path) -> JobRecord | None:
        """The record of packages that were compiled from the same inputs, and never passed their tests."""
        record = None if self.options.force else read_record(kept / "record.json")
        is_whole = record and all((kept / name).is_file() for name in record.packages)
        return record if record and is_whole and self._is_current(job, record) else None

    def failed_on_gpu(self, job: Job) -> bool:
        """Whether packages from the same inputs failed their GPU test, and have not passed it since."""
        record = self.channel.gpu_failure_of(job.id)
        return record is not None and self._is_current(job, record)

    def _is_current(self, job: Job, record: JobRecord) -> bool:
        suppliers = self.suppliers.get(job.id)
        records = {id: self.channel.record_of(id) for id in record.built_with}
        return (
            record.inputs == self.inputs(job, record)
            and not (self.published and self.published.withdrawn.keys() & set(record.built_with_copies))
            and not (suppliers and records.keys().isdisjoint(suppliers))
            and all(now and now.packages == record.built_with[id] for id, now in records.items())
        )

    def result(self, job: Job, status: Status, record: JobRecord) -> Result:
        packages = tuple(self.channel.folder / name for name in record.packages)
        log = self.channel.log_path(job.id)
        return Result(
            job,
            status,
            packages=packages,
            log=log if log.exists() else None,
            device_code=record.device_code,
            warnings=list(
                dict.fromkeys([*record.warnings, *([FAILED_ON_GPU] if self.failed_on_gpu(job) else [])])
            ),
        )


def suppliers_of(jobs: Sequence[OrderedJob]) -> dict[str, Sequence[str]]:
    made = {entry.job.id: {output.name for output in entry.job.outputs} for entry in jobs}
    suppliers: dict[str, Sequence[str]] = {}
    for entry in jobs:
        used = {r.name for output in entry.job.outputs for r in output.required("build", "host")}
        if any(used.intersection(made.get(id, ())) for id in entry.needs):
            suppliers[entry.job.id] = entry.needs
    return suppliers
