"""Builds one spec for one capability and several Pythons: with `build`, and with each plain build tool.

Every contestant gets the same cores, the same compression and warm package caches, and runs the same tests.
`build` starts from an empty compile cache.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.shared import TOOL, device_code, program
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.recipe.discovery import find_feedstocks
from feedstock_tool.runner import sources
from feedstock_tool.runner.channel.cards import channel_for_building
from feedstock_tool.runner.plan import plan
from feedstock_tool.settings import Matrix, load_settings

PEERS = {"v0": "conda-build", "v1": "rattler-build"}
COMPRESSION = 12  # that of `build`


def timed(*command: object, **environment: str) -> float:
    started = time.perf_counter()
    with Path("log").open("a") as log:
        subprocess.run(
            list(map(str, command)), env=os.environ | environment, stdout=log, stderr=log, check=True
        )
    return time.perf_counter() - started


def ours(feedstocks: Path, channel: Path, *options: str) -> float:
    timed(*TOOL, "clean", "compiled", "untested")
    return timed(*TOOL, "build", feedstocks, "-o", channel, *options)


def theirs(feedstocks: Path, channel: Path) -> float:
    (feedstock,) = find_feedstocks([feedstocks])
    channels = ["-c", channel_for_building(built_in_toolkits().cards).as_uri(), "-c", "conda-forge"]
    environment = {"PYPI_URL": Path("index").absolute().as_uri(), "CONDA_OVERRIDE_CUDA": options.cuda}
    if feedstock.is_v1:
        tool = program("rattler-build", "rattler-build")
        command = [tool, "build", "-r", feedstock.recipe, "--package-format", f"conda:{COMPRESSION}"]
        command += ["--output-dir", channel]
        environment["PATH"] = f"{os.environ['PATH']}:{tool.parent}"  # for patchelf
    else:
        command = [program("conda-build >=25", "conda-build"), feedstock.recipe_folder, "--override-channels"]
        command += ["--package-format", "2", "--zstd-compression-level", COMPRESSION]
        command += ["--croot", "conda-bld", "--output-folder", channel.absolute()]
    return timed(*command, *channels, **environment)


def prepare(format: str) -> None:
    """Renders the spec, and fills every package cache by building a copy that compiles one empty kernel."""
    matrix = ["--cuda", options.cuda, "--capabilities", options.capability, "--python", options.python]
    timed(*TOOL, "render", options.spec, "-o", format, "--recipe-format", format, *matrix)
    (feedstock,) = find_feedstocks([Path(format)])
    job = plan([feedstock], Matrix(), [], load_settings(Path.cwd()))[0].job
    # The plain tools read the source from a folder that is laid out as the index is.
    served = Path("index/packages", job.sources[0]["url"].text.partition("/packages/")[2])
    served.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(sources.prefetch(job, sources.source_cache())[0], served)
    warm = Path(shutil.copytree(format, f"warm-{format}", dirs_exist_ok=True))
    module = job.outputs[0].name.replace("-", "_")
    script = f"""touch "$SP_DIR/{module}.py"
echo '__global__ void k() {{}}' >k.cu
nvcc -arch=sm_{options.capability.replace(".", "")} -shared -Xcompiler -fPIC k.cu -o "$SP_DIR/k.so"
"""
    next(warm.rglob("build.sh")).write_text(script, encoding="utf-8")
    ours(warm, Path(f"warm-{format}-ours"))
    theirs(warm, Path(f"warm-{format}-theirs"))


def race(format: str) -> None:
    channels = [Path(f"{format}-{name}") for name in ("ours", "theirs")]
    for channel in channels:
        shutil.rmtree(channel, ignore_errors=True)
    own, plain = ours(Path(format), channels[0]), theirs(Path(format), channels[1])
    print(f"{PEERS[format]} {plain:.0f} s, build {own:.0f} s: {plain / own:.2f} times as fast", flush=True)
    made, expected = map(device_code, channels)
    kernels = [len(digests) for digests in made.values()]
    print(f"  kernels in each package: {kernels}; the same instructions: {made == expected}", flush=True)


def cost_of_a_cold_cache(format: str) -> None:
    one = ["--python", options.python.split(",")[0], "--force"]
    cold, without = (ours(Path(format), Path("single"), *one, *more) for more in ([], ["--no-compile-cache"]))
    print(
        f"one job: {cold:.0f} s with a cold compile cache, {without:.0f} s without: {cold / without - 1:+.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=lambda text: Path(text).absolute())
    parser.add_argument("work", type=Path, help="a folder for the packages, the caches and the log")
    parser.add_argument("--cuda", default="13.0")
    parser.add_argument("--capability", default="9.0")
    parser.add_argument("--python", default="3.11,3.12,3.13,3.14")
    parser.add_argument("--formats", default="v1,v0")
    parser.add_argument("--steps", default="prepare,race,single")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    os.chdir(options.work)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["FEEDSTOCK_TOOL_CACHE"] = str(Path("cache").absolute())
    Path("feedstock-tool.toml").write_text("pypi-url-from-env = true\n", encoding="utf-8")
    formats = options.formats.split(",")
    steps = {
        "prepare": (prepare, formats),
        "race": (race, formats),
        "single": (cost_of_a_cold_cache, formats[:1]),
    }
    for step, chosen in map(steps.__getitem__, options.steps.split(",")):
        for format in chosen:
            step(format)
