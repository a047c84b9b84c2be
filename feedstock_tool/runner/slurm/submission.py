"""Hands a run's tasks to Slurm, and follows them to their end.

All that this needs to know stands in Slurm's queue and in the tasks' folders. So a later run of the same
command finds the tasks by their names, and goes on following them.
"""

import re
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress

from filelock import FileLock

from feedstock_tool.diagnostics import ToolError, counted, shown
from feedstock_tool.files import remove_folder
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.kernels import has_compilers, kernels_of
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.schedule import Progress
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.commands import Listed
from feedstock_tool.runner.slurm.handover import Handover, folder_of
from feedstock_tool.runner.slurm.orders import PROGRESS, Supplies, read_outcome
from feedstock_tool.runner.slurm.script import fault_of_the_node
from feedstock_tool.runner.slurm.supplies import Supplier
from feedstock_tool.runner.slurm.tasks import Task, channel_key
from feedstock_tool.upstream.cache import cache_folder

_WAITING = "waiting in Slurm's queue"
_LONGEST_PAUSE = 15  # seconds between two looks at the queue
_RESUBMISSIONS = 3
# A job that Slurm has ended in one of these ways goes on from the compile cache.
_LOST = {
    "TIMEOUT": Stage.TIME_OUT,
    "OUT_OF_MEMORY": Stage.OUT_OF_MEMORY,
    **dict.fromkeys(["PREEMPTED", "NODE_FAIL", "BOOT_FAIL"], Stage.CLUSTER),
}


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
        adopted: list[str] = []
        try:
            self._stop_what_cannot_pass()
            with FileLock(cache_folder("locks") / f"slurm-{channel_key(self.run)}"):
                self._adopt()
                adopted = list(self.queued)
                self._submit_the_rest(tries_the_nodes=True)
            started = time.monotonic()
            while self._open():
                time.sleep(min(_LONGEST_PAUSE, 1 + (time.monotonic() - started) / 30))
                self._look()
                self._stop_what_cannot_pass()
                self._submit_the_rest()
        except KeyboardInterrupt:
            self._cancel_by_name(self.jobs)
            self.progress.announce("the jobs in Slurm's queue are cancelled")
            raise
        except ToolError:
            self._cancel([id for id in self.queued if id not in adopted])
            raise
        self._cancel(list(self.queued))  # trials that nothing waits for any more
        for id in self.jobs:
            for task in self.tasks[id]:
                for own in (task, task.trial()):
                    remove_folder(folder_of(own))

    def _open(self) -> list[OrderedJob]:
        return [entry for id, entry in self.jobs.items() if id not in self.results]

    def _ids_of(self, job_id: str) -> list[str]:
        return [id for id, task in self.queued.items() if task.job.id == job_id and not task.is_trial]

    def _adopt(self) -> None:
        """Takes over what an earlier run of this command left in the queue, and what has ended since."""
        active = {listed.name: listed.id for listed in commands.listed_jobs() if not listed.has_ended}
        if not any(self.tasks[entry.job.id][-1].name in active for entry in self._open()):
            return
        anew: set[str] = set()
        for entry in self._open():
            *_, last = tasks = self.tasks[entry.job.id]
            if last.name in active and anew.isdisjoint(entry.needs):
                self.queued |= {active[task.name]: task for task in tasks if task.name in active}
            elif (outcome := read_outcome(folder_of(last))) and outcome.status is not Status.NOT_RUN:
                self._finish(outcome.result(entry.job))
            else:
                anew.add(entry.job.id)
        self.progress.announce(f"picking up {counted(len(self.queued), 'job')} in Slurm's queue")
        self._stop_what_cannot_pass()

    def _submit_the_rest(self, tries_the_nodes: bool = False) -> None:
        if not (entries := [entry for entry in self._open() if not self._ids_of(entry.job.id)]):
            return
        ids = [entry.job.id for entry in entries]
        self._cancel_by_name(ids)  # those of an earlier state of the recipe would overwrite what these make
        tasks = [task for id in ids for task in self.tasks[id]]
        if tries_the_nodes:
            for trial in {(t.trial().placement, t.job.platform): t.trial() for t in tasks}.values():
                self.queued[self.handover.submit(trial, Supplies(), (), ())] = trial
        supplies = {entry.job.id: self.supplier.supplies_for(entry.job) for entry in entries}
        for entry in entries:
            self._submit(entry, supplies[entry.job.id])
        count = sum(len(self._ids_of(id)) for id in ids)
        self.progress.announce(f"submitted {counted(count, 'job')} to Slurm; Ctrl-C cancels them")

    def _submit(self, entry: OrderedJob, supplies: Supplies) -> None:
        id = entry.job.id
        *shards, last = self.tasks[id]
        needs = [
            self.tasks[need][-1] for need in entry.needs if need in self.jobs and need not in self.results
        ]
        earlier = {need.job.id for need in needs} | {self._leader_of(entry)} - {id}
        after = [own for own, task in self.queued.items() if task.job.id in earlier and not task.is_trial]
        losses = self.losses.get(id, [])
        for task in shards if not losses and not self.run.finished(entry.job) else ():
            self.queued[self.handover.submit(task, supplies, needs, after)] = task
        halvings = losses.count(Stage.OUT_OF_MEMORY)
        self.queued[self.handover.submit(last, supplies, needs, [*after, *self._ids_of(id)], halvings)] = last

    def _leader_of(self, entry: OrderedJob) -> str:
        """The first job with the same kernels. The others wait until it has filled the compile cache."""

        def kernels(entry: OrderedJob) -> Hashable:
            shares = self.run.options.compile_cache and has_compilers(entry.job)
            return kernels_of(entry.job) if shares else entry.job.id

        return next(id for id, other in self.jobs.items() if kernels(other) == kernels(entry))

    def _look(self) -> None:
        try:
            queue = {listed.id: listed for listed in commands.listed_jobs()}
        except ToolError as error:  # the controller may be restarting, while the jobs go on
            self.progress.activity(_WAITING, f"Slurm does not answer: {error.message}")
            return
        reasons: Counter[str] = Counter()
        for id, task in list(self.queued.items()):
            listed = queue.get(id, Listed(id, "", "", task.name))
            if id not in self.queued:  # it was cancelled for the end of an earlier one
                continue
            if listed.has_ended or not listed.state:
                del self.queued[id]
                self.progress.finish(task.title)
                self._note_end(task, listed)
            elif listed.waits_for_ever:
                self._cancel_by_name(self.jobs)
                raise commands.refusal(task.job.id, task.placement, f"it would wait for ever {listed.where}")
            elif listed.state == "PENDING":
                self.progress.finish(task.title)
                reasons[listed.where] += 1
            elif not task.is_trial:
                self.started.add(task.job.id)
                self.progress.activity(task.title, f"on {listed.where}: {_last_word(task)}")
        if reasons:
            self.progress.activity(_WAITING, ", ".join(f"{count} {why}" for why, count in reasons.items()))
        else:
            self.progress.finish(_WAITING)

    def _note_end(self, task: Task, listed: Listed) -> None:
        id, outcome = task.job.id, read_outcome(folder_of(task))
        result = outcome.result(task.job) if outcome else self._without_outcome(task, listed)
        losses = self.losses.setdefault(id, [])
        has_passed = outcome and outcome.status not in (Status.FAILED, Status.NOT_RUN)
        if task.is_trial:
            if listed.state == "FAILED":
                raise ToolError(f"the node {listed.where} cannot build: {result.problem}")
        elif task.shard:
            self.started.add(id)
            line = f"  {task.title}: {result.label if outcome else listed.state.lower() or 'lost'}"
            if not has_passed:
                line += ", so the job compiles what is left" + (
                    f"; see {shown(result.log)}" if result.log else ""
                )
            self.progress.announce(line)
        elif listed.state in _LOST and not has_passed and len(losses) < _RESUBMISSIONS:
            losses.append(_LOST[listed.state])
            self.progress.announce(f"  {id}: Slurm ended it ({listed.state}); it goes on from the cache")
            self._cancel([own for other in self._needing(id) for own in self._ids_of(other)])
        else:
            self._finish(result)

    def _without_outcome(self, task: Task, listed: Listed) -> Result:
        log = self.handover.log_of(task)
        status = 0
        with suppress(ToolError):
            status = commands.exit_status(listed.id) if listed.state == "FAILED" else 0
        if fault := fault_of_the_node(task, self.handover.places(task.job), status, listed.where):
            raise fault
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()[-6:] if log.exists() else []
        message = f"Slurm's job {listed.id} ended without a result ({listed.state or 'no longer listed'})"
        help = "" if task.is_trial else "run the same command again, which goes on from the cache"
        failure = Failure(_LOST.get(listed.state, Stage.CLUSTER), message, lines, help)
        log_shown = log if log.exists() else None
        return Result(
            task.job, Status.FAILED, log=log_shown, problem=failure.describe(), failure=failure.stage
        )

    def _finish(self, result: Result) -> None:
        self.results[result.job.id] = result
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

    def _cancel_by_name(self, job_ids: Iterable[str]) -> None:
        """Cancels all tasks of these jobs for this channel, whichever run has submitted them."""
        ids, ours = (
            set(job_ids),
            re.compile(rf"(.*?)(\.shard-\d+-of-\d+|\.trial)?@{channel_key(self.run)}-\w+"),
        )
        active = (listed for listed in commands.listed_jobs() if not listed.has_ended)
        commands.cancel(
            listed.id for listed in active if (found := ours.fullmatch(listed.name)) and found[1] in ids
        )


def _last_word(task: Task) -> str:
    with suppress(OSError):
        return (folder_of(task) / PROGRESS).read_text(encoding="utf-8", errors="replace")
    return "starting"
