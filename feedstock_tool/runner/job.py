"""One job, from its sources to verified and tested packages in the channel."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.records import JobRecord
from feedstock_tool.runner.commands.execution import Commands, Interrupted
from feedstock_tool.runner.compile import compile_job, uncompiled_kernels
from feedstock_tool.runner.compile_cache.cache import troubles
from feedstock_tool.runner.context import FAILED_ON_GPU, Run
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.engines.conda_build import CondaBuild
from feedstock_tool.runner.engines.rattler_build import RattlerBuild
from feedstock_tool.runner.failures import Failure, Stage, as_failure
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.hook import LAST_ENVIRONMENT, write_hook
from feedstock_tool.runner.plan import recipe_environment
from feedstock_tool.runner.rehearsal import rehearse
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.test import Trial
from feedstock_tool.runner.verifying import verify_packages
from feedstock_tool.runner.watch.record import Counts, Record
from feedstock_tool.runner.workspace import discard_kept, job_environment, kept_jobs, workspace
from feedstock_tool.upstream.cache import cache_folder


@dataclass(frozen=True)
class Listener:
    """What a job tells the run while it is under way."""

    on_line: Callable[[str], None]
    on_compiled: Callable[[], None]  # from now on, its files are in the compile cache


def attempt(run: Run, job: Job, compilers: int, listener: Listener) -> Result:
    started = time.monotonic()
    try:
        with _alone(run, job, listener.on_line):
            record = run.finished(job)
            result = run.result(job, Status.SKIPPED, record) if record else None
            if record and record.later_build and not run.rehearsal:  # it was planned, as it needs a new job
                run.channel.note_later_build(job.id, "")
            if result is None and not (run.options.gpu_test or run.rehearsal) and run.failed_on_gpu(job):
                raise _held_back()
            if result is None or run.options.gpu_test:
                result = _work(run, job, compilers, listener, result)
    except (Failure, OSError, ToolError) as error:
        result = _failed(run, job, as_failure(error, Stage.COMPILE))
    return replace(result, seconds=time.monotonic() - started)


def _held_back() -> Failure:
    message = "its packages failed their GPU test, and stay out of the channel until they pass it"
    return Failure(
        Stage.GPU_TEST, message, help="mend the recipe, or run with --gpu-test where there is a card"
    )


def _failed(run: Run, job: Job, failure: Failure) -> Result:
    return Result.of_failure(job, failure, run.log_path(job))


def _key(run: Run, job: Job) -> str:
    """The shards of a job may run side by side."""
    name = f"{job.id} {run.options.shard}" if run.options.shard else job.id
    return hashlib.sha256(f"{run.channel.folder.resolve()} {name}".encode()).hexdigest()[:16]


@contextmanager
def _alone(run: Run, job: Job, on_line: Callable[[str], None]) -> Iterator[None]:
    """Locks a job against other runs. A second run waits here, and then finds the job done."""
    lock = FileLock(cache_folder("locks") / _key(run, job))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            on_line("waiting for another run that is building it")
        if run.stop.is_set():
            lock.release()
            raise Interrupted
    try:
        yield
    finally:
        lock.release()


def _work(run: Run, job: Job, compilers: int, listener: Listener, earlier: Result | None) -> Result:
    """Runs a job in a fresh workspace. With an `earlier` result, only its GPU test is left to do."""
    kept = cache_folder("untested") / _key(run, job)
    mode: Literal["a", "w"] = "a" if earlier or (kept.exists() and not run.rehearsal) else "w"
    with run.log_path(job).open(mode, encoding="utf-8", buffering=1) as log, workspace() as place:
        commands = Commands(log, run.secrets, listener.on_line, run.stop, run.options.seconds)
        environment = job_environment(
            job, place, compilers, run.solver.driver_for(job), recipe_environment(run.settings)
        )
        write_hook(place.scratch, {})
        folders = [run.solver.card_channel(job), *run.folders]
        engine = (RattlerBuild if job.feedstock.is_v1 else CondaBuild)(
            job, place, commands, folders, run.solver.channels, environment, run.settings.channels
        )
        try:
            if run.rehearsal:
                result = rehearse(run, run.rehearsal, engine)
            else:
                result = (
                    _only_on_gpu(run, engine, earlier)
                    if earlier
                    else _all_stages(run, engine, kept, listener)
                )
                discard_kept(job.id, run.channel.folder)
        except (Failure, OSError, ToolError) as error:
            result = _failed(run, job, as_failure(error, Stage.COMPILE))
        if result.failure and result.failure is not Stage.DISK_FULL:
            result = _after_failure(run, engine, result)
            if not earlier and not run.rehearsal:
                # Only a check that fails speaks against the packages that the same inputs gave before.
                is_verdict = result.failure in (Stage.VERIFY, Stage.TEST)
                inputs = run.inputs(job, run.channel.record_of(job.id)) if is_verdict else ""
                run.channel.note_later_build(job.id, "failed", inputs)
        return replace(
            result,
            compile_cache=Counts.of(Record(place.scratch).calls()),
            calls=run.calls_path(job) if run.calls_path(job).exists() else None,
            warnings=[*result.warnings, *troubles(place.scratch)],
        )


def _after_failure(run: Run, engine: Engine, result: Result) -> Result:
    """Logs a failure, and keeps the workspace for `debug` if a script ran in it.

    Otherwise the workspace of an earlier failure stays, as it has more to show.
    """
    job = engine.job
    engine.commands.note(f"failed ({result.failure}): {result.problem}")
    if (engine.place.scratch / LAST_ENVIRONMENT).exists():
        discard_kept(job.id, run.channel.folder)
        engine.place.keep(job.id, run.channel.folder, str(result.failure))
    is_kept = any((kept.job, kept.channel) == (job.id, run.channel.folder) for kept in kept_jobs())
    return replace(result, is_kept=is_kept)


def _all_stages(run: Run, engine: Engine, kept: Path, listener: Listener) -> Result:
    """Compiles, verifies and tests a job. Its packages wait in `kept` until they enter the channel."""
    job, findings = engine.job, Findings(engine.job)
    record = compile_job(run, engine, kept, findings)
    listener.on_compiled()
    trial = Trial.of(run, engine, kept, record)
    with engine.build_set_aside():
        code = verify_packages(trial, findings, uncompiled_kernels(kept))
        findings.raise_faults()
        trial.test()
        on_gpu = _first_on_gpu(run, trial, record) if run.options.gpu_test else ""
    if run.options.is_unattended and run.inputs(job, record) != record.inputs:
        message = "its recipe or its sources changed while it ran, so its packages stay out of the channel"
        raise Failure(Stage.CLUSTER, message, help="run the command again, which goes on from the cache")
    warnings = list(dict.fromkeys([*record.warnings, *findings.remarks]))
    record = replace(record, device_code=list(map(str, code)), warnings=warnings)
    run.channel.add([kept / name for name in record.packages], job.id, record)
    run.channel.forget_gpu_failure(job.id)
    shutil.rmtree(kept)
    return replace(run.result(job, Status.BUILT, record), gpu_test=on_gpu)


def _first_on_gpu(run: Run, trial: Trial, record: JobRecord) -> str:
    """Runs the GPU test before packages enter the channel. After a failure, only a pass lets them in."""
    job = trial.engine.job
    try:
        outcome = trial.test_on_gpu()
    except Failure:
        run.channel.note_gpu_failure(job.id, record)
        raise
    if outcome != "passed" and run.failed_on_gpu(job):
        raise _held_back()
    return outcome


def _only_on_gpu(run: Run, engine: Engine, earlier: Result) -> Result:
    """Runs the GPU test of packages in the channel. They stay there, with a warning until they pass."""
    job = engine.job
    record = run.channel.record_of(job.id)
    assert record
    others = [warning for warning in record.warnings if warning != FAILED_ON_GPU]
    try:
        outcome = Trial(run, engine, earlier.packages, []).test_on_gpu()
    except Failure:
        run.channel.note(job.id, replace(record, warnings=[*others, FAILED_ON_GPU]))
        raise
    if outcome == "passed":
        run.channel.note(job.id, record := replace(record, warnings=others))
        run.channel.forget_gpu_failure(job.id)
    return replace(earlier, gpu_test=outcome, warnings=record.warnings)
