"""The record of a job's compiler calls."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from feedstock_tool.diagnostics import counted
from feedstock_tool.runner.commands.diagnosis import shortened
from feedstock_tool.runner.compilers.compiler import FOLDER
from feedstock_tool.runner.watch.launcher import RECORD

CALLS = ".calls.jsonl"  # the ending of a record that is kept beside a log


class CompilerCall(msgspec.Struct, frozen=True):
    compiler: str
    sources: list[str]  # none for a call that only links
    output: str
    folder: str  # in which it ran
    flags: list[str]
    targets: list[str]  # such as `sm_90` for machine code, `compute_90` for PTX, or `native`
    processor: list[str]  # the `-m` flags that reach the compiler for the processor
    cxx11_abi: bool | None  # None for C
    is_probe: bool
    file: str = ""  # names a costly file alike in every run of the job
    # `hit` and `miss` are those of the compile cache. A call is `compiled` without it.
    outcome: Literal["hit", "miss", "compiled", "checked", "linked", "unfinished"] = "unfinished"
    uncached: str = ""  # why the cache could not take it
    status: int | None = None
    went_on: bool = False  # it failed, and a rehearsal gave it a stand-in
    messages: str = ""  # what the compiler said then
    seconds: float = 0  # of CPU time
    wall_seconds: float = 0
    peak_memory: int = 0  # of its largest process, in bytes
    reads_python: bool | None = None  # whether it includes Python's headers; known for a miss

    @property
    def source(self) -> str:
        """The first source, as a message names it."""
        return _spelled(self.sources[0]).removeprefix("$SRC_DIR/")

    @property
    def has_stand_in(self) -> bool:
        return self.went_on or (self.outcome == "checked" and bool(self.targets))


class Record:
    """Reads the record while the launchers write it."""

    def __init__(self, scratch: Path) -> None:
        self._path = scratch / FOLDER / RECORD
        self._read = 0
        self._calls: dict[str, dict[str, object]] = {}

    def started(self) -> list[CompilerCall]:
        """The calls that have started since this was last asked."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._read)
            whole = file.read().rpartition(b"\n")[0]
        self._read += len(whole) + 1 if whole else 0
        new = []
        for facts in map(json.loads, whole.splitlines()):
            if (id := facts.pop("id")) not in self._calls:
                new.append(id)
            self._calls.setdefault(id, {}).update(facts)
        return [msgspec.convert(self._calls[id], CompilerCall) for id in new]

    def calls(self) -> list[CompilerCall]:
        self.started()
        return [msgspec.convert(facts, CompilerCall) for facts in self._calls.values()]


def _spelled(argument: str) -> str:
    """An argument with `$PREFIX` and the like for the job's folders, and no bytes that are not text."""
    return shortened(argument.encode(errors="replace").decode())


def as_lines(calls: Iterable[CompilerCall]) -> str:
    """The record as it is kept with a job."""
    lines = []
    for call in calls:
        facts = msgspec.structs.asdict(call)
        facts |= {key: _spelled(facts[key]) for key in ("output", "folder")}
        facts |= {key: list(map(_spelled, facts[key])) for key in ("sources", "flags")}
        lines.append(json.dumps(facts) + "\n")
    return "".join(lines)


def read_calls(path: Path) -> list[CompilerCall]:
    """The calls in a record that is kept with a job. One that is missing or damaged has none."""
    try:
        return msgspec.json.Decoder(CompilerCall).decode_lines(path.read_bytes())
    except (OSError, msgspec.MsgspecError):
        return []


@dataclass(frozen=True)
class Counts:
    """How many files came from the cache, how many had to be compiled, and how many it could not take."""

    hits: int = 0
    misses: int = 0
    uncached: Mapping[str, int] = field(default_factory=dict)  # by the reason

    @classmethod
    def of(cls, calls: list[CompilerCall]) -> "Counts":
        outcomes = Counter(call.outcome for call in calls if call.status == 0)
        return cls(outcomes["hit"], outcomes["miss"], dict(Counter(c.uncached for c in calls if c.uncached)))

    def __str__(self) -> str:
        misses = "1 miss" if self.misses == 1 else f"{self.misses} misses"
        uncached = (f"{count} not cacheable ({reason})" for reason, count in self.uncached.items())
        return ", ".join([counted(self.hits, "hit"), misses, *uncached])
