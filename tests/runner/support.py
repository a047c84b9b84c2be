"""Small feedstocks that need no packages, and ways to watch the runner build them."""

import json
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

from feedstock_tool.files import digest_of
from tests.support import ROOT, write

# A recipe in which the job of each `flavour` makes libfoo, with other bytes each time.
SPLIT = """
outputs:
  - package: {name: libfoo, version: 1}
    build: {script: "echo $RANDOM$RANDOM >$PREFIX/libfoo"}
  - package: {name: foo, version: 1}
    build: {script: "echo ${{ flavour }} >$PREFIX/foo"}
    requirements: {run: [libfoo]}
"""


def feedstock(name, script="", test="", host=(), source=None, format="v1"):
    """Its script and test note in `runs` that they ran."""
    note = f"echo {name} %s >>{Path.cwd()}/runs"
    sections = {
        "package": {"name": name, "version": "1"},
        "requirements": {"host": list(host)},
        **({"source": source} if source else {}),
    }
    commands = [note % "test", test or "true"]
    sections |= {"tests": [{"script": commands}]} if format == "v1" else {"test": {"commands": commands}}
    # conda-build reads a line that ends in `]` as a selector.
    text = "".join(f"{key}: {json.dumps(value)}  # JSON\n" for key, value in sections.items())
    files = {
        "recipe.yaml" if format == "v1" else "meta.yaml": text,
        "build.sh": f"set -e\n{note % 'build'}\ntouch $PREFIX/{name}\n{script}\n",
    }
    write(f"feedstocks/{name}/recipe", files)


def example_with_more_kernels(tool):
    """Renders the example for two capabilities, with kernels that no cache has. Gives the jobs' ids."""
    matrix = ["--python", "3.12", "--cuda", "12.9", "--capabilities", "8.0,9.0", "--recipe-format", "v1"]
    assert tool("render", shutil.copytree(ROOT / "examples", "specs"), *matrix).status == 0
    script = Path("feedstocks/tiny-saxpy/recipe/build.sh")
    kernel = f"__global__ void k_{uuid.uuid4().hex}_$n() {{}}"
    more = f'for n in 1 2 3; do echo "{kernel}" >more$n.cu; nvcc -arch=sm_$CUDAARCHS -c more$n.cu; done'
    script.write_text(script.read_text().replace('"${PYTHON}"', f'{more}\n"${{PYTHON}}"'))
    return [f"tiny-saxpy-linux-64-cuda12.9-sm{capability}-py3.12" for capability in (80, 90)]


def kernel_outcomes(record):
    """What became of those kernels in a job."""
    calls = map(json.loads, Path(record).read_text().splitlines())
    return {call["outcome"] for call in calls if "/more" in "".join(call["sources"])}


def runs():
    """What ran since the last call."""
    lines = Path("runs").read_text().splitlines() if Path("runs").exists() else []
    Path("runs").unlink(missing_ok=True)
    return lines


def statuses(results):
    return [job["failure"] or job["status"] for job in results.values()]


def assert_whole(names):
    listed = json.loads(Path("output/linux-64/repodata.json").read_text())["packages.conda"]
    found = {path.name: digest_of(path) for path in Path("output").rglob("*") if ".conda" in path.name}
    assert found == {name: record["sha256"] for name, record in listed.items()}
    assert sorted(record["name"] for record in listed.values()) == list(names)


def sleepers(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


def started(arguments, preamble="", stderr=None):
    # A shell makes its background jobs, and so their children, ignore Ctrl-C.
    code = f"import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{preamble}\nfrom feedstock_tool.__main__ import main\nmain()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,
    )


def wait_until(condition, seconds=120):
    for _ in range(seconds * 10):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError
