"""Why a job failed."""

from collections.abc import Sequence
from enum import StrEnum


class Stage(StrEnum):
    """Where a job failed, or what stopped it."""

    SOLVE = "solve"
    SOURCE = "source"
    COMPILE = "compile"
    VERIFY = "verify"
    TEST = "test"
    GPU_TEST = "GPU test"
    OUT_OF_MEMORY = "out of memory"
    TIME_OUT = "time-out"
    DISK_FULL = "disk full"


_HELP = {
    Stage.OUT_OF_MEMORY: "run fewer at once, with --jobs or a lower MAX_JOBS",
    Stage.TIME_OUT: "raise --timeout",
    Stage.DISK_FULL: "free some space, and run again; what was finished is kept",
    Stage.SOURCE: "--source NAME=PATH builds from a local tree or archive",
}


class Failure(Exception):
    def __init__(self, stage: Stage, message: str, lines: Sequence[str] = (), help: str = "") -> None:
        super().__init__(message)
        self.stage = stage
        self.message = message
        self.lines = lines
        self.help = help or _HELP.get(stage, "")

    def describe(self) -> str:
        lines = [f"{self.message}:" if self.lines else self.message, *(f"  {line}" for line in self.lines)]
        return "\n".join([*lines, f"help: {self.help}"] if self.help else lines)
