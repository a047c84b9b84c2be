"""Compares the slowest shard and the job after it with a cold build: shard_cost.py WORK N BUILD_ARGUMENT...

The shards run one after another, so the figures are CPU times and say nothing of the wall clock. Each starts
with an empty compile cache of its own, and they share a folder as their remote one. No record helps them to
divide the files. A cold build is taken to cost the shards' recorded compiles and the job's own time.
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL
from feedstock_tool.runner.watch.record import CompilerCall, read_calls


def timed(arguments: list[str]) -> tuple[float, list[CompilerCall]]:
    """The CPU time of one `build` with an empty local compile cache, and its compiler calls."""
    subprocess.run([*TOOL, "clean", "compiled"], stdout=subprocess.DEVNULL, check=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [*TOOL, "build", *arguments, "--output-format", "json"]
    (result,) = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, read_calls(Path(result["calls"]))


if __name__ == "__main__":
    work, count, arguments = Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3:]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["FEEDSTOCK_TOOL_CACHE"] = str(work / "cache")
    os.environ["FEEDSTOCK_TOOL_COMPILE_CACHE_REMOTE"] = f"file:{work / 'shared'}"
    slowest = compiling = 0.0
    for number in range(1, count + 1):
        output = work / f"shard-{number}"
        seconds, calls = timed([*arguments, "--shard", f"{number}/{count}", "-o", str(output)])
        own = [call.seconds for call in calls if call.outcome == "miss" and call.file]
        print(f"shard {number}: {seconds:.0f} s, of which {sum(own):.0f} s for {len(own)} files", flush=True)
        slowest, compiling = max(slowest, seconds), compiling + sum(own)
    job, calls = timed([*arguments, "-o", str(work / "channel")])
    kernels = [call for call in calls if call.targets and not call.is_probe]
    compiled = sum(call.outcome != "hit" for call in kernels)
    print(f"the job: {job:.0f} s; it compiled {compiled} of {len(kernels)} CUDA files")
    print(f"a cold build: {compiling + job:.0f} s; the slowest shard and the job: {slowest + job:.0f} s")
    print(f"that is 1/{(compiling + job) / (slowest + job):.1f}")
