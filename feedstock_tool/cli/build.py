"""`feedstock-tool build`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedstock_tool.cli.options import (
    channel_option,
    echo_json,
    listed,
    matrix_options,
    output_format,
    paths_argument,
    settings_with_pinning,
)
from feedstock_tool.diagnostics import ToolError, counted, shown
from feedstock_tool.settings import Matrix, Settings

if TYPE_CHECKING:
    from feedstock_tool.recipe.discovery import Feedstock


@click.command(short_help="Build each job into a local channel.")
@paths_argument
@matrix_options
@click.option("--job", "ids", multiple=True, metavar="ID", help="Build only this job.")
@channel_option
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="output",
    metavar="DIR",
    show_default=True,
    help="The local channel, which also gets the logs.",
)
@click.option("--dry-run", is_flag=True, help="Check and plan, but build nothing.")
@settings_with_pinning
@output_format()
def build(
    paths: tuple[Path, ...],
    matrix: Matrix,
    ids: tuple[str, ...],
    channels: tuple[str, ...],
    output: Path,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Run conda-build once for each job, into an indexed local channel.

    Nothing is built while `lint` finds an error or an open item.

    \b
    Examples:
      feedstock-tool build --capabilities 9.0 --python 3.12
      feedstock-tool build feedstocks --dry-run
    """
    from feedstock_tool.build import report, runner
    from feedstock_tool.build.plan import plan
    from feedstock_tool.cli.progress import Progress
    from feedstock_tool.recipe.discovery import find_feedstocks
    from feedstock_tool.upstream.channels import as_channel

    jobs = plan(find_feedstocks(paths), matrix, listed(ids), settings)
    _refuse_faulty(list(dict.fromkeys(entry.job.feedstock for entry in jobs)), settings)
    results = [runner.Result(entry.job, runner.Status.PLANNED) for entry in jobs] if dry_run else []
    if not dry_run:
        sources = list(map(as_channel, channels or settings.channels))
        with Progress() as progress:
            for result in runner.build(jobs, output, sources, settings, progress):
                results.append(result)
                if result.log:
                    progress.announce(
                        f"  {result.status} in {result.seconds:.0f} s; log: {shown(result.log)}"
                    )
    if output_format == "json":
        echo_json(list(map(report.as_json, results)))
    else:
        click.echo(report.as_text(results))
    if any(result.status is runner.Status.FAILED for result in results):
        raise SystemExit(1)


def _refuse_faulty(feedstocks: "Sequence[Feedstock]", settings: Settings) -> None:
    from feedstock_tool.lint import formats
    from feedstock_tool.lint.engine import Linter
    from feedstock_tool.lint.rule import Severity

    findings = Linter.configured(settings).lint(feedstocks)
    if errors := [finding for finding in findings if finding.severity is Severity.ERROR]:
        click.echo("".join(formats.as_text(errors)), err=True, nl=False)
        raise ToolError(
            f"nothing was built: lint found {counted(len(errors), 'error')}", help="mend them first"
        )
