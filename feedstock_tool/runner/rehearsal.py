"""Rehearses a job: runs its real script, with each costly file checked and not compiled."""

import re
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.commands.diagnosis import names_a_cause, shortened
from feedstock_tool.runner.compile import compile_job, uncompiled_kernels
from feedstock_tool.runner.context import Rehearsal, Run
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.findings import Faults, Finding, Findings, Weight, from_failure, unchecked
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.test import Trial
from feedstock_tool.runner.verifying import verify_packages
from feedstock_tool.runner.watch.estimate import estimate
from feedstock_tool.runner.watch.record import CompilerCall, read_calls
from feedstock_tool.runner.watch.rehearsing import STAND_IN_SAYS

# How a script ends when it runs or imports what it has built from stand-ins.
_USED_A_STAND_IN = re.compile(
    f"{STAND_IN_SAYS}|[Uu]ndefined (symbol|reference)|not define module export function|Segmentation fault"
)
# Even code that is only unoptimised can need a symbol that the real code does not.
_LACKS_A_SYMBOL = re.compile(r"[Uu]ndefined (symbol|reference)|uses the symbol")
_LAST_LINES = 300


def rehearse(run: Run, rehearsal: Rehearsal, engine: Engine) -> Result:
    """Gives the result of a rehearsal, which has failed if it found a fault."""
    job, findings, started = engine.job, Findings(engine.job), time.monotonic()
    result = Result(job, Status.SHARDED if run.options.shard else Status.REHEARSED, log=run.log_path(job))
    if earlier := rehearsal.unfinished.intersection(rehearsal.needs[job.id]):
        rehearsal.unfinished.add(job.id)
        return replace(result, unchecked=[f"anything, as the rehearsal of {min(earlier)} made no package"])
    try:
        result = replace(result, device_code=_all_stages(run, rehearsal, engine, findings))
    except Failure as failure:
        if failure.stage in (Stage.DISK_FULL, Stage.OUT_OF_MEMORY, Stage.TIME_OUT):
            raise
        rehearsal.unfinished.add(job.id)
        has_stand_ins = rehearsal.needs_stand_ins(job) or any(call.has_stand_in for call in _calls(run, job))
        if failure.stage is Stage.COMPILE and has_stand_ins:
            findings.add(_after_stand_ins(failure, run.log_path(job)))
        elif not isinstance(failure, Faults):  # which are among the findings already
            findings.add([from_failure(failure), unchecked(f"what follows the stage `{failure.stage}`")])
    if any(call.outcome == "checked" for call in _calls(run, job)):
        findings.doubt(_LACKS_A_SYMBOL, "whether the real code lacks this symbol too")
    result = replace(
        result, warnings=findings.messages(Weight.WARNING), unchecked=findings.messages(Weight.UNCHECKED)
    )
    if faults := findings.failure():
        return replace(
            result,
            status=Status.FAILED,
            problem=faults.describe(),
            failure=faults.stage,
            faults=faults.findings,
        )
    if run.options.shard:
        return result
    compilers = int(engine.environment["MAX_JOBS"])
    return replace(result, estimate=estimate(_calls(run, job), time.monotonic() - started, compilers))


def _all_stages(run: Run, rehearsal: Rehearsal, engine: Engine, findings: Findings) -> list[str]:
    job, made = engine.job, engine.place.scratch / "rehearsed"
    record = compile_job(run, engine, made, findings)
    checked = [call for call in _calls(run, job) if call.has_stand_in]
    if has_stand_ins := bool(checked or rehearsal.needs_stand_ins(job)):
        rehearsal.with_stand_ins.add(job.id)
    if run.options.shard:  # the job itself verifies
        rehearsal.channel.add(made / name for name in record.packages)
        return []
    if checked:
        files = counted(len(checked), "file")
        findings.add([unchecked(f"the device code of {files}, and the symbols and libraries that they need")])
    trial = Trial.of(run, engine, made, record)
    with engine.build_set_aside():
        code = verify_packages(trial, findings, uncompiled_kernels(made), has_stand_ins)
        if has_stand_ins:
            findings.add([unchecked("the recipe's tests other than `pip check`, which need the real code")])
            trial.pip_check()
        else:
            trial.test()
    rehearsal.channel.add(made / name for name in record.packages)
    return list(map(str, code))


def _calls(run: Run, job: Job) -> list[CompilerCall]:
    return read_calls(run.calls_path(job))


def _after_stand_ins(failure: Failure, log: Path) -> list[Finding]:
    """The findings for a script that failed once it had stand-ins, which may be to blame."""
    with log.open(encoding="utf-8") as lines:
        ending = map(shortened, reversed(deque(lines, _LAST_LINES)))
    last = next((line for line in ending if _USED_A_STAND_IN.search(line) or names_a_cause(line)), "")
    rest = "the rest of the script, and the packages"
    if _USED_A_STAND_IN.search(last):
        return [unchecked(f"{rest}: it needs the real kernels ({last.strip()[-200:]})")]
    # A script that looks into what it has built can fail for the stand-ins alone, without such a sign.
    return [replace(from_failure(failure), name="" if last else "needs-real-kernels"), unchecked(rest)]
