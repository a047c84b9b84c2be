"""`feedstock-tool index`."""

from pathlib import Path

import click

from feedstock_tool.cli.options import echo_json, output_format, with_settings
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.cuda.toolkits import CARDS_FOLDER
from feedstock_tool.diagnostics import UsageError, counted, shown
from feedstock_tool.settings import Settings


@click.command(short_help="Gather and index the packages of a channel.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="output")
@click.argument("parts", nargs=-1, type=click.Path(file_okay=False, path_type=Path))
@click.option("--cards", is_flag=True, help="Only write the channels that name a card, as FOLDER/cards/X.Y.")
@output_format()
@with_settings
def index(folder: Path, parts: tuple[Path, ...], cards: bool, settings: Settings, output_format: str) -> None:
    """Index the channel FOLDER, after copying in the PARTS that other machines built.

    \b
    Examples:
      feedstock-tool index output
      feedstock-tool index channel downloads/*
      feedstock-tool index ./gpu --cards
    """
    from feedstock_tool.runner.channel.gathering import checked_hashes, gather
    from feedstock_tool.runner.channel.local import LocalChannel
    from feedstock_tool.upstream.channels import native_platform

    if cards:
        if parts:
            raise UsageError("--cards gathers no parts", help="give one folder")
        return _write_cards(folder, settings.toolkits.cards, output_format)
    contents = ("*.conda", "*.tar.bz2", "repodata.json")
    if not parts and not any(any(folder.glob(f"*/{pattern}")) for pattern in contents):
        help = "give the folder above linux-64/ and noarch/"
        raise UsageError(f"{shown(folder)} holds no packages", help=help)
    channel = LocalChannel(folder, native_platform(), settings.toolkits.cards)
    with Progress("indexing"):
        gather(channel, [part for part in parts if part.resolve() != channel.folder])
        checked_hashes(channel)
        channel.reindex()
    for note in dict.fromkeys(channel.notes):
        show(f"warning: {note}", err=True)
    names = sorted(f"{record['subdir']}/{record['fn']}" for record in channel.records())
    if output_format == "json":
        echo_json(names)
    else:
        click.echo(f"{shown(folder)}: {counted(len(names), 'package')}")
    return None


def _write_cards(folder: Path, cards: list[str], output_format: str) -> None:
    from feedstock_tool.runner.channel.index.indexer import missing_card_files
    from feedstock_tool.runner.channel.index.store import Folder

    store = Folder(folder)
    with store.alone():
        for write in missing_card_files(store, cards):
            store.write(*write)
    names = [f"{CARDS_FOLDER}/{card}" for card in cards]
    if output_format == "json":
        echo_json(names)
    else:
        click.echo(f"{shown(folder / CARDS_FOLDER)}: {counted(len(names), 'channel')}")
