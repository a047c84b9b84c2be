"""What all the jobs of a run share, and what earlier runs left them."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.build import sources
from feedstock_tool.build.channel import LocalChannel
from feedstock_tool.build.environments import Solver
from feedstock_tool.build.results import Result, Status
from feedstock_tool.build.state import JobRecord, inputs_of, read_record
from feedstock_tool.recipe.model import Job
from feedstock_tool.settings import Settings


@dataclass(frozen=True)
class Options:
    at_once: int | None = None  # by default, what the machine can bear
    keep_going: bool = False
    seconds: float | None = None  # for each job
    sources: Mapping[str, Path] = field(default_factory=dict)
    gpu_test: bool = False
    force: bool = False


@dataclass(frozen=True)
class Run:
    channel: LocalChannel
    solver: Solver
    settings: Settings
    options: Options
    stop: threading.Event = field(default_factory=threading.Event)

    def inputs(self, job: Job) -> str:
        return inputs_of(
            job, sources.given_for(job, self.options.sources), self.solver.channels, self.channel.folder
        )

    def finished(self, job: Job) -> JobRecord | None:
        """The record of an earlier build that still stands."""
        record = None if self.options.force else self.channel.record_of(job.id)
        if record and record.inputs == self.inputs(job) and self._has_the_same(record.built_with):
            return record if self.channel.holds(record) else None
        return None

    def compiled(self, kept: Path, inputs: str) -> JobRecord | None:
        """The record of packages that were compiled from the same inputs, and never passed their tests."""
        record = read_record(kept / "record.json")
        is_current = record and record.inputs == inputs and self._has_the_same(record.built_with)
        return (
            record
            if record and is_current and all((kept / name).is_file() for name in record.packages)
            else None
        )

    def _has_the_same(self, made: Mapping[str, Mapping[str, str]]) -> bool:
        return all(
            (now := self.channel.record_of(id)) and now.packages == packages for id, packages in made.items()
        )

    def result(self, job: Job, status: Status, record: JobRecord) -> Result:
        packages = tuple(self.channel.folder / name for name in record.packages)
        log = self.channel.log_path(job.id)
        return Result(
            job,
            status,
            0,
            packages,
            log if log.exists() else None,
            device_code=record.device_code,
            warnings=record.warnings,
        )
