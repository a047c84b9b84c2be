"""Carries one order out on a node. All its work stays on that node, apart from the compile cache."""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import remove_folder
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.channel.records import STATE
from feedstock_tool.runner.cleaning import cache_in_use
from feedstock_tool.runner.context import Options, Run
from feedstock_tool.runner.costs import peaks_of
from feedstock_tool.runner.engines.conda_build import check_folder
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.plan import plan
from feedstock_tool.runner.resources import Resources
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.run import rehearsals
from feedstock_tool.runner.schedule import Schedule
from feedstock_tool.runner.slurm import commands
from feedstock_tool.runner.slurm.orders import (
    AS_SUBMITTED,
    ORDER,
    OUTCOME,
    PROGRESS,
    SUBMIT_AGAIN,
    Order,
    read_outcome,
    write_outcome,
)
from feedstock_tool.runner.solve.preflight import solve_all
from feedstock_tool.runner.solve.solver import Solver
from feedstock_tool.runner.watch.record import read_calls
from feedstock_tool.runner.workspace import discard_kept
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import CACHE_VARIABLE, cache_folder
from feedstock_tool.upstream.channels import native_platform

_SECONDS_TO_LEAVE = 180  # before Slurm's limit, to clear the node and go back into the queue
_MOST_REQUEUES = 30
_SECONDS_BETWEEN_LINES = 5
_ON_A_NODE = "a node has only the packages that were fetched for it; plain `build` goes on with all of them"


class _Reporter:
    """Leaves the job's last line where the submitting machine reads it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PROGRESS
        self._line = ""
        self._written = 0.0

    def announce(self, message: str) -> None:
        print(message, flush=True)

    def activity(self, task: str, line: str) -> None:
        self._line = line.strip() or self._line
        if time.monotonic() - self._written > _SECONDS_BETWEEN_LINES:
            self._written = time.monotonic()
            with suppress(OSError):
                self._path.write_text(self._line, encoding="utf-8")

    def finish(self, task: str) -> None:
        self._line = ""


def carry_out(folder: Path, settings: Settings) -> int:
    """Returns the task's exit status."""
    order = _checked_order(folder)
    (folder / OUTCOME).unlink(missing_ok=True)
    own_id, restarts = os.environ["SLURM_JOB_ID"], int(os.environ.get("SLURM_RESTART_COUNT", 0))
    deadline = _deadline(own_id)
    with _own_cache(order.node_cache) as scratch, cache_in_use():
        if order.is_trial:
            with Path(order.output, STATE, "trial.lock").open("a+") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)  # which not every shared file system can do
            return 0
        _restore_variables()
        pinning = Path(order.pinning) if order.pinning else None
        settings = replace(settings, pinning=pinning, channels=(order.supplies.tools,))
        (entry,) = plan([Feedstock(Path(order.recipe))], order.filters, [order.job], settings, False)
        run = _run_for(order, settings, scratch)
        result = _obstacle(order, run, entry)
        ends_for_slurm = False
        if result is None:
            if deadline and (left := max(1, deadline - time.monotonic())) < (order.seconds or float("inf")):
                run, ends_for_slurm = replace(run, options=replace(run.options, seconds=left)), True
            result = _work(order, run, entry, _Reporter(folder))
    if ends_for_slurm and result.failure is Stage.TIME_OUT:
        if _has_got_further(result) and restarts < _MOST_REQUEUES:
            print("Slurm's time limit is near; going back into the queue", flush=True)
            with suppress(ToolError):
                commands.requeue(own_id)
            return SUBMIT_AGAIN
        message = "the job reached Slurm's time limit, and running it again would get no further"
        failure = Failure(Stage.TIME_OUT, message, help="raise `time` of `slurm`")
        result = replace(result, problem=failure.describe())
    if result.failure is Stage.SOLVE:
        cause = result.problem.partition("\nhelp: ")[0]
        result = replace(result, problem=f"{cause}\nhelp: {_ON_A_NODE}")
    write_outcome(folder, result)
    return 1 if result.status is Status.FAILED else 0


