"""What the benchmarks share: the tool, its peers, the corpus, and the histories of feedstocks.

HISTORIES is a folder with a clone of each feedstock, or a bare one, as NAME-feedstock.
"""

import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from rattler.package_streaming import extract

from feedstock_tool.recipe.discovery import Feedstock, feedstock_at, feedstocks_below
from feedstock_tool.upstream.channels import tool_environment
from feedstock_tool.upstream.fetcher import Fetcher
from feedstock_tool.upstream.releases import Request, newest_release

ROOT = Path(__file__).absolute().parent.parent
TOOL = [sys.executable, "-m", "feedstock_tool"]
ORACLE = ROOT / "tests/oracles/conda_build_render.py"
PARTS = ("recipe", ".ci_support", "conda-forge.yml")


def recipes(corpus: Path, since: int = 0) -> list[Feedstock]:
    """`corpus` is what staged_recipes.py wrote."""
    years = (folder for folder in sorted(corpus.iterdir()) if int(folder.name) >= since)
    return [feedstock for year in years for feedstock in feedstocks_below(year)]


def drawn(feedstocks: list[Feedstock], count: int, seed: int) -> list[Feedstock]:
    return random.Random(seed).sample(feedstocks, count)


def program(package: str, name: str) -> Path:
    return tool_environment(package) / "bin" / name


def spec_folders(corpus: Path) -> list[Path]:
    """`corpus` holds a checkout of each repository. Of corepkgs, only its Python packages count."""
    return [next(root.glob("python/pkgs"), root) for root in sorted(corpus.iterdir()) if root.is_dir()]


def run(command: Sequence[object], repeats: int = 1, one_core: bool = False) -> tuple[float, float]:
    """The best time in seconds, and the largest process's peak memory in MB."""
    times, peak = [], 0
    for _ in range(repeats):
        started = time.perf_counter()
        arguments = [*(["taskset", "-c", "0"] if one_core else []), *map(str, command)]
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        errors = process.stderr.read() if process.stderr else ""
        peak = max(peak, os.wait4(process.pid, 0)[2].ru_maxrss)
        times.append(time.perf_counter() - started)
        assert "Traceback" not in errors, errors
    return min(times), peak / 1024


def clones_in(folder: Path) -> dict[str, Path]:
    return {path.name.removesuffix("-feedstock"): path for path in sorted(folder.glob("*-feedstock"))}


def git(clone: Path, *arguments: str) -> str:
    process = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True)
    return process.stdout.decode(errors="replace")


def merged_commits(clone: Path, since: str) -> list[str]:
    """The commits of the main branch that change the recipe, each of which stands for one pull request."""
    return git(
        clone,
        "log",
        "--first-parent",
        "--min-parents=1",
        "--format=%H",
        f"--since={since}",
        "HEAD",
        "--",
        "recipe",
    ).split()


def as_change(clone: Path, base: str, commit: str, folder: Path) -> Feedstock | None:
    """Makes `folder` a repository with the files of `base` in HEAD, and those of `commit` on the disk."""
    checked_out(clone, base, folder)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for command in (
        ["init", "-q"],
        ["add", "-f", "."],
        [*identity, "commit", "-qm", "Before", "--allow-empty"],
    ):
        git(folder, *command)
    kept = (folder / ".git").rename(folder.with_name("git"))
    feedstock = checked_out(clone, commit, folder)
    kept.rename(folder / ".git")
    return feedstock


def checked_out(clone: Path, commit: str, folder: Path) -> Feedstock | None:
    """Replaces `folder` with the files that decide a feedstock's packages."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if present := git(clone, "ls-tree", "--name-only", commit, "--", *PARTS).split():
        content = subprocess.check_output(["git", "-C", clone, "archive", commit, "--", *present])
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            archive.extractall(folder, filter="tar")
    return feedstock_at(folder)


def device_code(channel: Path) -> dict[str, list[str]]:
    """For each Python, a digest of the instructions of every kernel in its package.

    The rest of a binary holds paths that differ in every build.
    """
    cuobjdump = tool_environment("cuda-cuobjdump >=13") / "bin/cuobjdump"
    found = {}
    for package in sorted(channel.glob("linux-64/*.conda")):
        extract(package, folder := channel / "unpacked" / package.stem)
        dump = b"".join(
            subprocess.run([cuobjdump, "--dump-elf", library], capture_output=True).stdout
            for library in folder.rglob("*.so")
        )
        kernels = re.findall(rb"(?m)^\.text\..*\n((?:.+\n)+)", dump)
        assert kernels, f"{package} has no kernels"
        python = json.loads((folder / "info/index.json").read_bytes())["build"].partition("h")[0]
        found[python] = sorted(sha256(kernel).hexdigest() for kernel in kernels)
    return found


def sdist_as_tree(project: str, work: Path) -> tuple[str, Path]:
    release = newest_release(Request(project), ["3.12"])
    assert release.sdist, project
    archive = Fetcher({}).file([release.address(release.sdist)], (release.sdist.checksum or ("", ""))[1])
    shutil.unpack_archive(archive, work / project, "gztar", filter="data")
    (tree,) = (work / project).iterdir()
    (tree / "PKG-INFO").unlink()
    for folder in list(tree.rglob("*.egg-info")):
        shutil.rmtree(folder)
    return release.version, tree
