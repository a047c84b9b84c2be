"""A run of `build`: finds what is done already or cannot be solved, and has the rest built."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.diagnostics import UsageError, counted
from feedstock_tool.files import digest_of, write_files
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.cards import floor_package
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.context import Options, Rehearsal, Run, suppliers_of
from feedstock_tool.runner.engines.conda_build import check_folder
from feedstock_tool.runner.failures import Failure
from feedstock_tool.runner.own_trees import check_version
from feedstock_tool.runner.published.jobs import find_published, packages_of_jobs
from feedstock_tool.runner.published.solver import SolverWithPublished
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.schedule import Progress, Schedule
from feedstock_tool.runner.solve.preflight import Further, solve_all
from feedstock_tool.runner.solve.solver import Solver
from feedstock_tool.runner.sources import check_given, given_for
from feedstock_tool.runner.verify.device_code import cuobjdump_for, uses_cuda
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import complete, native_platform

_SOLVING = "solving"
_WITHDRAWN = "its packages have been withdrawn; to replace them, mend the recipe and raise the build number"


def dry_run(
    jobs: Sequence[OrderedJob],
    output: Path,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
    options: Options,
) -> list[Result]:
    """Finds which jobs are done and solves the others, without writing to the channel."""
    run = new_run(jobs, output, channels, settings, options)
    return list(before_building(run, jobs, progress).values())


def build(
    jobs: Sequence[OrderedJob],
    output: Path,
    channels: Sequence[str],
    settings: Settings,
    progress: Progress,
    options: Options | None = None,
) -> Iterator[Result]:
    """Builds the jobs, and yields each result as it comes. After a failure, running jobs still finish."""
    native, options = native_platform(), options or Options()
    if foreign := next((entry.job.platform for entry in jobs if entry.job.platform != native), None):
        raise UsageError(f"this machine cannot build for {foreign}", help=f"add --platform {native}")
    if not all(entry.job.feedstock.is_v1 for entry in jobs):
        check_folder(cache_folder("work"))
    run = new_run(jobs, output, channels, settings, options)
    open_channel(run, jobs, progress)
    known = before_building(run, jobs, progress)
    for entry in jobs:  # so that no job compiles for hours and then cannot be verified
        if known[entry.job.id].status is Status.PLANNED and uses_cuda(entry.job):
            cuobjdump_for(entry.job, settings.channels)
    if options.rehearse:
        yield from rehearsals(run, jobs, known, progress)
        return
    known = with_no_work_left(run, jobs, known, progress)
    yield from known.values()
    yield from Schedule(run, jobs, known, progress).results()


def open_channel(run: Run, jobs: Sequence[OrderedJob], progress: Progress) -> None:
    """Makes the local channel, or brings it up to date."""
    if not all(entry.job.feedstock.is_v1 for entry in jobs):
        check_folder(run.channel.folder / run.channel.platform)
    for job in (entry.job for entry in jobs if entry.job.narrowed_to and not run.options.rehearse):
        if run.finished(replace(job, narrowed_to="")):
            message = f"{job.id} is built for all targets, and a build for one would replace its package"
            raise UsageError(message, help="build into another folder with -o, or add --force")
    run.channel.add([])  # which indexes what others have put in
    _follow_renamed_jobs(run, [entry.job for entry in jobs])
    _give_way_to_published(run, progress)
    for note in run.channel.notes:
        progress.announce(note)


def with_no_work_left(
    run: Run, jobs: Sequence[OrderedJob], known: dict[str, Result], progress: Progress
) -> dict[str, Result]:
    """Readies the channel for the jobs that will run, and gives the results of the others."""
    _note_later_builds(run, known.values())
    if any(output.named(CAPABILITY_PACKAGE) for entry in jobs for output in entry.job.outputs):
        _supply_capability_package(run, any(r.status is Status.PLANNED for r in known.values()), progress)
    # With `--gpu-test`, the jobs that are built still have that test to run.
    return {
        id: result
        for id, result in known.items()
        if result.status is not Status.PLANNED and not (run.options.gpu_test and result.packages)
    }


def rehearsals(
    run: Run, jobs: Sequence[OrderedJob], known: dict[str, Result], progress: Progress
) -> Iterator[Result]:
    known = {id: result for id, result in known.items() if result.status is not Status.PLANNED}
    yield from known.values()
    with tempfile.TemporaryDirectory(dir=cache_folder("untested")) as folder:
        channel = LocalChannel(Path(folder), run.channel.platform)
        channel.add([])
        rehearsal = Rehearsal(channel, {entry.job.id: entry.needs for entry in jobs})
        yield from Schedule(replace(run, rehearsal=rehearsal), jobs, known, progress).results()


def new_run(
    jobs: Sequence[OrderedJob], output: Path, channels: Sequence[str], settings: Settings, options: Options
) -> Run:
    check_given((entry.job for entry in jobs), options.sources)
    for job in {entry.job.feedstock: entry.job for entry in jobs}.values():
        if 0 not in given_for(job, options.sources):
            check_version(job)
    channel = LocalChannel(output, native_platform(), settings.toolkits.cards)
    if not settings.publish_to:
        return Run(channel, Solver(channels, settings.toolkits), settings, options, suppliers_of(jobs))
    published = find_published(settings.publish_to, [entry.job for entry in jobs], options.sources, output)
    if options.force:
        published = replace(published, jobs={})
    suppliers = suppliers_of([entry for entry in jobs if entry.job.id not in published.jobs])
    solver = SolverWithPublished(channels, settings.toolkits, channel, published)
    return Run(channel, solver, settings, options, suppliers, published)


def _follow_renamed_jobs(run: Run, jobs: Sequence[Job]) -> None:
    """Hands a record on to the job that makes its packages now. A new axis of the matrix changes an id."""
    records = run.channel.job_records()
    others = {id: records[id].packages.keys() for id in records.keys() - {job.id for job in jobs}}
    names = {name for packages in others.values() for name in packages}
    listed = {name: r for r in run.channel.records() if (name := f"{r['subdir']}/{r['fn']}") in names}
    new = [job for job in jobs if job.id not in records]
    found = packages_of_jobs(new, listed, lambda name: complete(Stamp.in_file(run.channel.folder / name)))
    for id, own in found.items():
        for old in [old for old, packages in others.items() if packages == {name for _, name, _ in own}][:1]:
            run.channel.rename_job(old, id)
            del others[old]


def _give_way_to_published(run: Run, progress: Progress) -> None:
    """Sets aside what someone else published first, and what was withdrawn, so that no job uses it."""
    if not run.published:
        return
    if not run.published.records and not run.published.withdrawn:
        progress.announce(f"{run.published.channel} has no packages yet")
    for id, names in run.published.jobs.items():
        hashes = {run.published.record_of(name).get("sha256") for name in names}
        if (record := run.channel.record_of(id)) and hashes.isdisjoint(record.packages.values()):
            progress.announce(f"{id} was published from another build; setting the local one aside")
            run.channel.forget(id)
    copies = {run.channel.folder / name: record for name, record in run.published.withdrawn.items()}
    if bad := [p for p, record in copies.items() if p.exists() and digest_of(p) == record.get("sha256")]:
        progress.announce(
            f"setting aside {counted(len(bad), 'package')} that {run.published.channel} withdrew"
        )
        run.channel.set_aside(bad)
    run.channel.follow_patches(run.published.records)


def _note_later_builds(run: Run, results: Iterable[Result]) -> None:
    """Keeps a job's earlier packages from being published until its recipe, as it is now, has passed."""
    outcomes = {Status.PLANNED: "did not finish", Status.FAILED: "failed", Status.SKIPPED: ""}
    for result in results:
        if (record := run.channel.record_of(result.job.id)) and record.later_build != outcomes[result.status]:
            run.channel.note_later_build(result.job.id, outcomes[result.status])


