"""Divides a job's costly files among its shards.

Shards never talk to each other. Each works the same division out by itself, so a file that they disagree on
is only compiled twice, or left to the job.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.diagnostics import UsageError
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.kernels import has_compilers
from feedstock_tool.runner.watch.record import CompilerCall
from feedstock_tool.settings import MOST_SHARDS, Settings


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS:
            help = f"write K/N, as in 2/8, with K from 1 to N and N at most {MOST_SHARDS}"
            raise UsageError(f"--shard {text} names no shard", help=help)
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"shard-{self.number}-of-{self.count}"


def shards_of(job: Job, settings: Settings) -> list[Shard]:
    """The shards that the settings give a job. One that is not split has none."""
    count = settings.shards_of(job.feedstock.name)
    is_split = count > 1 and has_compilers(job)
    return [Shard(number, count) for number in range(1, count + 1)] if is_split else []


def division(calls: Sequence[CompilerCall], count: int) -> dict[str, int]:
    """The shard of each recorded file. The costliest go first, each to the shard that has least so far."""
    costs = {call.file: call.seconds for call in calls if call.file and call.outcome != "hit"}
    loads = dict.fromkeys(range(1, count + 1), 0.0)
    shards = {}
    for file in sorted(costs, key=lambda file: (-costs[file], file)):
        shards[file] = min(loads, key=loads.__getitem__)
        loads[shards[file]] += costs[file]
    return shards
