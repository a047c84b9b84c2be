"""`feedstock-tool build`."""

import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedstock_tool.cli.options import (
    channel_option,
    echo_json,
    listed,
    matrix_options,
    output_format,
    output_option,
    paths_argument,
    pinning_option,
    source_option,
    with_remote_cache,
    with_settings,
)
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import ToolError, UsageError, counted
from feedstock_tool.quantities import seconds_in
from feedstock_tool.settings import Matrix, Settings

if TYPE_CHECKING:
    from feedstock_tool.mend.report import Mends
    from feedstock_tool.recipe.discovery import Feedstock
    from feedstock_tool.runner.results import Result

# For an option: those that it does not go with, and why.
_CLASHES = {
    "--dry-run": (("--fix", "--rehearse"), "which runs no script"),
    "--gpu-test": (("--rehearse",), "which needs the real kernels"),
    "--shard": (
        ("--dry-run", "--rehearse", "--fix", "--gpu-test", "--no-compile-cache"),
        "which only fills the compile cache",
    ),
    "--shard-folder": (("--no-compile-cache",), "which is a part of the compile cache"),
    "--on slurm": (
        ("--rehearse", "--fix", "--shard", "--shard-folder", "--jobs"),
        "which hands whole builds to the cluster",
    ),
}


@click.command(short_help="Build each job into a local channel.")
@paths_argument
@matrix_options("to build")
@click.option("--job", "ids", multiple=True, metavar="ID", help="Build only this job.")
@channel_option
@output_option("output", "The local channel, which also gets the logs.")
@click.option("--dry-run", is_flag=True, help="Check, plan and solve, but build nothing.")
@click.option("--rehearse", is_flag=True, help="Run the real script, but only check each costly file.")
@click.option("--shard", metavar="K/N", help="Only compile this share of each job into the compile cache.")
@click.option(
    "--shard-folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder that shards put their files in, and that the job takes them from.",
)
@click.option("--on", type=click.Choice(["slurm"]), help="Hand the shards and jobs to a cluster.")
@click.option("--fix", is_flag=True, help="Mend a recipe that fails, from the evidence, and go on.")
@click.option(
    "--fix-rounds",
    type=click.IntRange(min=1),
    metavar="N",
    help="Remedies to try for a feedstock.  [default: 20]",
)
@click.option(
    "--fix-time", metavar="TIME", help="The time after which no further remedy is tried.  [default: 3h]"
)
@click.option(
    "-j",
    "--jobs",
    "at_once",
    type=click.IntRange(min=1),
    metavar="N",
    help="Jobs at once.  [default: by cores and memory]",
)
@click.option("-k", "--keep-going", is_flag=True, help="After a failure, still build what does not need it.")
@click.option("--timeout", metavar="TIME", help="The limit for each job, such as 90m or 6h.")
@source_option("A local tree or archive in place of a source.")
@click.option("--gpu-test", is_flag=True, help="Also run gpu_test.sh, where there is a card.")
@click.option("--force", is_flag=True, help="Build jobs again though their inputs are unchanged.")
@click.option("--no-compile-cache", is_flag=True, help="Compile every file, and store none.")
@pinning_option
@output_format()
@with_settings
def build(
    paths: tuple[Path, ...],
    matrix: Matrix,
    ids: tuple[str, ...],
    output: Path,
    dry_run: bool,
    rehearse: bool,
    shard: str | None,
    shard_folder: Path | None,
    on: str | None,
    fix: bool,
    fix_rounds: int | None,
    fix_time: str | None,
    at_once: int | None,
    keep_going: bool,
    timeout: str | None,
    sources: dict[str, Path],
    gpu_test: bool,
    force: bool,
    no_compile_cache: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Build, verify and test each job, into an indexed local channel.

    Nothing is built while `lint` finds an error or an open item, or while an environment cannot be solved.
    A job that an earlier run finished is skipped, and a file that was compiled before comes from a cache.

    \b
    Examples:
      feedstock-tool build --capabilities 9.0 --python 3.12
      feedstock-tool build feedstocks --dry-run
      feedstock-tool build --rehearse
      feedstock-tool build --fix
      feedstock-tool build --on slurm
      feedstock-tool build --jobs 2 --keep-going --timeout 6h
      feedstock-tool build --source cupy=./cupy --gpu-test
    """
    from feedstock_tool.mend import report as mend_report
    from feedstock_tool.mend.case import Surroundings
    from feedstock_tool.mend.holders import Holders
    from feedstock_tool.mend.loop import Limits, Mender
    from feedstock_tool.recipe.discovery import find_feedstocks
    from feedstock_tool.recipe.editing.saving import finish_saving
    from feedstock_tool.runner import report, run
    from feedstock_tool.runner.cleaning import cache_in_use
    from feedstock_tool.runner.context import Options
    from feedstock_tool.runner.plan import check_file_names, plan
    from feedstock_tool.runner.results import Status
    from feedstock_tool.runner.shards import Shard
    from feedstock_tool.upstream.channels import as_channel

    _refuse_clashes(
        {
            "--dry-run": dry_run,
            "--rehearse": rehearse,
            "--fix": fix,
            "--gpu-test": gpu_test,
            "--no-compile-cache": no_compile_cache,
            "--shard": shard is not None,
            "--shard-folder": shard_folder,
            "--on slurm": on,
            "--jobs": at_once,
        }
    )
    share = None if shard is None else Shard.parse(shard)
    rehearse |= bool(share)
    if (fix_rounds or fix_time) and not fix:
        raise UsageError("--fix-rounds and --fix-time are limits of --fix", help="add --fix")
    limits = Limits(fix_rounds or 20, seconds_in("--fix-time", fix_time or "3h"))
    seconds = None if timeout is None else seconds_in("--timeout", timeout)
    options = Options(
        at_once,
        keep_going,
        seconds,
        sources,
        gpu_test,
        force,
        not no_compile_cache,
        rehearse,
        share,
        shard_folder,
    )
    settings = with_remote_cache(settings)
    remote = list(map(as_channel, settings.channels))
    results: list[Result] = []
    with Progress("getting ready") as progress, cache_in_use(), tempfile.TemporaryDirectory() as scratch:
        if share and not settings.compile_cache_remote and not shard_folder:
            progress.announce(
                "without --shard-folder or the setting `compile-cache-remote`, "
                "only this machine gets the shard's files"
            )
        for feedstock in (feedstocks := find_feedstocks(paths)):
            finish_saving(feedstock.root)
        jobs = plan(feedstocks, matrix, listed(ids), settings)
        feedstocks = list(dict.fromkeys(entry.job.feedstock for entry in jobs))
        around = Surroundings(settings, matrix, sources, Holders(remote), Path(scratch))
        chosen = [entry.job for entry in jobs] if ids else None
        mender = Mender(feedstocks, chosen, output, around, progress, options, limits)
        try:
            if fix:
                results = mender.results()
            else:
                _refuse_faulty(feedstocks, settings, progress)
                check_file_names([entry.job for entry in jobs])
                if on:
                    from feedstock_tool.runner.slurm.cluster import build_on_slurm  # which imports GitPython

                    results = build_on_slurm(
                        jobs, matrix, output, remote, settings, progress, options, dry_run
                    )
                else:
                    here = run.dry_run if dry_run else run.build
                    for result in here(jobs, output, remote, settings, progress, options):
                        results.append(result)
                places = {entry.job.id: place for place, entry in enumerate(jobs)}
                results.sort(key=lambda result: places[result.job.id])
        except (KeyboardInterrupt, SystemExit, ToolError) as error:
            for line in mend_report.as_text(mender.mends, {}):
                progress.announce(line)
            if not (dry_run or rehearse or on or isinstance(error, ToolError)):
                progress.announce(report.after_stopping(results, options.compile_cache))
            raise
        proposed = {} if fix else mend_report.remedies_for(results, around)
    _tell(results, mender.mends, proposed, output, output_format)
    if (
        output_format == "text"
        and not dry_run
        and not rehearse
        and (advice := report.how_to_install(results, output, settings))
    ):
        show(f"\n{advice}")
    if any(result.status in (Status.FAILED, Status.NOT_RUN) for result in results):
        raise SystemExit(1)


def _tell(
    results: "Sequence[Result]", made: "Mends", proposed: "Mends", output: Path, output_format: str
) -> None:
    from feedstock_tool.mend import report as mend_report
    from feedstock_tool.runner import report

    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(report.as_summary(results))
    if output_format == "json":
        entries = []
        for result in results:
            edits, remedies = (mends.get(result.job.feedstock, ()) for mends in (made, proposed))
            more = {"edits": edits, "remedies": remedies if result.failure else ()}
            entries.append(
                report.as_json(result) | {k: list(map(mend_report.as_json, v)) for k, v in more.items()}
            )
        echo_json(entries)
    else:
        debug_options = "" if output == Path("output") else f" -o {shlex.quote(str(output))}"
        show("\n".join([report.as_text(results, debug_options), *mend_report.as_text(made, proposed)]))


def _refuse_clashes(given: Mapping[str, object]) -> None:
    for option, (others, reason) in _CLASHES.items():
        if given[option] and (other := next(filter(given.get, others), None)):
            raise UsageError(f"{other} does not go with {option}, {reason}")


def _refuse_faulty(feedstocks: "Sequence[Feedstock]", settings: Settings, progress: Progress) -> None:
    from feedstock_tool.lint import formats
    from feedstock_tool.lint.engine import Linter
    from feedstock_tool.lint.rule import Severity

    findings = Linter.configured(settings).lint(feedstocks)
    if errors := [finding for finding in findings if finding.severity is Severity.ERROR]:
        progress.announce("".join(formats.as_text(errors)).removesuffix("\n"))
        raise ToolError(
            f"nothing was built: lint found {counted(len(errors), 'error')}", help="mend them first"
        )
