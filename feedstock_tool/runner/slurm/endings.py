"""What became of a task that has left Slurm's queue."""

from contextlib import suppress
from typing import NamedTuple

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.commands import Listed, SlurmError
from feedstock_tool.runner.slurm.handover import Handover, folder_of
from feedstock_tool.runner.slurm.orders import SUBMIT_AGAIN, read_outcome
from feedstock_tool.runner.slurm.script import fault_of_the_node
from feedstock_tool.runner.slurm.tasks import Task

_LOSSES = {
    "TIMEOUT": Stage.TIME_OUT,
    "OUT_OF_MEMORY": Stage.OUT_OF_MEMORY,
    **dict.fromkeys(["PREEMPTED", "NODE_FAIL", "BOOT_FAIL"], Stage.CLUSTER),
}
_LOG_LINES = 6


class Ending(NamedTuple):
    result: Result
    loss: Stage | None = None  # how it was cut off, if another start may get further


def ending_of(handover: Handover, task: Task, listed: Listed) -> Ending:
    """Raises where the node cannot work for us, since no other task would get past that."""
    loss = _LOSSES.get(listed.state)
    if outcome := read_outcome(folder_of(task)):
        losses = {Status.FAILED: loss, Status.NOT_RUN: Stage.CLUSTER}
        return Ending(outcome.result(task.job), losses.get(outcome.status))
    status, log = 0, handover.log_of(task)
    with suppress(SlurmError):
        status = commands.exit_status(listed.id) if listed.state == "FAILED" else 0
    if fault := fault_of_the_node(task, handover.places(task.job), status, listed.node):
        raise fault
    lines = (
        log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_LINES:] if log.exists() else []
    )
    if task.is_trial and listed.state == "FAILED":
        raise ToolError("\n  ".join([f"the node {listed.node} cannot build:", *lines]))
    loss = Stage.TIME_OUT if status == SUBMIT_AGAIN else loss
    message = f"Slurm's job {listed.id} ended without a result ({listed.state or 'no longer listed'})"
    failure = Failure(
        loss or Stage.CLUSTER, message, lines, "run the same command again, which goes on from the cache"
    )
    result = Result.of_failure(task.job, failure, log if log.exists() else None)
    return Ending(result, loss)
