"""Runs jobs side by side, each after those that it needs.

Jobs that differ only in, say, their Python compile the same kernels. One of them goes first, and the others
start once it has filled the compile cache. A job that runs out of memory starts again with half as many
compilers, and at last with the machine to itself.
"""

import queue
import threading
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.costs import peaks_of
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.job import Listener, attempt
from feedstock_tool.runner.kernels import has_compilers, kernels_of
from feedstock_tool.runner.resources import Resources
from feedstock_tool.runner.results import Result, Status

_HEAD_START = 10  # seconds in which the first job runs alone, so that a plain fault shows only once
_SECONDS_TO_STOP = 10


class Progress(Protocol):
    def announce(self, message: str) -> None: ...

    def activity(self, task: str, line: str) -> None: ...

    def finish(self, task: str) -> None: ...


@dataclass
class _Try:
    entry: OrderedJob
    compilers: int
    seconds_before: float  # that the job's earlier tries took
    is_alone: bool = True


class Schedule:
    """Starts each job once it is ready. `known` holds the results of the jobs that need not run."""

    def __init__(
        self, run: Run, jobs: Sequence[OrderedJob], known: dict[str, Result], progress: Progress
    ) -> None:
        self.run = run
        self.progress = progress
        self.statuses = {id: result.status for id, result in known.items()}
        self.ids = {entry.job.id for entry in jobs}
        self.waiting = [entry for entry in jobs if entry.job.id not in known]
        self.running: dict[str, threading.Thread] = {}
        self.ended: queue.Queue[Result | BaseException | None] = queue.Queue()  # None only wakes it up
        self.tries: dict[str, _Try] = {}  # the latest of each job
        self.starved: dict[str, Result] = {}  # how the last try of a job ran out of memory
        uses_cache = run.options.compile_cache and (run.options.shard or not run.rehearsal)
        self.kernels = {e.job.id: kernels_of(e.job) for e in jobs if uses_cache and has_compilers(e.job)}
        self.cached: set[Hashable] = set()  # the kernels that a job of this run has compiled
        self.resources = Resources.detected()
        self.at_once = run.options.at_once or self.resources.jobs_at_once
        self.is_probing = run.options.at_once is None

    def results(self) -> Iterator[Result]:
        try:
            while self._start_what_is_ready():
                try:
                    result = self.ended.get(timeout=_HEAD_START if self.is_probing else None)
                except queue.Empty:
                    self.is_probing = False
                    continue
                if result is None:
                    continue
                self.is_probing = False
                if isinstance(result, BaseException):
                    raise result
                self.running.pop(result.job.id).join()
                self.progress.finish(result.job.id)
                result = self._with_earlier_tries(result)
                if result.failure is Stage.OUT_OF_MEMORY and self._tries_again(result):
                    continue
                self.statuses[result.job.id] = result.status
                if result.status is Status.SHARDED:
                    self.cached.add(self.kernels.get(result.job.id))
                self.progress.announce(f"  {result.job.id}: {result.label} after {result.seconds:.0f} s")
                yield result
        finally:
            self.run.stop.set()
            for thread in self.running.values():
                thread.join(_SECONDS_TO_STOP)
        yield from (self.starved.get(e.job.id, Result(e.job, Status.NOT_RUN)) for e in self.waiting)

    def _with_earlier_tries(self, result: Result) -> Result:
        if result.job.id not in self.starved:
            return result
        last = self.tries[result.job.id]
        warning = f"it ran out of memory, and went on with {counted(last.compilers, 'compiler')}"
        return replace(
            result, seconds=result.seconds + last.seconds_before, warnings=[*result.warnings, warning]
        )

    def _tries_again(self, result: Result) -> bool:
        """Puts a job that ran out of memory back in line, unless it ran alone with one compiler."""
        last = self.tries[result.job.id]
        if last.compilers == 1:
            if last.is_alone:
                return False
            self.at_once = 1
        self.progress.announce(f"  {result.job.id}: out of memory; going on with less at once")
        self.starved[result.job.id] = result
        self.waiting.insert(0, last.entry)
        return True

    def _start_what_is_ready(self) -> bool:
        """Starts as many ready jobs as there is room for. Returns whether any job is running."""
        options = self.run.options
        if Status.FAILED in self.statuses.values() and not options.keep_going:
            return bool(self.running)
        ready = list(self._without_followers(filter(self._is_ready, self.waiting)))
        sharers = min(self.at_once, len(self.running) + len(ready))
        for entry in ready[: max(0, (1 if self.is_probing else self.at_once) - len(self.running))]:
            self.waiting.remove(entry)
            self._start(entry, sharers)
        for id in self.running if len(self.running) > 1 else ():
            self.tries[id].is_alone = False
        return bool(self.running)

    def _is_ready(self, entry: OrderedJob) -> bool:
        needed = self.ids.intersection(entry.needs)
        passed = (Status.BUILT, Status.REHEARSED, Status.SHARDED, Status.SKIPPED)
        return all(self.statuses.get(id) in passed for id in needed)

    def _without_followers(self, entries: Iterator[OrderedJob]) -> Iterator[OrderedJob]:
        """Leaves out each job whose kernels another is compiling, or is about to."""
        under_way = {self.kernels.get(id) for id in self.running}
        for entry in entries:
            kernels = self.kernels.get(entry.job.id)
            if kernels is None or kernels in self.cached or kernels not in under_way:
                under_way.add(kernels)
                yield entry

    def _start(self, entry: OrderedJob, sharers: int) -> None:
        job, run, spent = entry.job, self.run, 0.0
        if job.id in self.starved:
            compilers, spent = max(1, self.tries[job.id].compilers // 2), self.starved[job.id].seconds
            if run.options.seconds:
                run = replace(run, options=replace(run.options, seconds=run.options.seconds - spent))
        else:
            compilers = self.resources.compilers(sharers, job.toolkit is not None, peaks_of(run.channel, job))
        self.tries[job.id] = _Try(entry, compilers, spent)

        def on_compiled() -> None:
            self.cached.add(self.kernels.get(job.id))
            self.ended.put(None)

        def work() -> None:
            listener = Listener(partial(self.progress.activity, job.id), on_compiled)
            try:
                self.ended.put(attempt(run, job, compilers, listener))
            except BaseException as error:
                self.ended.put(error)

        self.progress.announce(
            f"[{len(self.ids) - len(self.waiting)}/{len(self.ids)}] {job.id} (MAX_JOBS={compilers})"
        )
        self.running[job.id] = threading.Thread(target=work, daemon=True)
        self.running[job.id].start()
