"""Solves every job's environments before any is built."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.recipe.outputs import builds_before_outputs
from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.failures import Failure
from feedstock_tool.runner.solve.solver import (
    Environments,
    Exports,
    Solved,
    Solver,
    planned_exports,
    planned_records,
    sibling_records,
    specs_of_tests,
    versions_in,
)
from feedstock_tool.upstream.package_store import run_exports_in

Further = Callable[[Job, Output], Iterable[list[str]]]


def solve_all(
    jobs: Sequence[OrderedJob],
    channel: LocalChannel,
    solver: Solver,
    others: Sequence[dict[str, object]],
    on_job: Callable[[str], None],
    further: Further | None = None,
) -> dict[str, Solved | Failure]:
    """Each job's solved versions or its conflict, with the local channel as earlier jobs will leave it.

    `others` are the records of further packages that can enter that channel. With `further`, the solver
    also chooses the packages for all else that a job installs, as far as it can.
    """
    ids = {entry.job.id for entry in jobs}
    found: dict[str, Solved | Failure] = {}
    with tempfile.TemporaryDirectory() as scratch:
        future = _FutureChannel(Path(scratch), channel, others)
        for entry in jobs:
            job = entry.job
            on_job(job.id)
            try:
                solved = solver.environments(
                    job, future.listing(job, sibling_records(job)), future.exports_of
                )
                folders = future.listing(job, planned_records(job, solved.run))
                for output in job.outputs:
                    for specs in reversed(specs_of_tests(output)):  # the first one's versions are shown
                        test = solver.solve(job, "test", [*solved.run[output.name], *specs], folders)
                        solved.versions[output.name]["test"] = versions_in(test)
                if further:
                    _solve_the_rest(job, solver, solved, future, further)
                found[job.id] = solved.versions
            except Failure as failure:
                failure.help = _help(entry, ids, failure)
                found[job.id] = failure
                future.listing(job, planned_records(job, {}))  # so that the jobs after it are still checked
    return found


class _FutureChannel:
    """Lists the local channel's packages, and those that jobs will add. It holds no files."""

    def __init__(self, folder: Path, channel: LocalChannel, others: Sequence[dict[str, object]]) -> None:
        self._folder = folder
        self._channel = channel
        self._records = {(record["subdir"], record["fn"]): record for record in (*others, *channel.records())}
        self._planned: dict[object, Exports] = {}  # by the file's name

    def listing(self, job: Job, planned: Iterable[dict[str, object]] = ()) -> list[str]:
        exports = {output.name: planned_exports(output) for output in job.outputs}
        for record in planned:
            self._records[record["subdir"], record["fn"]] = record
            self._planned[record["fn"]] = exports[str(record["name"])]
        return [write_listing(self._folder, job.platform, (r | {"size": 0} for r in self._records.values()))]

    def exports_of(self, record: RepoDataRecord) -> Exports:
        if record.file_name in self._planned:
            return self._planned[record.file_name]
        path = self._channel.folder / record.subdir / record.file_name
        return run_exports_in(path) if path.exists() else {}


def _solve_the_rest(
    job: Job, solver: Solver, solved: Environments, future: _FutureChannel, further: Further
) -> None:
    folders, run, inherited = future.listing(job), solved.run, []
    for build in builds_before_outputs(job):
        with suppress(Failure):
            own = solver.environments(replace(job, outputs=(build,)), folders, future.exports_of)
            inherited += own.run[build.name]
    # The outputs of a recipe.yaml get the run exports of their staging output, and so do their tests.
    if inherits := bool(inherited) and job.feedstock.is_v1:
        run = {name: [*specs, *inherited] for name, specs in run.items()}
        folders = future.listing(job, planned_records(job, run))
    for output in job.outputs:
        for specs in (*further(job, output), *(specs_of_tests(output) if inherits else ())):
            with suppress(Failure):
                solver.solve(job, "test", [*run[output.name], *specs], folders)


def _help(entry: OrderedJob, planned: Collection[str], failure: Failure) -> str:
    if missing := [name for name in entry.needs if name not in planned]:
        return f"it needs the packages of {missing[0]}; build that too, or put them in the local channel"
    return failure.help or "loosen one of these requirements, or add a channel that has what is missing"