def _checked_order(folder: Path) -> Order:
    facts = json.loads((folder / ORDER).read_bytes())
    if (own := version("feedstock-tool")) != facts["version"]:
        message = f"it has feedstock-tool {own}, and the jobs were submitted by {facts['version']}"
        raise ToolError(message, help="install the same release for all platforms")
    order = msgspec.convert(facts, Order, str_keys=True)
    if order.platform != native_platform():
        help = f"set `partition` under [slurm.{order.platform}]"
        raise ToolError(f"it is {native_platform()}, and was given a job for {order.platform}", help=help)
    return order


def _restore_variables() -> None:
    for name, value in json.loads(os.environ.pop(AS_SUBMITTED)).items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


def _deadline(own_id: str) -> float | None:
    """When to stop of our own accord. Without one, Slurm ends the job, and the submitter sends it again."""
    with suppress(ToolError, OSError):
        if left := commands.seconds_left(own_id):
            return time.monotonic() + left - min(_SECONDS_TO_LEAVE, left / 4)
    return None


@contextmanager
def _own_cache(lasting: str) -> Iterator[Path]:
    """Moves the tool's cache to this node. Gives a folder there that ends with the task."""
    if "$" in (lasting := os.path.expandvars(lasting)):
        raise ToolError(f"it lacks a variable of `node-cache`, {lasting}", help="check the setting `slurm`")
    if lasting:
        Path(lasting).mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="feedstock-tool-", dir=lasting or None))
    os.environ[CACHE_VARIABLE] = lasting or str(scratch)
    try:
        check_folder(cache_folder("work"))
        yield scratch
    finally:
        remove_folder(scratch)


def _run_for(order: Order, settings: Settings, scratch: Path) -> Run:
    fetched = {number: Path(path) for number, path in order.supplies.sources.items()}
    # The build tools get hard links to the archives, so those must be on this node's disk.
    copies = {
        n: Path(shutil.copyfile(path, scratch / f"{n}-{path.name}"))
        for n, path in fetched.items()
        if path.is_file()
    }
    options = Options(
        at_once=1,
        seconds=order.seconds,
        sources={name: Path(path) for name, path in order.sources.items()},
        gpu_test=order.gpu_test,
        force=order.force,
        compile_cache=bool(order.compile_cache),
        rehearse=bool(order.shard),
        shard=order.shard,
        compile_store=Path(order.compile_cache) if order.compile_cache else None,
        fetched_sources=fetched | copies,
        is_unattended=True,
    )
    channel = LocalChannel(Path(order.output), order.platform, settings.toolkits.cards)
    solver = Solver([order.supplies.packages], settings.toolkits, names=order.channels)
    return Run(channel, solver, settings, options, {order.job: order.suppliers})


def _obstacle(order: Order, run: Run, entry: OrderedJob) -> Result | None:
    """The result of a job that must not start."""
    job = entry.job
    for outcome in (read_outcome(Path(folder)) for folder in order.needs.values()):
        if not outcome or outcome.status not in (Status.BUILT, Status.SKIPPED):
            return Result(job, Status.NOT_RUN)
    if run.inputs(job) != order.inputs:
        message = "a file of its recipe or of its sources has changed since it was submitted"
        help = "run the command again; keep files that change, such as its output, out of a source's folder"
        return Result.of_failure(job, Failure(Stage.CLUSTER, message, help=help))
    solved = solve_all([entry], run.channel, run.solver, [], lambda _: None)[job.id]
    return Result.of_failure(job, solved) if isinstance(solved, Failure) else None


def _work(order: Order, run: Run, entry: OrderedJob, reporter: _Reporter) -> Result:
    job = entry.job
    if order.halvings:
        usual = Resources.detected().compilers(1, job.toolkit is not None, peaks_of(run.channel, job))
        os.environ["MAX_JOBS"] = str(max(1, usual >> order.halvings))
    results = (
        rehearsals(run, [entry], {}, reporter)
        if order.shard
        else Schedule(run, [entry], {}, reporter).results()
    )
    (result,) = results
    discard_kept(job.id, run.channel.folder)  # `debug` cannot reach this node
    return result


def _has_got_further(result: Result) -> bool:
    calls = read_calls(result.calls) if result.calls else []
    return any(call.file and call.outcome == "miss" and call.status == 0 for call in calls)
