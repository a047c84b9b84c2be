"""Compares the CPU time of a rehearsal with that of a cold build: rehearsals.py BUILD_ARGUMENT...

It rehearses one job with an empty compile cache. Then it really compiles every tenth file of the record,
in the job's own folders. The build's time is the rehearsal's, with each file's check replaced by the mean
of the compiled files that have its targets.
"""

import json
import resource
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from feedstock_tool.__main__ import main
from feedstock_tool.runner import job
from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.runner.compilers.compiler import FOLDER, JOB
from feedstock_tool.runner.hook import LAST_ENVIRONMENT
from feedstock_tool.runner.rehearsal import rehearse
from feedstock_tool.runner.watch.launcher import RECORD
from feedstock_tool.runner.watch.record import Record


def compile_again(scratch: Path, call: dict) -> None:
    command = shlex.join([call["compiler"], *call["flags"]])
    script = f"source {scratch / LAST_ENVIRONMENT}; unset BASH_ENV NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS"
    folders = shlex.join([call["folder"], str(Path(call["folder"], call["output"]).parent)])
    script += f"; mkdir -p {folders}; cd {shlex.quote(call['folder'])}; {command}"
    subprocess.run(["bash", "-c", script], check=True, capture_output=True)


def rehearse_and_compare(run, rehearsal, engine):
    result, scratch = rehearse(run, rehearsal, engine), engine.place.scratch
    seconds = sum(
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(
        f"the rehearsal: {seconds:.0f} s of CPU time; {result.problem or repr(result.estimate)}", flush=True
    )
    rehearsed = [call for call in Record(scratch).calls() if call.sources]
    lines = map(json.loads, (scratch / FOLDER / RECORD).read_bytes().splitlines())
    chosen = [line for line in lines if line.get("sources")][4::10]
    (scratch / FOLDER / RECORD).unlink()
    settings = json.loads((scratch / FOLDER / JOB).read_bytes())
    (scratch / FOLDER / JOB).write_text(json.dumps(settings | {"rehearses": False}), encoding="utf-8")
    with ThreadPoolExecutor(int(engine.environment["MAX_JOBS"])) as pool:
        list(pool.map(lambda call: compile_again(scratch, call), chosen))
    samples, build = [call for call in Record(scratch).calls() if call.outcome == "miss"], seconds
    for call in (call for call in rehearsed if call.outcome == "checked"):
        alike = [sample.seconds for sample in samples if sample.targets == call.targets]
        build += mean(alike or [call.seconds]) - call.seconds
    print("the compiled files:", *(round(sample.seconds) for sample in samples))
    print(f"a cold build, by {len(samples)} of {len(rehearsed)} files: {build:.0f} s of CPU time")
    print(f"the rehearsal takes 1/{build / seconds:.1f} of that", flush=True)
    return result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        cache._store = lambda: Path(store)
        job.rehearse = rehearse_and_compare
        sys.argv[1:1] = ["build", "--rehearse"]
        main()
