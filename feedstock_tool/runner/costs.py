"""What each costly file of a job took when it was last really compiled.

A job's own record forgets that as soon as the file comes from the compile cache. So the calls that did the
work are kept in a record of their own. Only the job writes it, and no shard: shards that start at different
times must still find the same costs.
"""

import glob
from collections.abc import Sequence
from pathlib import Path

import msgspec

from feedstock_tool.files import replace_file
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.watch.record import CALLS, CompilerCall, as_lines, read_calls

_COSTS = f".costs{CALLS}"


def _path(channel: LocalChannel, job: Job) -> Path:
    return channel.log_path(job.id).with_suffix(_COSTS)


def costs_of(channel: LocalChannel, job: Job) -> list[CompilerCall]:
    return read_calls(_path(channel, job))


def note_costs(channel: LocalChannel, job: Job, calls: Sequence[CompilerCall], is_whole: bool) -> None:
    """Adds what a job and its shards have compiled. Once the job `is_whole`, other files are forgotten."""
    path = _path(channel, job)
    of_shards = [
        call for found in _by_age(path.parent, f"{job.id}.shard-", CALLS) for call in read_calls(found)
    ]
    costs = {
        call.file: msgspec.structs.replace(call, flags=[], messages="")
        for call in (*read_calls(path), *of_shards, *calls)
        if call.file and call.outcome in ("miss", "compiled") and call.status == 0
    }
    present = {call.file for call in calls} if is_whole else costs.keys()
    if kept := [call for file, call in costs.items() if file in present]:
        replace_file(path, as_lines(kept).encode())


def peaks_of(channel: LocalChannel, job: Job) -> list[int]:
    """The memory that each file takes, by the job's costs, or else by the latest of a job like it."""
    own = _path(channel, job)
    others = reversed(_by_age(own.parent, f"{job.feedstock.name}-{job.platform}", _COSTS))
    for path in (own, *others):
        calls = read_calls(path)
        if calls and (path == own or any(call.targets for call in calls) == bool(job.toolkit)):
            return [call.peak_memory for call in calls]
    return []


def _by_age(folder: Path, start: str, ending: str) -> list[Path]:
    return sorted(folder.glob(f"{glob.escape(start)}*{ending}"), key=lambda path: path.stat().st_mtime)
