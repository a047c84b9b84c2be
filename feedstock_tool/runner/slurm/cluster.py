"""A run of `build` whose jobs are built on a cluster's nodes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.runner.context import Options, Run
from feedstock_tool.runner.published.solver import SolverWithPublished
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.run import before_building, new_run, open_channel, with_no_work_left
from feedstock_tool.runner.schedule import Progress
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.handover import Handover
from feedstock_tool.runner.slurm.submission import Submission
from feedstock_tool.runner.slurm.supplies import further_environments
from feedstock_tool.runner.slurm.tasks import Task, card_for, has_gpu_test, tasks_of
from feedstock_tool.settings import Matrix, Settings


def build_on_slurm(
    jobs: Sequence[OrderedJob],
    filters: Matrix,
    output: Path,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
    options: Options,
    is_dry_run: bool,
) -> list[Result]:
    """A dry run only solves, and asks Slurm whether it would take the jobs."""
    commands.check_installed()
    run = new_run(jobs, output, channels, settings, options)
    tasks = tasks_of(run, jobs)
    _check_requests(run, [task for own in tasks.values() for task in own], progress)
    if is_dry_run:
        return list(before_building(run, jobs, progress).values())
    open_channel(run, jobs, progress)
    further = partial(further_environments, tests_on_gpu=options.gpu_test)
    found = before_building(run, jobs, progress, further)
    while _copies_published_packages(run):  # whose run exports may bring further ones
        found = before_building(run, jobs, progress, further)
    known = with_no_work_left(run, jobs, found, progress)
    for entry in jobs:  # a job that is built needs a node only for a GPU test that can run
        if found[entry.job.id].status is Status.SKIPPED and not has_gpu_test(run, entry.job):
            known[entry.job.id] = found[entry.job.id]
    left = [entry for entry in jobs if entry.job.id not in known]
    submission = Submission(Handover(run, filters), left, tasks, known, progress)
    submission.follow()
    return list(submission.results.values())


def _copies_published_packages(run: Run) -> bool:
    """Nodes take them from the local channel."""
    chosen = (record for own in run.solver.chosen.values() for record in own.values() if not record.size)
    names = (f"{record.subdir}/{record.file_name}" for record in chosen)
    return isinstance(run.solver, SolverWithPublished) and run.solver.copy_in(names)


def _check_requests(run: Run, tasks: Sequence[Task], progress: Progress) -> None:
    for placement, task in {task.placement: task for task in reversed(tasks)}.items():
        commands.check_request(task.title, placement)
    lacking = (task.job for task in tasks if has_gpu_test(run, task.job) and not card_for(run, task.job))
    for kind in dict.fromkeys(f"{job.capability or 'a GPU test'} on {job.platform}" for job in lacking):
        progress.announce(
            f"warning: the setting `slurm` has no card for {kind}, so those tests may be skipped"
        )
