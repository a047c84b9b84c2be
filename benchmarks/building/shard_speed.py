"""Times one job on one core, and in two shards on a core each: shard_speed.py WORK BUILD_ARGUMENT...

Both sides start with an empty compile cache and with the packages unpacked. The job that follows the shards
has one core too. The shards are balanced by the costs that the first side has recorded.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.shared import TOOL, device_code


def build(core: int, output: Path, *more: str) -> None:
    command = [*TOOL, "build", *sys.argv[2:], "-o", str(output), *more, "--output-format", "json"]
    done = subprocess.run(["taskset", "-c", str(core), *command], stdout=subprocess.PIPE, check=True)
    (result,) = json.loads(done.stdout)
    print(f"{' '.join(more) or 'the job'}: {result['seconds']:.0f} s, {result['compile_cache']}", flush=True)


def cold_start() -> float:
    subprocess.run([*TOOL, "clean", "compiled"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter()


if __name__ == "__main__":
    work = Path(sys.argv[1]).resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["FEEDSTOCK_TOOL_CACHE"] = str(work / "cache")
    build(0, work / "warming", "--shard", "256/256")
    started = cold_start()
    build(0, work / "whole")
    on_one_core = time.perf_counter() - started
    shutil.copytree(work / "whole/logs", work / "sharded/logs")
    started = cold_start()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda core: build(core, work / "sharded", "--shard", f"{core + 1}/2"), (0, 1)))
    build(0, work / "sharded")
    on_two = time.perf_counter() - started
    print(f"one core: {on_one_core:.0f} s; two shards and the job: {on_two:.0f} s")
    print(f"that is {on_one_core / on_two:.2f} times as fast")
    first, second = (device_code(work / name) for name in ("whole", "sharded"))
    print(
        f"kernels: {[len(digests) for digests in first.values()]}; the same instructions: {first == second}"
    )
