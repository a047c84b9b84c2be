"""How much of the machine each job gets."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from feedstock_tool.processes import core_count

GIB = 1 << 30
_PER_COMPILER = {True: 4 * GIB, False: GIB}  # by whether the job compiles CUDA
_MOST_AT_ONCE = 4
_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int

    @classmethod
    def detected(cls) -> "Resources":
        """The cores and memory that are available, within a container's limits if there are any."""
        cores, memory = core_count(), psutil.virtual_memory().available
        with suppress(OSError, ValueError):
            memory = min(memory, int((_CGROUP / "memory.max").read_text()))
        with suppress(OSError, ValueError):
            quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
            cores = min(cores, math.ceil(quota / period))
        return cls(cores, memory)

    @property
    def jobs_at_once(self) -> int:
        return max(1, min(_MOST_AT_ONCE, self.cores, self.memory // (2 * _PER_COMPILER[True])))

    def compilers(self, sharers: int, with_cuda: bool) -> int:
        """MAX_JOBS for one of several jobs. The user's own value stands."""
        if (given := os.environ.get("MAX_JOBS", "")).isdecimal() and int(given):
            return int(given)
        return max(1, min(self.cores, self.memory // _PER_COMPILER[with_cuda]) // sharers)
