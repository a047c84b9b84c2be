"""`feedstock-tool matrix`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedstock_tool.cli.options import (
    echo_json,
    matrix_options,
    output_format,
    output_option,
    paths_argument,
    pinning_option,
    with_settings,
)
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import UsageError, counted
from feedstock_tool.settings import Matrix, Settings

if TYPE_CHECKING:
    from feedstock_tool.recipe.jobs import OrderedJob
    from feedstock_tool.runner.standing import Standing


@click.command(short_help="List the jobs, in build order.")
@paths_argument
@matrix_options("to list")
@pinning_option
@click.option(
    "--changed-since",
    metavar="REF",
    help="Compare with this git commit, and list only what changed, with what it needs.",
)
@click.option("--unpublished", is_flag=True, help="Leave out the jobs that the channel of `publish-to` has.")
@click.option(
    "--status", is_flag=True, help="Show how far each job has got, and the compile time that is left."
)
@output_option("output", "The local channel, for --status.")
@output_format("github")
@with_settings
def matrix(
    paths: tuple[Path, ...],
    matrix: Matrix,
    settings: Settings,
    changed_since: str | None,
    unpublished: bool,
    status: bool,
    output: Path,
    output_format: str,
) -> None:
    """List the jobs of feedstocks, in an order in which they can be built.

    \b
    Examples:
      feedstock-tool matrix
      feedstock-tool matrix feedstocks --cuda 12.9 --output-format json
      feedstock-tool matrix --status
      feedstock-tool matrix --changed-since main --output-format github
    """
    from feedstock_tool.recipe.discovery import find_feedstocks
    from feedstock_tool.recipe.jobs import filtered, in_order, options_for, unmatched_filters
    from feedstock_tool.recipe.reader import read_recipe
    from feedstock_tool.runner.github_matrix import labels_for, stages, with_needs

    if output != Path("output") and not status:
        raise UsageError("-o names the channel that --status looks into", help="add --status")
    if status and output_format == "github":
        raise UsageError("--status does not go with --output-format github, which prints a plan")
    # A job's inputs hold the variables that its recipe reads, so it must be read as `build` reads it.
    options = options_for(matrix, settings, _environment_of_builds(settings) if status else None)
    with Progress("reading the recipes"):
        recipes = [read_recipe(feedstock, options) for feedstock in find_feedstocks(paths)]
    problems = [problem for recipe in recipes for problem in recipe.problems]
    for problem in problems:
        show(problem.describe() + "\n", err=True)
    jobs = [job for recipe in recipes for job in recipe.jobs]
    for unmatched in unmatched_filters(jobs, matrix):
        show(f"warning: {unmatched.message}; {unmatched.help}", err=True)
    ordered = in_order(filtered(jobs, matrix))
    if status:
        from feedstock_tool.runner.standing import standings

        standing = standings(ordered, output, settings)
    if changed_since:
        from feedstock_tool.lint.history import has_changed

        changed = {recipe.feedstock for recipe in recipes if has_changed(recipe, options, changed_since)}
        ordered = with_needs(ordered, [entry.job.id for entry in ordered if entry.job.feedstock in changed])
    if output_format == "github":
        stranded = Counter(e.job.platform for e in ordered if not labels_for(e.job, settings.runners))
        for platform, count in stranded.items():
            advice = "name one in the setting `runners`"
            show(
                f"warning: {platform} has no runner, which leaves out {counted(count, 'job')}; {advice}",
                err=True,
            )
        ordered = [entry for entry in ordered if labels_for(entry.job, settings.runners)]
    if unpublished and settings.publish_to:
        from feedstock_tool.runner.published.jobs import find_published

        published = find_published(settings.publish_to, [entry.job for entry in ordered], {}, output)
        if ordered and not published.records:
            show(f"{published.channel} has no packages yet", err=True)
        ordered = [entry for entry in ordered if entry.job.id not in published.jobs]
    if output_format == "github":
        plan = {"stages": stages(ordered, settings), "publishes": bool(settings.publish_to)}
        click.echo(json.dumps(plan))
    elif status:
        _show_standings(ordered, standing, output_format)
    elif output_format == "json":
        echo_json(list(map(_as_json, ordered)))
    else:
        for entry in ordered:
            click.echo(entry.job.id + "".join(f"\n  after {name}" for name in entry.needs))
        click.echo(counted(len(ordered), "job"), err=True)
    if problems:
        raise SystemExit(1)


def _environment_of_builds(settings: Settings) -> dict[str, str]:
    from feedstock_tool.runner.plan import recipe_environment

    return recipe_environment(settings)


def _show_standings(
    jobs: "Sequence[OrderedJob]", standings: "Mapping[str, Standing]", output_format: str
) -> None:
    from feedstock_tool.runner.commands.progress import duration

    pairs = [(entry, standings[entry.job.id]) for entry in jobs]
    if output_format == "json":
        echo_json([_as_json(e) | {"status": s.state, "cpu_seconds_left": s.seconds_left} for e, s in pairs])
        return
    for entry, standing in pairs:
        left = f"  ({duration(round(standing.seconds_left))} of CPU time)" if standing.seconds_left else ""
        click.echo(f"{standing.state:9}  {entry.job.id}{left}")
    totals = [f"{count} {state}" for state, count in Counter(s.state for _, s in pairs).items()]
    if seconds := round(sum(standing.seconds_left or 0 for _, standing in pairs)):
        totals.append(f"about {duration(seconds)} of CPU time left to compile")
    if unknown := sum(standing.seconds_left is None for _, standing in pairs):
        totals.append(f"{counted(unknown, 'job')} of unknown cost, which `build --rehearse` would estimate")
    click.echo("; ".join(totals) or counted(0, "job"), err=True)


def _as_json(entry: "OrderedJob") -> dict[str, object]:
    job = entry.job
    outputs = [
        {
            "name": output.name,
            "version": output.version,
            "build_number": output.build_number,
            "requirements": {
                name: [r.text for r in output.required(name)] for name in ("build", "host", "run")
            },
        }
        for output in job.outputs
    ]
    return {
        "id": job.id,
        "feedstock": job.feedstock.name,
        "platform": job.platform,
        "variant": job.variant,
        "needs": entry.needs,
        "outputs": outputs,
    }