def _supply_capability_package(run: Run, may_ask: bool, progress: Progress) -> None:
    """Adds `cuda-arch` to the local channel if the others lack it, for installers that see the card.

    Once a channel has some of its versions it needs them all, since it hides those of later channels.
    """
    there = {record["version"] for record in run.channel.records() if record["name"] == CAPABILITY_PACKAGE}
    lacking = [floor_package(card) for card in run.settings.toolkits.cards if card not in there]
    if lacking and (there or (may_ask and not run.solver.has(CAPABILITY_PACKAGE))):
        progress.announce(f"the channels have no {CAPABILITY_PACKAGE}; adding it to the local one")
        files = {f"noarch/{package.file_name}": package.content for package in lacking}
        with tempfile.TemporaryDirectory() as scratch:
            write_files(Path(scratch), files)
            run.channel.add(Path(scratch, name) for name in files)


def before_building(
    run: Run, jobs: Sequence[OrderedJob], progress: Progress, further: Further | None = None
) -> dict[str, Result]:
    """Whether each job is done already, planned or unsolvable."""
    known: dict[str, Result] = {}
    ids = {entry.job.id for entry in jobs}
    for entry in jobs:
        if all(id in known for id in ids.intersection(entry.needs)) and (record := run.finished(entry.job)):
            known[entry.job.id] = run.result(entry.job, Status.SKIPPED, record)
        if run.published and (names := run.published.jobs.get(entry.job.id)):
            local = known.get(entry.job.id, Result(entry.job, Status.SKIPPED))
            warnings = [_WITHDRAWN] if run.published.withdrawn.keys() & set(names) else []
            known[entry.job.id] = replace(local, published=names, warnings=[*local.warnings, *warnings])
    # A GPU test of packages that are built needs its environment too.
    retested = {id for id, result in known.items() if further and run.options.gpu_test and result.packages}
    left = [entry for entry in jobs if entry.job.id not in known or entry.job.id in retested]
    progress.activity(_SOLVING, "reading the channels")
    others = list(run.published.records.values()) if run.published else []
    found = solve_all(left, run.channel, run.solver, others, partial(progress.activity, _SOLVING), further)
    progress.finish(_SOLVING)
    for job in (entry.job for entry in left if entry.job.id not in retested):
        if isinstance(solved := found[job.id], Failure):
            known[job.id] = Result(job, Status.FAILED, problem=solved.describe(), failure=solved.stage)
        else:
            known[job.id] = Result(job, Status.PLANNED, solved=solved)
    return known
