"""The setting `slurm`: where in a cluster each job runs, and what it asks for."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from feedstock_tool.diagnostics import UsageError, did_you_mean
from feedstock_tool.platforms import SELECTOR_NAMES
from feedstock_tool.quantities import seconds_in, size_in

_CARDS = "cards"
_NOT_FOLLOWED = ("--array", "--clusters", "--dependency", "--quiet", "--test-only", "--wait", "--wrap")
_EXAMPLE = 'write [slurm], then lines such as partition = "cpu"; docs/clusters.md has them all'


@dataclass(frozen=True)
class Placement:
    """What is left empty is up to the cluster."""

    partition: str = ""
    account: str = ""
    time: int = 0  # in minutes
    cores: int = 0
    memory: int = 0  # in MiB
    gres: str = ""
    options: tuple[str, ...] = ()  # further ones of sbatch
    program: str = ""  # the feedstock-tool that the node runs
    node_cache: str = ""  # a folder on the node that outlasts a job


@dataclass(frozen=True)
class Rule:
    """One table of the setting. It holds for the feedstocks, platform and card that it stands under."""

    values: Mapping[str, Any]
    pattern: str = ""
    platform: str = ""
    card: str = ""

    def covers(self, feedstock: str, platform: str) -> bool:
        return fnmatchcase(feedstock, self.pattern or "*") and self.platform in ("", platform)


def placement_for(rules: Sequence[Rule], feedstock: str, platform: str, card: str = "") -> Placement:
    """A card's values override a feedstock's, those a platform's, and those the general ones."""
    placement = Placement(gres="gpu:1" if card else "")
    for rule in sorted(rules, key=lambda rule: (bool(rule.card), bool(rule.pattern), bool(rule.platform))):
        if rule.covers(feedstock, platform) and rule.card in ("", card):
            placement = replace(placement, **rule.values)
    return placement


def checked_rules(key: str, value: object) -> tuple[Rule, ...]:
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table", help=_EXAMPLE)
    return tuple(_rules_in(value, Rule({})))


def _rules_in(table: Mapping[str, Any], place: Rule) -> Iterator[Rule]:
    inner = {name: value for name, value in table.items() if isinstance(value, dict) and name not in _VALUES}
    values = {}
    for name in (name for name in table if name not in inner):
        if name not in _VALUES:
            help = did_you_mean(name, _VALUES, f"its keys are {', '.join(_VALUES)}")
            raise UsageError(f"`slurm` has no key `{name}`", help=help)
        values[name.replace("-", "_")] = _VALUES[name](name, table[name])
    yield replace(place, values=values)
    for name, own in inner.items():
        if name == _CARDS and not place.card:
            for card, given in own.items():
                if not re.fullmatch(r"\d{1,2}\.\d", card) or not isinstance(given, dict):
                    help = 'write [slurm.cards."9.0"], with the quotes'
                    raise UsageError(f"`{card}` under `cards` is no capability with a table", help=help)
                yield from _rules_in(given, replace(place, card=card))
        elif place.card or place.platform or (place.pattern and name not in SELECTOR_NAMES):
            help = "nest a feedstock, then a platform, then `cards`; quote a name that holds a dot"
            raise UsageError(f"`slurm` cannot have the table `{name}` there", help=help)
        elif name in SELECTOR_NAMES:
            yield from _rules_in(own, replace(place, platform=name))
        elif re.fullmatch(r"(linux|osx|win)[-_]?(\d+|a\w+64|ppc\w+)", name):
            raise UsageError(f"`{name}` is no platform", help=did_you_mean(name, SELECTOR_NAMES, _EXAMPLE))
        else:
            yield from _rules_in(own, replace(place, pattern=name))


def _line(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise UsageError(f"`{name}` of `slurm` must be a string", help="write it in quotes, on one line")
    return value


def _folder(name: str, value: object) -> str:
    if (folder := _line(name, value)) and not folder.startswith(("/", "$")):
        raise UsageError(
            f"`{name}` of `slurm` must be an absolute path", help='write one like "/scratch/$USER"'
        )
    return folder


def _cores(name: str, value: object) -> int:
    if type(value) is not int or value < 1:
        raise UsageError(f"`{name}` of `slurm` must be a number from 1 on", help="write it without quotes")
    return value


def _mebibytes(name: str, value: object) -> int:
    """Slurm takes every unit for a power of 1024, and so does this."""
    number, unit = size_in(name, value)
    return math.ceil(float(number) * 1024.0 ** ("KMGT".index(unit[0]) - 1))


def _options(name: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(re.match(r"--\w", _line(name, item)) for item in value):
        help = f'write {name} = ["--qos=long"], each with its value after an `=`'
        raise UsageError(f"`{name}` of `slurm` must be a list of sbatch's long options", help=help)
    for option in (option for item in value if (option := item.partition("=")[0]) in _NOT_FOLLOWED):
        raise UsageError(
            f"`{name}` of `slurm` cannot hold {option}", help="`build` could not follow such jobs"
        )
    return tuple(value)


_VALUES: Mapping[str, Callable[[str, object], object]] = {
    "partition": _line,
    "account": _line,
    "time": lambda name, value: math.ceil(seconds_in(f"`{name}` of `slurm`:", str(value)) / 60),
    "cores": _cores,
    "memory": _mebibytes,
    "gres": _line,
    "options": _options,
    "program": _line,
    "node-cache": _folder,
}
