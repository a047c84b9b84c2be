"""Solves every job's environments before any is built."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.failures import Failure
from feedstock_tool.runner.solve.solver import (
    Solved,
    Solver,
    planned_records,
    sibling_records,
    specs_of_tests,
    versions_in,
)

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

    `others` are the records of further packages that can enter that channel. What `further` gives is solved
    with each package too, where it can be, so that the solver has chosen its packages.
    """
    records = {(record["subdir"], record["fn"]): record for record in (*others, *channel.records())}
    ids = {entry.job.id for entry in jobs}
    found: dict[str, Solved | Failure] = {}
    with tempfile.TemporaryDirectory() as scratch:

        def listing(job: Job, planned: Iterable[dict[str, object]]) -> list[str]:
            records.update({(record["subdir"], record["fn"]): record for record in planned})
            # With no size, a package is not asked for its run exports: this listing holds no files.
            return [write_listing(Path(scratch), job.platform, (r | {"size": 0} for r in records.values()))]

        for entry in jobs:
            job = entry.job
            on_job(job.id)
            try:
                solved = solver.environments(job, listing(job, sibling_records(job)))
                folders = listing(job, planned_records(job, solved.run))
                for output in job.outputs:
                    for specs in reversed(specs_of_tests(output)):  # the first one's versions are shown
                        test = solver.solve(job, "test", [*solved.run[output.name], *specs], folders)
                        solved.versions[output.name]["test"] = versions_in(test)
                    for specs in further(job, output) if further else ():
                        with suppress(Failure):
                            solver.solve(job, "test", [*solved.run[output.name], *specs], folders)
                found[job.id] = solved.versions
            except Failure as failure:
                failure.help = _help(entry, ids, failure)
                found[job.id] = failure
                listing(job, planned_records(job, {}))  # so that the jobs after it are still checked
    return found


def _help(entry: OrderedJob, planned: Collection[str], failure: Failure) -> str:
    if missing := [name for name in entry.needs if name not in planned]:
        return f"it needs the packages of {missing[0]}; build that too, or put them in the local channel"
    return failure.help or "loosen one of these requirements, or add a channel that has what is missing"
