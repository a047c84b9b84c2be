"""Why a job failed."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError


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
    CLUSTER = "cluster"


_HELP = {
    Stage.OUT_OF_MEMORY: "build it with more memory; if the script gives nvcc --threads, lower that",
    Stage.TIME_OUT: "run again, which goes on from the files that were compiled, or raise --timeout",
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
        return without_credentials("\n".join([*lines, f"help: {self.help}"] if self.help else lines))


def as_failure(error: Exception, stage: Stage) -> Failure:
    if isinstance(error, Failure):
        return error
    text = error.describe().removeprefix("error: ") if isinstance(error, ToolError) else str(error)
    is_full = (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in text
    )
    return Failure(Stage.DISK_FULL if is_full else stage, text)


@contextmanager
def during(stage: Stage) -> Iterator[None]:
    """Turns an error of the system or of this tool into a failure of that stage."""
    try:
        yield
    except (OSError, ToolError) as error:
        raise as_failure(error, stage) from None
