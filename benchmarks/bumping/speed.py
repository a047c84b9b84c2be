"""Times `bump --dry-run` on 1 and on 100 current feedstocks, with a stand-in that is slow to answer.

speed.py [SECONDS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bumping.stand_in import StandIn

RECIPE = """\
{{% set version = "1.4.0" %}}
package:
  name: {name}
  version: {{{{ version }}}}
source:
  url: {url}-{{{{ version }}}}.tar.gz
  sha256: {sha256}
build:
  number: 0
  skip: true  # [win]
requirements:
  host:
    - python
    - pip
  run:
    - python
    - numpy >=2
"""


def seconds(site: StandIn, count: int, on_github: bool) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "feedstock-tool.toml").write_text(site.settings)
        for name in (f"tern{number}" for number in range(count)):
            site.add_to_index(name, f"{name}-1.4.0.tar.gz")
            site.add_tags(f"https://github.com/birds/{name}", [f"{name}-1.4.0"])
            url = (
                f"github.com/birds/{name}/archive" if on_github else f"index.example/packages/source/t/{name}"
            )
            Path(scratch, name).mkdir()
            text = RECIPE.format(name=name, url=f"https://{url}/{name}", sha256="ab" * 32)
            Path(scratch, name, "meta.yaml").write_text(text)
        times = []
        for _ in range(3):
            start = time.perf_counter()
            command = [sys.executable, "-m", "feedstock_tool", "bump", "--dry-run"]
            table = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout
            times.append(time.perf_counter() - start)
            assert table.count(" current\n") == count, table
        return statistics.median(times)


if __name__ == "__main__":
    latency = float(sys.argv[1]) if sys.argv[1:] else 0.5
    site = StandIn(latency)
    for kind, on_github in (("index", False), ("GitHub", True)):
        one, hundred = (seconds(site, count, on_github) for count in (1, 100))
        print(f"{kind}: 1 in {one:.2f} s, 100 in {hundred:.2f} s, which is {hundred / latency:.1f} requests")
