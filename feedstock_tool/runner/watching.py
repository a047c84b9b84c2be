"""Watches the compilers while a job's scripts run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import replace_file
from feedstock_tool.runner.commands.diagnosis import Evidence, shortened
from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.runner.compilers.compiler import FOLDER, MACHINE_COMPILER
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.costs import note_costs
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.findings import Finding, Findings, Weight, unchecked, warning
from feedstock_tool.runner.hook import write_hook
from feedstock_tool.runner.kernels import has_compilers
from feedstock_tool.runner.narrowing import narrowing_variables
from feedstock_tool.runner.shards import division
from feedstock_tool.runner.watch.launcher import BY_THE_MACHINE
from feedstock_tool.runner.watch.preparing import expect_stand_ins, host_environment, prepare
from feedstock_tool.runner.watch.record import CompilerCall, Counts, Record, as_lines, read_calls
from feedstock_tool.runner.watch.wrappers import (
    unwrap_compilers_of_the_machine,
    wrap_compilers_of_the_machine,
)
from feedstock_tool.runner.watch.wrong_calls import Judge, extensions_everywhere

_COMPILERS = {"c_compiler", "cxx_compiler", "cuda_compiler"}


@contextmanager
def watching(run: Run, engine: Engine, findings: Findings) -> Iterator[None]:
    """Stops the scripts at the first wrong call, unless this is a plain rehearsal, and keeps the record."""
    job, scratch = engine.job, engine.place.scratch
    record, judge = Record(scratch), Judge(job, scratch)

    def objection() -> Failure | None:
        for call in record.started():
            findings.add(judge.findings(call))
        return None if run.rehearsal and not run.options.shard else findings.failure()

    configured = _cache(run, engine) if has_compilers(job) else {}
    compilers = int(engine.environment["MAX_JOBS"])
    wrap = prepare(scratch, configured, bool(run.rehearsal), _share(run, engine), compilers)
    write_hook(scratch, narrowing_variables(job), wrap if has_compilers(job) else None)
    if sys.platform == "linux" and not warning("", MACHINE_COMPILER).is_accepted(job):
        wrap_compilers_of_the_machine(scratch / FOLDER, engine.environment["PATH"])
    if run.rehearsal and run.rehearsal.needs_stand_ins(job):
        expect_stand_ins(scratch)
    is_whole = False
    try:
        with engine.commands.stopping_at(objection):
            yield
        is_whole = True
    finally:
        write_hook(scratch, {})  # the tests use the real compilers
        unwrap_compilers_of_the_machine(scratch / FOLDER)
        objection()
        calls, path = record.calls(), run.calls_path(job)
        findings.add(_failed(call) for call in calls if call.went_on)
        if calls:
            replace_file(path, run.secrets.hidden(as_lines(calls)).encode())
        else:
            path.unlink(missing_ok=True)
        if not run.rehearsal:
            note_costs(run.channel, job, read_calls(path), is_whole)
    if Counts.of(calls).misses:
        cache.trim(scratch)
    findings.add(extensions_everywhere(job, calls))
    if own := next((call for call in calls if call.uncached == BY_THE_MACHINE and not call.is_probe), None):
        message = (
            f"{own.source} is compiled with the machine's own {own.compiler}, which other builders may lack"
        )
        findings.add([warning(message, MACHINE_COMPILER)])
    if any(output.toolchain & _COMPILERS for output in job.outputs) and not host_environment(scratch):
        findings.add([unchecked("the compiler calls, as no compiler is in a build environment of its own")])


def _cache(run: Run, engine: Engine) -> dict[str, str]:
    if not run.options.compile_cache:
        return {}
    try:
        return cache.configure(
            engine.place.scratch, run.settings, run.options.shard_folder, run.options.compile_store
        )
    except ToolError as error:
        if run.options.shard:  # which has nothing else to show
            raise
        engine.commands.say(f"building without the compile cache: {error.message}")
        return {}


def _share(run: Run, engine: Engine) -> dict[str, object] | None:
    """What the wrappers of a shard need to know. The record that has most files gives their costs."""
    if not (shard := run.options.shard):
        return None
    divisions = (division(calls, shard.count) for calls in run.earlier_calls(engine.job))
    return {**asdict(shard), "division": max(divisions, key=len)}


def _failed(call: CompilerCall) -> Finding:
    """The fault of a file that a rehearsal went on after. Files that fail for one cause count once."""
    evidence = Evidence()
    for line in call.messages.splitlines():
        evidence.add(shortened(line))
    lines = evidence.causes or evidence.failure(Stage.COMPILE, call.compiler, call.status or 1).lines
    message = f"{call.source} does not compile"
    cause = lines[0].rpartition("error")[2] if lines else ""
    return Finding(Weight.FAULT, message, subject=cause, lines=lines[:4], stage=Stage.COMPILE)
