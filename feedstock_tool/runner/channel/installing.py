"""The command that installs a channel's packages, as `build` and `publish` show it."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedstock_tool.credentials import without_credentials
from feedstock_tool.cuda.capabilities import bounds_on
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARDS_FOLDER, known_cards
from feedstock_tool.diagnostics import shown
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.versions import admits, package_name

_MOST_SHOWN = 3
_LOCAL_CARDS = "./gpu"


def install_advice(
    channel: Path | str, records: Sequence[Record], others: Sequence[str], has_cards: bool = True
) -> str:
    """A command for each package that none of the others requires. A server cannot hold `cards/`."""
    needed = {package_name(spec) for record in records for spec in record.get("depends", ())}
    names = list(dict.fromkeys(record["name"] for record in records))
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


def _cards(name: str, records: Sequence[Record]) -> Iterator[str]:
    """The first card of each build of a package and of what it requires, the highest-ranked build first."""
    names = [name]
    for current in names:  # a list that grows
        builds = (record for record in records if record["name"] == current)
        for record in sorted(builds, key=lambda record: -record["build_number"]):
            depends = record.get("depends", ())
            names += sorted(set(map(package_name, depends)).difference(names))
            if bounds := bounds_on(CAPABILITY_PACKAGE, depends):
                yield from [c for c in known_cards() if all(admits(versions, c) for versions in bounds)][:1]


def _spelled(channel: Path | str) -> str:
    """conda takes a folder for a channel's name unless it starts with a dot or a slash."""
    if isinstance(channel, str):
        return without_credentials(channel)
    path = shown(channel)
    return path if path.startswith(("/", "../")) else f"./{path}"
