"""`feedstock-tool publish`."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from feedstock_tool.cli.options import echo_json, output_format, with_settings
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import UsageError, shown
from feedstock_tool.settings import Settings, checked_target


@click.command(short_help="Send verified packages to the team's channel.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="output")
@click.option(
    "--to",
    "target",
    metavar="TARGET",
    help="A folder, s3://BUCKET/PATH or a channel server's address.  [default: the setting publish-to]",
)
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@click.option("--public", is_flag=True, help="On Anaconda's service, let anyone read the packages.")
@click.option("--allow-source", is_flag=True, help="Also send builds of --source, or of uncommitted changes.")
@output_format()
@with_settings
def publish(
    folder: Path,
    target: str | None,
    dry_run: bool,
    public: bool,
    allow_source: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Send the verified packages of the local channel FOLDER to a channel, and update its index.

    A published file never changes, so other bytes under a published name are refused.

    \b
    Examples:
      feedstock-tool publish --to /srv/conda/team --dry-run
      feedstock-tool publish output --to s3://packages/team
    """
    from feedstock_tool.publish.run import Options, Status, publish
    from feedstock_tool.runner.channel.installing import install_advice
    from feedstock_tool.runner.channel.local import LocalChannel
    from feedstock_tool.runner.cleaning import cache_in_use
    from feedstock_tool.runner.published.channel import PublishedChannel
    from feedstock_tool.upstream.channels import native_platform

    target = settings.publish_to if target is None else checked_target("--to", target)
    if not target:
        raise UsageError("there is no channel to publish to", help="give --to, or the setting `publish-to`")
    local, channel = LocalChannel(folder, native_platform()), PublishedChannel(target)
    if not (folder / "noarch/repodata.json").exists():
        raise UsageError(f"{shown(folder)} is no local channel", help="give the folder that `build` wrote")
    if channel.folder and channel.folder.resolve() == local.folder:
        raise UsageError("a channel cannot be published to itself", help="choose another folder")
    # The setting speaks of the channel beside it, and not of one that --to names.
    is_public = public or (settings.publish_public and target == settings.publish_to)
    options = Options(dry_run, is_public, allow_source)
    with Progress(f"reading {channel}") as progress, cache_in_use():
        report = publish(local, channel, settings, options, partial(progress.activity, "sending"))
    for note in report.notes:
        show(f"warning: {note}", err=True)
    outcomes = report.outcomes
    counts = Counter(outcome.status for outcome in outcomes)
    if output_format == "json":
        echo_json(list(map(asdict, outcomes)))
    else:
        lines = []
        for outcome in outcomes:
            details = filter(None, [outcome.commit and f"built from commit {outcome.commit}", outcome.reason])
            lines += [f"{outcome.status:9} {outcome.name}", *(f"{'':9} {detail}" for detail in details)]
        total = ", ".join(f"{count} {status}" for status, count in counts.items())
        show("\n".join([*lines, f"{channel}: {total or 'there is nothing to publish'}"]))
        place = channel.folder or channel.address
        has_cards = channel.store is not None
        if advice := install_advice(place, report.delivered, report.offered, settings.channels, has_cards):
            show(f"\n{advice}")
    if counts[Status.REFUSED] or counts[Status.MISSING] or counts.keys() == {Status.LEFT_OUT}:
        raise SystemExit(1)
