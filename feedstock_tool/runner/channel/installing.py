"""The command that installs a channel's packages, as `build` and `publish` show it."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from feedstock_tool.credentials import without_credentials
from feedstock_tool.cuda.capabilities import bounds_on
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARDS_FOLDER, cards_for
from feedstock_tool.diagnostics import shown
from feedstock_tool.runner.channel.cards import KNOWN_CARD_PACKAGE
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.versions import admits, package_name

_MOST_SHOWN = 3
_LOCAL_CARDS = "./gpu"


def install_advice(
    channel: Path | str,
    wanted: Sequence[str],
    records: Sequence[Record],
    others: Sequence[str],
    has_cards: bool = True,
) -> str:
    """A command for each wanted package that none of the others requires.

    `records` is all that the channel lists. A server cannot hold `cards/`.
    """
    names = list(dict.fromkeys(wanted))
    needed = {package_name(s) for r in records if r["name"] in names for s in r.get("depends", ())}
    address, commands, card = _spelled(channel), [], None
    for name in ([name for name in names if name not in needed] or names)[:_MOST_SHOWN]:
        own = next(_cards(name, records), None)
        cards = [f"{address if has_cards else _LOCAL_CARDS}/{CARDS_FOLDER}/{own}"] if own else []
        options = (part for c in (*cards, address, *map(_spelled, others)) for part in ("-c", c))
        commands.append(shlex.join(["conda", "install", *options, name]))
        card = card or own
    if not commands:
        return ""
    if card and not has_cards:
        commands.insert(0, f"feedstock-tool index {_LOCAL_CARDS} --cards")
    heading = f"To install, with your card's capability in place of {card}:" if card else "To install:"
    return "\n".join([heading, *(f"  {command}" for command in commands)])


def with_requirements(wanted: Iterable[str], records: Sequence[Record]) -> Iterator[Record]:
    """The builds of some packages and of all that they require, the highest-ranked build first."""
    names = list(dict.fromkeys(wanted))
    for current in names:  # a list that grows
        builds = (record for record in records if record["name"] == current)
        for record in sorted(builds, key=lambda record: -record["build_number"]):
            names += sorted(set(map(package_name, record.get("depends", ()))).difference(names))
            yield record


def _cards(name: str, records: Sequence[Record]) -> Iterator[str]:
    """The first card of each build that installing a package may take."""
    for record in with_requirements([name], records):
        bounds = bounds_on(CAPABILITY_PACKAGE, record.get("depends", ()))
        if bounds and record["name"] != KNOWN_CARD_PACKAGE:
            yield from [
                c for c in cards_for(record["depends"]) if all(admits(versions, c) for versions in bounds)
            ][:1]


def _spelled(channel: Path | str) -> str:
    """conda takes a folder for a channel's name unless it starts with a dot or a slash."""
    if isinstance(channel, str):
        return without_credentials(channel)
    path = shown(channel)
    return path if path.startswith(("/", "../")) else f"./{path}"
