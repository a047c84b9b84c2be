"""Builds the feedstocks whose sources are only on GitHub: prove_feedstocks.py WORK [NAME]...

The real recipe builds a small stand-in, in the real environments. A stand-in holds what PyPI has of the real
source, and is built in the same way as that. flashinfer-jit-cache needs flashinfer-python in WORK/output.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from benchmarks.shared import ROOT, TOOL
from feedstock_tool.settings import load_settings
from feedstock_tool.upstream.network import Network
from feedstock_tool.upstream.releases import Request, newest_release

# For each feedstock: the releases that go into its stand-in, by their folders in it.
PARTS = {
    "cuda-tile": {},
    "flashinfer-jit-cache": {".": "flashinfer-python==0.7.1"},
    "transformer-engine": {
        "bindings": "transformer-engine-torch==2.14.0",
        "3rdparty/cudnn-frontend": "nvidia-cudnn-frontend==1.18.0",
    },
}


def unpack(requirement: str, folder: Path) -> None:
    release = newest_release(Request.parse(requirement), ())
    file = release.sdist or next(wheel for wheel in release.wheels if "linux" in wheel.name)
    path = Network(load_settings(ROOT), print).file(release.address(file), file.checksum)
    if file.is_wheel:
        zipfile.ZipFile(path).extractall(folder)
        return
    with tarfile.open(path) as archive:
        members = [member for member in archive if "/" in member.name]
        archive.extractall(folder, [m.replace(name=m.name.partition("/")[2]) for m in members], filter="data")


def build_companions_of_transformer_engine(work: Path) -> None:
    """jax needs tensorstore, and conda-forge may have no build of that which fits its CUDA pytorch."""
    python = ["--python", "3.13"]
    subprocess.check_call([*TOOL, "render", "pypi:tensorstore", "--set", "wheel=true", "-o", work, *python])
    companions = [work / "tensorstore", "feedstocks/nvdlfw-inspect"]
    subprocess.check_call([*TOOL, "build", *companions, "-o", work / "output", *python])


def prove(name: str, work: Path) -> int:
    if name == "transformer-engine":
        build_companions_of_transformer_engine(work)
    tree = work / name
    shutil.rmtree(tree, ignore_errors=True)
    for folder, requirement in PARTS[name].items():
        unpack(requirement, tree / folder)
    shutil.copytree(ROOT / "benchmarks/building/stand_in_sources" / name, tree, dirs_exist_ok=True)
    sources = ["--source", f"{name}={tree}"]
    if name == "cuda-tile":
        sources += ["--source", f"_sources/xla={tree / 'xla'}"]
    job = ["--python", "3.13"] + (["--capabilities", "9.0"] if name != "cuda-tile" else [])
    return subprocess.call([*TOOL, "build", f"feedstocks/{name}", "-o", work / "output", *job, *sources])


if __name__ == "__main__":
    work = Path(sys.argv[1]).absolute()
    os.chdir(ROOT)
    sys.exit(max([prove(name, work) for name in sys.argv[2:] or PARTS]))
