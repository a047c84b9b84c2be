"""`feedstock-tool index`."""

from pathlib import Path

import click

from feedstock_tool.cli.options import echo_json, output_format
from feedstock_tool.cli.progress import Progress
from feedstock_tool.diagnostics import UsageError, counted, shown


@click.command(short_help="Gather and index the packages of a channel.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="output")
@click.argument("parts", nargs=-1, type=click.Path(file_okay=False, path_type=Path))
@output_format()
def index(folder: Path, parts: tuple[Path, ...], output_format: str) -> None:
    """Index the channel FOLDER, after copying in the PARTS that other machines built.

    \b
    Examples:
      feedstock-tool index output
      feedstock-tool index channel downloads/*
    """
    from feedstock_tool.runner.channel.gathering import checked_hashes, gather
    from feedstock_tool.runner.channel.local import LocalChannel
    from feedstock_tool.upstream.channels import native_platform

    contents = ("*.conda", "*.tar.bz2", "repodata.json")
    if not parts and not any(any(folder.glob(f"*/{pattern}")) for pattern in contents):
        help = "give the folder above linux-64/ and noarch/"
        raise UsageError(f"{shown(folder)} holds no packages", help=help)
    channel = LocalChannel(folder, native_platform())
    with Progress("indexing"):
        gather(channel, [part for part in parts if part.resolve() != channel.folder])
        checked_hashes(channel)
        channel.reindex()
    names = sorted(f"{record['subdir']}/{record['fn']}" for record in channel.records())
    if output_format == "json":
        echo_json(names)
    else:
        click.echo(f"{shown(folder)}: {counted(len(names), 'package')}")
