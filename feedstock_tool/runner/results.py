"""What became of a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.findings import Finding, faults_of
from feedstock_tool.runner.solve.solver import Solved
from feedstock_tool.runner.watch.estimate import Estimate
from feedstock_tool.runner.watch.record import Counts


class Status(StrEnum):
    PLANNED = "planned"
    BUILT = "built"
    REHEARSED = "rehearsed"
    SHARDED = "sharded"  # one shard's files are in the compile cache
    SKIPPED = "skipped"  # an earlier run built it from the same inputs, or it is published
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    job: Job
    status: Status
    seconds: float = 0.0
    packages: tuple[Path, ...] = ()
    published: Sequence[str] = ()  # the paths of its packages in the channel of `publish-to`
    log: Path | None = None
    problem: str = ""
    failure: Stage | None = None
    faults: Sequence[Finding] = ()  # what the problem consists of
    device_code: Sequence[str] = ()
    warnings: Sequence[str] = ()
    gpu_test: str = ""
    is_kept: bool = False  # whether `debug` can open the failed job
    # In a dry run, the version of each package, by output and by environment.
    solved: Solved = field(default_factory=dict)
    compile_cache: Counts = field(default_factory=Counts)
    calls: Path | None = None  # the record of its compiler calls
    unchecked: Sequence[str] = ()  # what a rehearsal could not check
    estimate: Estimate | None = None  # of the real build, after a rehearsal

    @classmethod
    def of_failure(cls, job: Job, failure: Failure, log: Path | None = None) -> "Result":
        gpu_test = "failed" if failure.stage is Stage.GPU_TEST else ""
        problem, faults = failure.describe(), faults_of(failure)
        return cls(
            job,
            Status.FAILED,
            log=log,
            problem=problem,
            failure=failure.stage,
            faults=faults,
            gpu_test=gpu_test,
        )

    @property
    def label(self) -> str:
        return f"{self.status} ({self.failure})" if self.failure else self.status
