"""Times `render --with-dependencies` for stacks of two sizes on a local index: many_dependencies.py WORK."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL
from tests.projects import BUILD_TOOLS, wheels
from tests.site import serving
from tests.support import write_channel

# What the n-th of `count` projects requires. The first is the one that is asked for.
SHAPES = {
    "flat": lambda n, count: range(1, count + 1) if n == 0 else (),
    "tree": lambda n, count: [m for m in range(3 * n + 1, 3 * n + 4) if m <= count],
    "chain": lambda n, count: [n + 1] if n < count else [],
}


def seconds(work: Path, shape: str, count: int) -> tuple[float, int]:
    """The processor time of one run with an empty cache, and its exit status."""
    with serving() as site:
        for n in range(count + 1):
            wheels(
                site, "py3-none-any", name=f"part{n}", requires=[f"part{m}" for m in SHAPES[shape](n, count)]
            )
        place = work / f"{shape}{count}"
        command = [
            "render",
            "pypi:part0",
            "--with-dependencies",
            "--python",
            "3.12",
            "-o",
            place / "feedstocks",
        ]
        variables = {"PIP_INDEX_URL": f"{site.url}/simple", "FEEDSTOCK_TOOL_CACHE": str(place / "cache")}
        channel, before = write_channel(place / "channel", BUILD_TOOLS), sum(os.times()[2:4])
        done = subprocess.run(
            [*TOOL, *command, "-c", channel], env=os.environ | variables, capture_output=True
        )
        return sum(os.times()[2:4]) - before, done.returncode


if __name__ == "__main__":
    work = Path(sys.argv[1]).absolute()
    for shape in SHAPES:
        (few, status), (many, other) = seconds(work, shape, 20), seconds(work, shape, 200)
        print(f"{shape}: {few:.1f} s and {many:.1f} s, ratio {many / few:.1f}; exit {status}, {other}")
    print("260 in one list: {:.1f} s, exit {}".format(*seconds(work, "flat", 260)))
