"""Times a cold build with its compilers watched and without: watching_cost.py BUILD_ARGUMENT...

Both run without the compile cache, so that only the watching differs. They run at the same time, each on a
core of its own, since a shared machine changes its speed between two runs by more than watching costs.
In a second round they change cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.shared import TOOL

# The product has no switch for this. A job without compilers gets no wrappers.
UNWATCHED = [
    sys.executable,
    "-c",
    "from feedstock_tool.runner import watching; watching.has_compilers = lambda job: False; "
    "watching.wrap_compilers_of_the_machine = lambda folder, path: None; "
    "from feedstock_tool.__main__ import main; main()",
]


def timed(core: int, program: list[str]) -> float:
    with tempfile.TemporaryDirectory() as output:
        build = ["build", *sys.argv[1:], "--no-compile-cache", "-o", output]
        started = time.perf_counter()
        subprocess.run(["taskset", "-c", str(core), *program, *build], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rounds = []
    for cores in ((0, 1), (1, 0)):
        with ThreadPoolExecutor(2) as pool:
            without, own = pool.map(timed, cores, (UNWATCHED, TOOL))
        print(f"{own:.1f} s watched, {without:.1f} s unwatched", flush=True)
        rounds.append((without, own))
    without, own = map(sum, zip(*rounds, strict=True))
    print(f"watching adds {own / without - 1:+.1%}")
