"""The script of a task. Slurm carries it to the node, so it can tell what that node does not see."""

import os
import shlex
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.runner.slurm.tasks import Task

_MARK = ".feedstock-tool-mark"
_FIRST_STATUS = 100  # that of the script where the first of the places is missing
_CANNOT_RUN = (126, 127)  # a shell's statuses for a program that it cannot start


@dataclass(frozen=True)
class Place:
    """Something that a node must share with this machine."""

    title: str
    path: Path
    help: str
    is_ours: bool = False  # a folder that can be marked, since a node may have its own of that name

    def test(self) -> str:
        if not self.is_ours:
            return shlex.join(["test", "-r", str(self.path)])
        mark = self.path / _MARK
        with suppress(FileExistsError), mark.open("x", encoding="utf-8") as file:
            file.write(f"{uuid.uuid4().hex}\n")
        return shlex.join(["grep", "-qsxF", mark.read_text(encoding="utf-8").strip(), str(mark)])


def _program(task: Task) -> list[str]:
    own = [sys.executable, "-P", "-m", "feedstock_tool"]
    return [os.path.expanduser(task.placement.program)] if task.placement.program else own  # noqa: PTH111


def script_for(task: Task, places: Sequence[Place], folder: Path, log: Path, is_foreign: bool) -> str:
    """On another platform's node, the programs on this machine's PATH would not run."""
    lines = [
        "#!/bin/sh",
        *(["export PATH=/usr/local/bin:/usr/bin:/bin"] if is_foreign else []),
        *(f"{place.test()} || exit {status}" for status, place in enumerate(places, _FIRST_STATUS)),
        f"exec >>{shlex.quote(str(log))} 2>&1",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        f"exec {shlex.join([*_program(task), 'node', str(folder)])}",
    ]
    return "\n".join(lines) + "\n"


def fault_of_the_node(task: Task, places: Sequence[Place], status: int, node: str) -> ToolError | None:
    """What a script's exit status says is wrong with its node, which no other task would get past."""
    # What is gone here too has been moved since, which fails only its own job.
    if (place := dict(enumerate(places, _FIRST_STATUS)).get(status)) and place.path.exists():
        return ToolError(
            f"the node {node} does not share {place.title}, {shown(place.path)}", help=place.help
        )
    if status in _CANNOT_RUN:
        help = (
            "install feedstock-tool on a shared file system, or name the nodes' own as `program` of `slurm`"
        )
        return ToolError(f"the node {node} cannot run {_program(task)[0]}", help=help)
    return None
