"""Hands a run's tasks to Slurm, and follows them to their end.

All that this needs to know stands in Slurm's queue and in the tasks' folders. So a later run of the same
command finds the tasks by their names, and goes on following them.
"""

import re
import time
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from filelock import FileLock

from feedstock_tool.diagnostics import ToolError, counted, shown
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.kernels import has_compilers, kernels_of
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.schedule import Progress
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.commands import Listed, SlurmError
from feedstock_tool.runner.slurm.endings import ending_of
from feedstock_tool.runner.slurm.handover import Handover, folder_of
from feedstock_tool.runner.slurm.orders import PROGRESS, REPORTED, Supplies, read_outcome
from feedstock_tool.runner.slurm.supplies import Supplier
from feedstock_tool.runner.slurm.tasks import Task, channel_key
from feedstock_tool.upstream.cache import cache_folder

_WAITING = "waiting in Slurm's queue"
_LONGEST_PAUSE = 15  # seconds between two looks at the queue
_PATIENCE = 3600  # seconds for which Slurm's commands may keep failing, as while its controller restarts
_RESUBMISSIONS = 3


class Submission:
    """`jobs` are those that have work left, and `known` holds the results of the others."""

    def __init__(
        self,
        handover: Handover,
        jobs: Sequence[OrderedJob],
        tasks: Mapping[str, Sequence[Task]],
        known: Mapping[str, Result],
        progress: Progress,
    ) -> None:
        self.handover = handover
        self.run = handover.run
        self.jobs = {entry.job.id: entry for entry in jobs}
        self.tasks = tasks
        self.results = dict(known)
        self.progress = progress
        self.supplier = Supplier(self.run, progress)
        self.queued: dict[str, Task] = {}  # by Slurm's id
        self.started: set[str] = set()  # the jobs of which some task has run
        self.losses: dict[str, list[Stage]] = {}

    def follow(self) -> None:
        """Fills `results`. Ctrl-C cancels all tasks. They go on if this process is killed or hung up on."""
        try:
            with FileLock(cache_folder("locks") / f"slurm-{channel_key(self.run)}"):
                self._begin()
            self._wait_for_the_end()
        except KeyboardInterrupt:
            self._cancel_by_name(self.jobs)
            self.progress.announce("the jobs in Slurm's queue are cancelled")
            raise
        with suppress(SlurmError):
            self._cancel(list(self.queued))  # trials that nothing waits for any more
        for id in self.jobs:
            with suppress(FileNotFoundError):
                (folder_of(self.tasks[id][-1]) / REPORTED).touch()

    def _begin(self) -> None:
        # A task for another state of a recipe would overwrite the packages of this one, built or not.
        current = {task.key for own in self.tasks.values() for task in own}
        commands.cancel(
            job.id for job in self._listed_for(self.tasks) if job.name.rpartition("@")[2] not in current
        )
        self._adopt()
        self._stop_what_cannot_pass()
        adopted = set(self.queued)
        try:
            self._submit_the_rest(tries_the_nodes=True)
        except ToolError:
            self._cancel([id for id in self.queued if id not in adopted])
            raise

    def _wait_for_the_end(self) -> None:
        started = answered = time.monotonic()
        while self._open():
            time.sleep(min(_LONGEST_PAUSE, 1 + (time.monotonic() - started) / 30))
            try:
                self._look()
                self._stop_what_cannot_pass()
                self._submit_the_rest()
                answered = time.monotonic()
            except SlurmError as error:
                self.progress.activity(_WAITING, f"trying again after: {error.message}")
                if time.monotonic() - answered > _PATIENCE:
                    raise ToolError(
                        error.message, help="the jobs go on; the same command picks them up"
                    ) from None
            except ToolError:
                self._cancel(list(self.queued))
                raise

    def _open(self) -> list[OrderedJob]:
        return [entry for id, entry in self.jobs.items() if id not in self.results]

    def _ids_of(self, job_id: str) -> list[str]:
        return [id for id, task in self.queued.items() if task.job.id == job_id and not task.is_trial]

    def _listed_for(self, job_ids: Collection[str]) -> list[Listed]:
        """The tasks of these jobs for this channel that have not ended, whichever run has submitted them."""
        ours = re.compile(rf"(.*?)(\.shard-\d+-of-\d+|\.trial)?@{channel_key(self.run)}-\w+")
        active = (listed for listed in commands.listed_jobs() if not listed.has_ended)
        return [listed for listed in active if (found := ours.fullmatch(listed.name)) and found[1] in job_ids]

    def _adopt(self) -> None:
        """Takes over what an earlier run of this command left in the queue, and what has ended since."""
        # A job that is being cleared away may have been cancelled, or may be on its way back into the queue.
        found = self._listed_for(self.jobs)
        while any(listed.state == "COMPLETING" for listed in found):
            self.progress.activity(_WAITING, "until earlier jobs have left their nodes")
            time.sleep(2)
            found = self._listed_for(self.jobs)
        active = {listed.name: listed.id for listed in found}
        if not any(self.tasks[id][-1].name in active for id in self.jobs):
            return
        running = {listed.name for listed in found if listed.state != "PENDING"}
        self.started |= {id for id in self.jobs if any(task.name in running for task in self.tasks[id])}
        anew: set[str] = set()
        for entry in self._open():
            *_, last = tasks = self.tasks[entry.job.id]
            if last.name in active and anew.isdisjoint(entry.needs):
                self.queued |= {active[task.name]: task for task in tasks if task.name in active}
            elif anew.isdisjoint(entry.needs) and (result := self._unreported(last)):
                self._finish(result)
            else:
                anew.add(entry.job.id)
        self.progress.announce(f"picking up {counted(len(self.queued), 'job')} in Slurm's queue")

    def _unreported(self, task: Task) -> Result | None:
        outcome = read_outcome(folder_of(task))
        if not outcome or outcome.status is Status.NOT_RUN or (folder_of(task) / REPORTED).exists():
            return None
        result = outcome.result(task.job)
        unforced = replace(self.run, options=replace(self.run.options, force=False))
        return result if result.status is Status.FAILED or unforced.finished(task.job) else None

    def _unsubmitted(self) -> list[OrderedJob]:
        names = {task.name for task in self.queued.values()}
        return [entry for entry in self._open() if self.tasks[entry.job.id][-1].name not in names]

    def _submit_the_rest(self, tries_the_nodes: bool = False) -> None:
        if not (ids := [entry.job.id for entry in self._unsubmitted()]):
            return
        self._cancel_by_name(ids)  # what is left of an earlier start
        trials = (task.trial() for id in ids for task in self.tasks[id] if tries_the_nodes)
        for trial in {(trial.placement, trial.job.platform): trial for trial in trials}.values():
            with suppress(SlurmError):  # a cluster may take no job that is so small
                self.queued[self.handover.submit(trial, Supplies(), (), ())] = trial
        for job in (self.jobs[id].job for id in ids if id not in self.results):
            try:
                self.supplier.supplies_for(job)
            except Failure as failure:
                self._finish(Result.of_failure(job, failure))
                self._stop_what_cannot_pass()
        for entry in self._unsubmitted():
            self._submit(entry)
        if count := sum(len(self._ids_of(id)) for id in ids):
            self.progress.announce(f"submitted {counted(count, 'job')} to Slurm; Ctrl-C cancels them")

    def _submit(self, entry: OrderedJob) -> None:
        id, supplies = entry.job.id, self.supplier.supplies_for(entry.job)
        *shards, last = self.tasks[id]
        needs = [
            self.tasks[need][-1] for need in entry.needs if need in self.jobs and need not in self.results
        ]
        earlier = {need.job.id for need in needs} | {self._leader_of(entry)} - {id}
        after = [own for other in sorted(earlier) for own in self._ids_of(other)]
        losses = self.losses.get(id, [])
        for task in shards if not losses and (needs or not self.run.finished(entry.job)) else ():
            self.queued[self.handover.submit(task, supplies, needs, after)] = task
        after, halvings = [*after, *self._ids_of(id)], losses.count(Stage.OUT_OF_MEMORY)
        self.queued[self.handover.submit(last, supplies, needs, after, halvings)] = last

    def _leader_of(self, entry: OrderedJob) -> str:
        """The first job with the same kernels. The others wait until it has filled the compile cache."""

        def kernels(entry: OrderedJob) -> Hashable:
            shares = self.run.options.compile_cache and has_compilers(entry.job)
            return kernels_of(entry.job) if shares else entry.job.id

        own = kernels(entry)
        return next(id for id, other in self.jobs.items() if kernels(other) == own)

    def _look(self) -> None:
        queue = {listed.id: listed for listed in commands.listed_jobs()}
        reasons: Counter[str] = Counter()
        for id, task in list(self.queued.items()):
            listed = queue.get(id, Listed(id))
            if id not in self.queued:  # it was cancelled for the end of an earlier one
                continue
            if listed.has_ended:
                del self.queued[id]
                self.progress.finish(task.title)
                self._note_end(task, listed)
            elif listed.waits_for_ever:
                self._give_up(task, listed)
            elif listed.state == "PENDING":
                self.progress.finish(task.title)
                is_held = "held" in listed.reason.lower()
                reasons[f"{listed.reason} (see `scontrol release {id}`)" if is_held else listed.reason] += 1
            elif not task.is_trial:
                self.started.add(task.job.id)
                self.progress.activity(task.title, f"on {listed.node}: {_last_word(task)}")
        if reasons:
            self.progress.activity(
                _WAITING, ", ".join(f"{count} for {why}" for why, count in reasons.items())
            )
        else:
            self.progress.finish(_WAITING)

    def _give_up(self, task: Task, listed: Listed) -> None:
        """A trial asks for its job's time, but not for its cores and memory."""
        self._cancel([listed.id])
        if task.job.id not in self.results and (not task.is_trial or re.search("Time|Wall", listed.reason)):
            self._cancel(self._ids_of(task.job.id))
            error = commands.refusal(task.job.id, task.placement, f"it would wait for ever ({listed.reason})")
            self._finish(Result.of_failure(task.job, Failure(Stage.CLUSTER, error.message, help=error.help)))

    def _note_end(self, task: Task, listed: Listed) -> None:
        id, (result, loss) = task.job.id, ending_of(self.handover, task, listed)
        losses = self.losses.setdefault(id, [])
        if task.is_trial:
            return
        if task.shard:
            line = f"  {task.title}: {result.label}"
            if result.status is Status.FAILED:
                line += ", so the job compiles what is left" + (
                    f"; see {shown(result.log)}" if result.log else ""
                )
            self.progress.announce(line)
        elif loss and len(losses) < _RESUBMISSIONS:
            if result.status is not Status.NOT_RUN:
                self.progress.announce(f"  {id}: Slurm ended it ({listed.state}); it goes on from the cache")
            losses.append(loss)
            self._cancel([own for other in self._needing(id) for own in self._ids_of(other)])
        else:
            self._finish(result)
        if result.status is not Status.NOT_RUN:
            self.started.add(id)

    def _finish(self, result: Result) -> None:
        self.results[result.job.id] = result
        if result.failure and result.log != (log := self.run.log_path(result.job)):
            with log.open("a", encoding="utf-8") as file:  # where `matrix --status` looks
                file.write(f"failed ({result.failure}): {result.problem}\n")
        self.progress.announce(f"  {result.job.id}: {result.label} after {result.seconds:.0f} s")

    def _needing(self, job_id: str) -> set[str]:
        """A job, and all that need it, however indirectly."""
        found = {job_id}
        for id, entry in self.jobs.items():
            if not found.isdisjoint(entry.needs):
                found.add(id)
        return found

    def _stop_what_cannot_pass(self) -> None:
        """After a failure, only the jobs that have begun finish. With `--keep-going`, all that can."""
        failed = {
            id for id, result in self.results.items() if result.status in (Status.FAILED, Status.NOT_RUN)
        }
        for entry in self._open() if failed else ():
            id = entry.job.id
            if not failed.isdisjoint(entry.needs) or not (self.run.options.keep_going or id in self.started):
                failed.add(id)
                self._cancel(self._ids_of(id))
                self.results[id] = Result(entry.job, Status.NOT_RUN)

    def _cancel(self, ids: Sequence[str]) -> None:
        commands.cancel(ids)
        for id in ids:
            self.progress.finish(self.queued.pop(id).title)

    def _cancel_by_name(self, job_ids: Collection[str]) -> None:
        commands.cancel(listed.id for listed in self._listed_for(job_ids))


def _last_word(task: Task) -> str:
    with suppress(OSError):
        return (folder_of(task) / PROGRESS).read_text(encoding="utf-8", errors="replace")
    return "starting"
