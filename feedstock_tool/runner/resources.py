"""How much of the machine each job gets."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import psutil

from feedstock_tool.processes import core_count

GIB = 1 << 30
_PER_COMPILER = {True: 4 * GIB, False: GIB}  # by whether the job compiles CUDA
_MOST_AT_ONCE = 4
_HEADROOM = 1.2  # a recorded peak is that of a call's largest process alone
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int

    @classmethod
    def detected(cls) -> "Resources":
        """The cores and memory that are available, within the limits of a container or a Slurm job."""
        cores = min([core_count(), *_core_limits()])
        return cls(cores, min([psutil.virtual_memory().available, *_memory_limits(cores)]))

    @property
    def jobs_at_once(self) -> int:
        return max(1, min(_MOST_AT_ONCE, self.cores, self.memory // (2 * _PER_COMPILER[True])))

    def compilers(self, sharers: int, with_cuda: bool, peaks: Sequence[int] = ()) -> int:
        """MAX_JOBS for one of several jobs. The user's own value stands.

        `peaks` is the memory that each of its files has taken. The hungriest must fit side by side.
        """
        if given := _variable("MAX_JOBS"):
            return given
        if not peaks:
            return max(1, min(self.cores, self.memory // _PER_COMPILER[with_cuda]) // sharers)
        cores = self.cores // sharers
        hungriest = [*sorted(peaks, reverse=True), *[min(peaks)] * cores][:cores]
        return max(1, sum(total * _HEADROOM <= self.memory / sharers for total in accumulate(hungriest)))


def _variable(name: str) -> int:
    """The number in an environment variable, or 0."""
    return int(text) if (text := os.environ.get(name, "")).isdecimal() else 0


def _core_limits() -> Iterator[int]:
    """Not every cluster enforces what it has granted, so Slurm's variables count too."""
    if granted := _variable("SLURM_CPUS_ON_NODE"):
        yield granted
    for folder in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    yield math.ceil(quota / period)


def _memory_limits(cores: int) -> Iterator[int]:
    if megabytes := _variable("SLURM_MEM_PER_NODE") or _variable("SLURM_MEM_PER_CPU") * cores:
        yield megabytes << 20
    for folder in _cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int((folder / name).read_text())


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups, of either version, and all those above them."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (group, *group.parents))
