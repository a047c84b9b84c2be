"""How far each job of a matrix has got, and how much compiling is left."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.context import Options, Run
from feedstock_tool.runner.kernels import has_compilers, kernels_of
from feedstock_tool.runner.run import new_run
from feedstock_tool.runner.watch.estimate import estimate
from feedstock_tool.runner.watch.record import CompilerCall
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.channels import as_channel

State = Literal["not built", "failed", "built", "published"]


@dataclass(frozen=True)
class Standing:
    state: State
    seconds_left: float | None  # of the compilers' CPU time; None where no record tells


class _Cost(NamedTuple):
    whole: float
    shared: float  # of the files that another Python takes from the compile cache


def standings(jobs: Sequence[OrderedJob], output: Path, settings: Settings) -> dict[str, Standing]:
    """A job is taken to cost as much as its feedstock's costliest record. Those without CUDA count apart."""
    run = new_run(jobs, output, list(map(as_channel, settings.channels)), settings, Options())
    states: dict[str, State] = {}
    costs: dict[Hashable, _Cost] = {}
    ids = {entry.job.id for entry in jobs}
    for entry in jobs:
        job = entry.job
        has_its_needs = all(states[id] in ("built", "published") for id in ids.intersection(entry.needs))
        states[job.id] = _state(run, job, has_its_needs)
        costs[_kind(job)] = max(costs.get(_kind(job), _Cost(0, 0)), *map(_cost_of, run.earlier_calls(job)))
    cached = {kernels_of(entry.job) for entry in jobs if states[entry.job.id] == "built"}
    found = {}
    for job in (entry.job for entry in jobs):
        cost, left = costs[_kind(job)], None
        if states[job.id] in ("built", "published") or not has_compilers(job):
            left = 0.0
        elif cost.whole:
            left = cost.whole - (cost.shared if kernels_of(job) in cached else 0)
            cached.add(kernels_of(job))
        found[job.id] = Standing(states[job.id], left)
    return found


def _kind(job: Job) -> Hashable:
    return job.feedstock, job.toolkit is None


def _state(run: Run, job: Job, has_its_needs: bool) -> State:
    if run.published and job.id in run.published.jobs:
        return "published"
    if has_its_needs and run.finished(job):
        return "built"
    if (log := run.log_path(job)).exists():
        with log.open(encoding="utf-8", errors="replace") as lines:
            if any(line.startswith("failed (") for line in lines):
                return "failed"
    return "not built"


def _cost_of(calls: Sequence[CompilerCall]) -> _Cost:
    misses = [call for call in calls if call.outcome == "miss"]
    whole = estimate(calls, 0, 1).cpu_seconds + sum(call.seconds for call in misses)
    return _Cost(whole, sum(call.seconds for call in misses if call.reads_python is False))
