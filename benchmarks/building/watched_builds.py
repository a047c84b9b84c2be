"""Builds some jobs twice, and reads their records: watched_builds.py BUILD_ARGUMENT...

For each job it prints what became of it, the cache's misses in a second build with `--force`, and the share
of the first build's compile time that went into files which include Python's headers.
"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL
from feedstock_tool.runner.watch.record import read_calls


def build(*arguments: str) -> dict[str, dict]:
    command = [*TOOL, "build", *sys.argv[1:], *arguments, "--keep-going", "--output-format", "json"]
    return {job["id"]: job for job in json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)}


if __name__ == "__main__":
    compiling = []
    for id, job in build().items():
        print(f"{job['status']:8} {id}", *job["warnings"], *job["problem"].splitlines()[:12], sep="\n    ")
        calls = read_calls(Path(job["calls"])) if job["calls"] else []
        if seconds := sum(call.seconds for call in calls if call.outcome == "miss"):
            repeated = sum(call.seconds for call in calls if call.reads_python)
            print(
                f"    {seconds:.0f} s of compiling, of which another Python repeats {repeated / seconds:.0%}"
            )
        if calls and job["status"] == "built":
            compiling.append(id)
    sys.stdout.flush()
    for id, job in (build("--force", "--job", ",".join(compiling)) if compiling else {}).items():
        print(f"again: {job['status']:8} {id}: {job['compile_cache']}")
