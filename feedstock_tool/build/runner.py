"""Runs the planned jobs one after another, and puts what they make into the channel."""

import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from feedstock_tool.build.channel import LocalChannel, capability_packages
from feedstock_tool.build.conda_build import find_conda_build, run_job, source_cache
from feedstock_tool.build.plan import recipe_environment
from feedstock_tool.build.sources import prefetch
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import has_package, native_platform

_TAIL_LINES = 25


class Status(StrEnum):
    PLANNED = "planned"
    BUILT = "built"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    job: Job
    status: Status
    seconds: float = 0.0
    packages: tuple[Path, ...] = ()
    log: Path | None = None
    problem: str = ""


class Progress(Protocol):
    def announce(self, message: str) -> None: ...

    def activity(self, line: str) -> None: ...


def build(
    jobs: Sequence[OrderedJob], output: Path, channels: Sequence[str], settings: Settings, progress: Progress
) -> Iterator[Result]:
    """The first failure ends the run."""
    native = native_platform()
    if foreign := next((entry.job.platform for entry in jobs if entry.job.platform != native), None):
        raise UsageError(f"this machine cannot build for {foreign}", help=f"add --platform {native}")
    if v1 := next((entry.job.feedstock for entry in jobs if entry.job.feedstock.is_v1), None):
        raise UsageError(
            f"`build` runs only meta.yaml, and {v1.name} has recipe.yaml", help="use rattler-build"
        )
    program = find_conda_build(progress.announce)
    channel = LocalChannel(output, native)
    _supply_capability_package([entry.job for entry in jobs], channel, channels, progress)
    failed = False
    for number, job in enumerate((entry.job for entry in jobs), 1):
        if failed:
            yield Result(job, Status.NOT_RUN)
            continue
        progress.announce(f"[{number}/{len(jobs)}] {job.id}")
        started = time.monotonic()
        packages, problem = _attempt(program, job, channel, channels, settings, progress)
        failed = bool(problem)
        status = Status.FAILED if failed else Status.BUILT
        yield Result(job, status, time.monotonic() - started, packages, channel.log_path(job.id), problem)


def _supply_capability_package(
    jobs: Sequence[Job], channel: LocalChannel, channels: Sequence[str], progress: Progress
) -> None:
    names = {r.name for job in jobs for output in job.outputs for r in output.required()}
    if CAPABILITY_PACKAGE in names and not has_package([channel.url, *channels], CAPABILITY_PACKAGE):
        progress.announce(f"the channels have no {CAPABILITY_PACKAGE}; adding it to the local one")
        with tempfile.TemporaryDirectory() as scratch:
            channel.add(capability_packages(Path(scratch)))


def _attempt(
    program: Path,
    job: Job,
    channel: LocalChannel,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
) -> tuple[tuple[Path, ...], str]:
    """The packages that entered the channel, or what went wrong."""
    tail: deque[str] = deque(maxlen=_TAIL_LINES)

    def on_line(line: str) -> None:
        if line.strip():
            tail.append(line.rstrip())
            progress.activity(line)

    with (
        channel.log_path(job.id).open("w", encoding="utf-8", buffering=1) as log,
        tempfile.TemporaryDirectory(dir=cache_folder("work"), ignore_cleanup_errors=True) as scratch,
    ):
        try:
            prefetch(job, source_cache())
        except ToolError as error:
            log.write(error.describe() + "\n")
            return (), error.describe()
        environment = recipe_environment(settings)
        status, packages = run_job(
            program, job, Path(scratch), [channel.url, *channels], environment, log, on_line
        )
        if status:
            return (), "\n".join([f"conda-build exited with status {status}; its log ends:", *tail])
        made = sorted(package.name.rsplit("-", 2)[0] for package in packages)
        planned = sorted(output.name for output in job.outputs)
        if made != planned and all(map(is_static, planned)):
            return (
                (),
                f"conda-build made {', '.join(made) or 'nothing'}, and not {', '.join(planned)}",
            )
        return tuple(channel.add(packages)), ""
