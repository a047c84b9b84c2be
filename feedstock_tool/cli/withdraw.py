"""`feedstock-tool withdraw`."""

from dataclasses import asdict

import click

from feedstock_tool.cli.options import echo_json, output_format, with_settings
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import UsageError
from feedstock_tool.settings import Settings, checked_target


@click.command(short_help="Take bad packages out of a channel's index.")
@click.argument("specs", nargs=-1, required=True, metavar="SPEC...")
@click.option(
    "--from",
    "target",
    metavar="TARGET",
    help="A folder or s3://BUCKET/PATH.  [default: the setting publish-to]",
)
@click.option("--reason", metavar="TEXT", help="Why; it is stored in the channel.")
@click.option("--undo", is_flag=True, help="Put the packages back into the index.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@output_format()
@with_settings
def withdraw(
    specs: tuple[str, ...],
    target: str | None,
    reason: str | None,
    undo: bool,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Take packages out of a channel's index, so that no solver picks them. Their files stay.

    A SPEC is a match spec, or the name of a package's file.

    \b
    Examples:
      feedstock-tool withdraw tern=1.4.0 --reason "It returns zeros on Hopper"
      feedstock-tool withdraw "tern 1.4.0 *sm90*" --from s3://packages/team --undo
    """
    from feedstock_tool.publish import withdrawing
    from feedstock_tool.runner.published.channel import PublishedChannel

    target = settings.publish_to if target is None else checked_target("--from", target)
    if not target:
        raise UsageError(
            "there is no channel to withdraw from", help="give --from, or the setting `publish-to`"
        )
    reason = None if undo else (reason or "").strip()
    if reason == "":
        raise UsageError("withdrawing needs a reason", help='tell your colleagues why, with --reason "TEXT"')
    channel = PublishedChannel(target)
    if not channel.store:
        help = "use the server's own tools; for a plain web server, give its folder to --from"
        raise UsageError(f"{channel} keeps its own index, which cannot be changed from here", help=help)
    if channel.folder and not channel.folder.is_dir():
        raise UsageError(f"{channel} does not exist", help="give the folder above linux-64/ and noarch/")
    with Progress(f"indexing {channel}"):
        outcomes, warnings = withdrawing.withdraw(channel.store, specs, reason, dry_run)
    for warning in warnings:
        show(f"warning: {warning}", err=True)
    if output_format == "json":
        echo_json(list(map(asdict, outcomes)))
    else:
        show("\n".join(f"{outcome.status:9} {outcome.name}" for outcome in outcomes))
