"""Runs the planned jobs side by side, each after those that it needs."""

import queue
import tempfile
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from feedstock_tool.build.attempt import attempt
from feedstock_tool.build.channel import LocalChannel, capability_packages
from feedstock_tool.build.environments import Solver
from feedstock_tool.build.preflight import conflicts
from feedstock_tool.build.resources import Resources
from feedstock_tool.build.results import Result, Status
from feedstock_tool.build.run import Options, Run, suppliers_of
from feedstock_tool.build.sources import check_given
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.diagnostics import UsageError
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.channels import native_platform

__all__ = ["Options", "Progress", "Result", "Status", "build", "dry_run"]
_SOLVING = "solving"
_HEAD_START = 10  # seconds in which the first job runs alone, so that a plain fault shows only once
_SECONDS_TO_STOP = 10


class Progress(Protocol):
    def announce(self, message: str) -> None: ...

    def activity(self, task: str, line: str) -> None: ...

    def finish(self, task: str) -> None: ...


def dry_run(
    jobs: Sequence[OrderedJob],
    output: Path,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
    options: Options,
) -> list[Result]:
    """Writes nothing to the channel."""
    run = Run(
        LocalChannel(output, native_platform()), Solver(channels), settings, options, suppliers_of(jobs)
    )
    check_given((entry.job for entry in jobs), options.sources)
    known, _ = _before_building(run, jobs, progress)
    return [known.get(entry.job.id) or Result(entry.job, Status.PLANNED) for entry in jobs]


def build(
    jobs: Sequence[OrderedJob],
    output: Path,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
    options: Options | None = None,
) -> Iterator[Result]:
    """Each result as it comes. After a failure, the jobs that are running still finish."""
    native, options = native_platform(), options or Options()
    if foreign := next((entry.job.platform for entry in jobs if entry.job.platform != native), None):
        raise UsageError(f"this machine cannot build for {foreign}", help=f"add --platform {native}")
    check_given((entry.job for entry in jobs), options.sources)
    run = Run(LocalChannel(output, native), Solver(channels), settings, options, suppliers_of(jobs))
    run.channel.add([])
    known, lacks_capability_package = _before_building(run, jobs, progress)
    if lacks_capability_package:
        progress.announce(f"the channels have no {CAPABILITY_PACKAGE}; adding it to the local one")
        with tempfile.TemporaryDirectory() as scratch:
            run.channel.add(capability_packages(Path(scratch)))
    if options.gpu_test:  # those that are built still have that test to run
        known = {id: result for id, result in known.items() if result.status is Status.FAILED}
    yield from known.values()
    yield from _Schedule(run, jobs, known, progress).results()


def _before_building(
    run: Run, jobs: Sequence[OrderedJob], progress: Progress
) -> tuple[dict[str, Result], bool]:
    """The jobs that are done already or cannot be solved, and whether `cuda-arch` has to be supplied."""
    known: dict[str, Result] = {}
    ids = {entry.job.id for entry in jobs}
    for entry in jobs:
        if all(id in known for id in ids.intersection(entry.needs)) and (record := run.finished(entry.job)):
            known[entry.job.id] = run.result(entry.job, Status.SKIPPED, record)
    left = [entry for entry in jobs if entry.job.id not in known]
    progress.activity(_SOLVING, "reading the channels")
    is_needed = any(output.named(CAPABILITY_PACKAGE) for entry in left for output in entry.job.outputs)
    is_local = any(record["name"] == CAPABILITY_PACKAGE for record in run.channel.records())
    is_lacking = is_needed and not is_local and not run.solver.has(CAPABILITY_PACKAGE)
    found = conflicts(left, run.channel, run.solver, is_lacking, partial(progress.activity, _SOLVING))
    progress.finish(_SOLVING)
    for job in (entry.job for entry in left if entry.job.id in found):
        known[job.id] = Result(
            job, Status.FAILED, problem=found[job.id].describe(), failure=found[job.id].stage
        )
    return known, is_lacking


class _Schedule:
    def __init__(
        self, run: Run, jobs: Sequence[OrderedJob], known: dict[str, Result], progress: Progress
    ) -> None:
        self.run = run
        self.progress = progress
        self.statuses = {id: result.status for id, result in known.items()}
        self.ids = {entry.job.id for entry in jobs}
        self.waiting = [entry for entry in jobs if entry.job.id not in known]
        self.running: dict[str, threading.Thread] = {}
        self.ended: queue.Queue[Result | BaseException] = queue.Queue()
        self.resources = Resources.detected()
        self.is_probing = run.options.at_once is None

    def results(self) -> Iterator[Result]:
        try:
            while self._start_what_is_ready():
                try:
                    result = self.ended.get(timeout=_HEAD_START if self.is_probing else None)
                except queue.Empty:
                    continue
                finally:
                    self.is_probing = False
                if isinstance(result, BaseException):
                    raise result
                self.statuses[result.job.id] = result.status
                self.running.pop(result.job.id).join()
                self.progress.finish(result.job.id)
                yield result
        except KeyboardInterrupt:
            self.progress.announce(
                "stopping; what is built or compiled is kept, and the next run goes on from there"
            )
            raise
        finally:
            self.run.stop.set()
            for thread in self.running.values():
                thread.join(_SECONDS_TO_STOP)
        yield from (Result(entry.job, Status.NOT_RUN) for entry in self.waiting)

    def _start_what_is_ready(self) -> bool:
        """Says whether anything is running."""
        options, done = self.run.options, (Status.BUILT, Status.SKIPPED)
        if Status.FAILED in self.statuses.values() and not options.keep_going:
            return bool(self.running)
        at_once = options.at_once or self.resources.jobs_at_once
        ready = [
            e
            for e in self.waiting
            if all(self.statuses.get(id) in done for id in self.ids.intersection(e.needs))
        ]
        sharers = min(at_once, len(self.running) + len(ready))
        for entry in ready[: 1 if self.is_probing else at_once - len(self.running)]:
            self.waiting.remove(entry)
            self._start(entry.job, sharers)
        return bool(self.running)

    def _start(self, job: Job, sharers: int) -> None:
        compilers = self.resources.compilers(sharers, with_cuda=job.toolkit is not None)

        def work() -> None:
            try:
                self.ended.put(attempt(self.run, job, compilers, partial(self.progress.activity, job.id)))
            except BaseException as error:
                self.ended.put(error)

        self.progress.announce(
            f"[{len(self.ids) - len(self.waiting)}/{len(self.ids)}] {job.id} (MAX_JOBS={compilers})"
        )
        self.running[job.id] = threading.Thread(target=work, daemon=True)
        self.running[job.id].start()
