"""The example, really compiled: what its packages hold, and which of them a solver gives each card."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import rattler
from rattler.exceptions import SolverError
from rattler.package_streaming import extract

from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.upstream.channels import channel_addresses, complete, gateway
from tests.support import ROOT

pytestmark = [pytest.mark.conda, pytest.mark.usefixtures("with_cuda_arch")]
RECIPE = Path("feedstocks/tiny-saxpy/recipe")
CARDS = ["7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "10.3", "12.0", "12.1"]


def render(tool, *arguments, cuda="12.9", format="v1"):
    assert (
        tool(
            "render",
            ROOT / "examples",
            "--python",
            "3.12",
            "--cuda",
            cuda,
            "--recipe-format",
            format,
            *arguments,
        ).status
        == 0
    )


def built(tool, *arguments):
    result = tool("build", "--jobs", "2", "--output-format", "json", *arguments)
    assert result.status == 0, result.out
    return result.json


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_package_holds_its_own_code(tool, here, programs, monkeypatch):
    render(tool, "--capabilities", "8.0,9.0", format="v0")
    monkeypatch.setattr("feedstock_tool.runner.gpu_test.cards_present", dict)
    jobs = built(tool, "--gpu-test")
    indexed = json.loads((here / "output/linux-64/repodata.json").read_text())["packages.conda"]
    for job, (architecture, bounds) in zip(jobs, [("80", ">=8.0,<9"), ("90", ">=9.0,<10")], strict=True):
        (package,) = (here / name for name in job["packages"])
        extract(package, here / architecture)
        (library,) = (here / architecture).rglob("_native*.so")
        listing = subprocess.check_output([programs / "cuobjdump", "--list-elf", library], text=True)
        assert set(re.findall(r"sm_(\w+)", listing)) == {architecture}
        assert job["device_code"] == [f"sm_{architecture}", f"compute_{architecture}"]
        assert job["warnings"] == []
        assert json.loads((here / architecture / "info/index.json").read_text())["constrains"] == [
            f"__cuda_arch {bounds}"
        ]
        assert f"cuda-arch {bounds}" in indexed[package.name]["depends"]
        log = (here / job["log"]).read_text()
        assert "import: 'tiny_saxpy'" in log
        assert "whole channels" not in log
        assert job["gpu_test"] == "skipped: this machine has no GPU"


def test_code_for_another_card_never_enters_the_channel(tool, here):
    render(tool, "--capabilities", "9.0")
    edit(RECIPE / "build.sh", '"${PYTHON}"', 'SAXPY_ARCHITECTURES=$((40 * 2)) "${PYTHON}"')
    (job,) = tool("build", "--output-format", "json").json
    assert job["failure"] == "verify"
    assert "kernel.cu is compiled for sm_80, which cannot run on 9.0" in job["problem"]
    assert not list(here.glob("output/linux-64/*.conda"))


def test_a_job_for_a_capability_that_yields_no_device_code_fails(tool, here):
    render(tool, "--capabilities", "9.0")
    (RECIPE / "build.sh").write_text('touch "$SP_DIR/tiny_saxpy.py"\n')
    (job,) = tool("build", "--output-format", "json").json
    assert job["failure"] == "verify"
    assert "hold no device code" in job["problem"]
    assert "FORCE_CUDA" in job["problem"]


def chosen_by_rattler(channel, card, driver, reader):
    machine = [
        p.into_generic() for p in rattler.VirtualPackage.detect() if "cuda" not in str(p.into_generic().name)
    ]
    machine += (
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__cuda", driver), ("__cuda_arch", card))
    )
    try:
        records = complete(
            rattler.solve(
                [channel.as_uri(), *channel_addresses(["conda-forge"])],
                ["tiny-saxpy"],
                reader,
                virtual_packages=machine,
            )
        )
    except SolverError:
        return None
    return next(record.file_name for record in records if record.name.normalized == "tiny-saxpy")


# conda's own solver, in one process, on the built channel and one that lists what the packages depend on.
CONDA = """
import json, os, sys
from conda.api import Solver
from conda.base.context import context, reset_context
from conda.exceptions import CondaError
found = []
for card, driver in json.loads(sys.argv[1]):
    os.environ["CONDA_OVERRIDE_CUDA"] = driver
    reset_context()
    try:
        solver = Solver(os.getcwd() + "/none", [f"{sys.argv[2]}/cards/{card}", *sys.argv[2:]], ["linux-64", "noarch"], ["tiny-saxpy"])
        found.append(next(record.fn for record in solver.solve_final_state() if record.name == "tiny-saxpy"))
    except CondaError:
        found.append(None)
print(json.dumps(found))
"""


def assert_choices(conda_build, here, jobs, expected):
    """`expected` gives, for a card and a driver, the device code and the toolkit that it must get."""
    made = {Path(job["packages"][0]).name: (job["device_code"][0], job["toolkit"]) for job in jobs} | {
        None: None
    }
    reader = gateway()
    assert {
        machine: made[chosen_by_rattler(here / "output", *machine, reader)] for machine in expected
    } == expected

    needed = [
        record
        for toolkit in {job["toolkit"] for job in jobs}
        for record in complete(
            rattler.solve(
                ["conda-forge"],
                ["python 3.12.*", "pip", "libstdcxx", "python_abi 3.12.*", f"cuda-cudart {toolkit}.*"],
                reader,
                virtual_packages=rattler.VirtualPackage.detect(),
            )
        )
    ]
    listing = write_listing(here / "listing", "linux-64", (json.loads(record.to_json()) for record in needed))
    command = [
        conda_build / "python",
        "-c",
        CONDA,
        json.dumps(list(expected)),
        (here / "output").as_uri(),
        channel_addresses(["conda-forge"])[0],  # which has cuda-arch
        listing,
    ]
    output = subprocess.check_output(
        command, env=os.environ | {"CONDA_PKGS_DIRS": str(here / "pkgs")}, text=True
    )
    assert dict(zip(expected, map(made.get, json.loads(output.splitlines()[-1])), strict=True)) == expected


def test_each_card_and_driver_gets_the_closest_build_that_runs(tool, here, conda_build):
    render(tool, "--capabilities", "8.0,8.6,9.0a,10.0f,12.0a", cuda="12.9,13.0")
    jobs = built(tool, "--cuda", "12.9", "--capabilities", "8.0,8.6,9.0a,10.0f") + built(
        tool, "--cuda", "13.0", "--capabilities", "12.0a"
    )
    # cuobjdump lists the `f` form as the plain one, which runs on the same cards.
    closest = {
        "8.0": "sm_80",
        "8.6": "sm_86",
        "8.9": "sm_86",
        "9.0": "sm_90a",
        "10.0": "sm_100",
        "10.3": "sm_100",
    }
    expected = {
        (card, driver): (closest[card], "12.9") if card in closest else None
        for card in CARDS
        for driver in ("12.4", "13.0")
    }
    assert_choices(
        conda_build, here, jobs, expected | {("12.0", "13.0"): ("sm_120a", "13.0"), ("8.0", "11.8"): None}
    )


def test_a_fat_build_and_one_with_ptx(tool, here, conda_build):
    render(tool, "--capabilities", "7.5,9.0a", "--layout", "fat")
    jobs = built(tool)
    assert jobs[0]["device_code"] == ["sm_75", "sm_90a", "compute_90a"]
    edit(RECIPE / "recipe.yaml", ">=7.5,<8|>=9.0,<9.1", ">=10.0")
    edit(RECIPE / "recipe.yaml", "- __cuda\n", "- __cuda >=12.9\n")
    edit(RECIPE / "recipe.yaml", "build: 0", "build: 1")
    edit(RECIPE / "recipe.yaml", "75;90a", "100")
    edit(RECIPE / "build.sh", "compute_90a", "compute_100")
    edit(RECIPE / "build.sh", '"${PYTHON}"', 'SAXPY_ARCHITECTURES=100 "${PYTHON}"')
    jobs += built(tool)
    assert jobs[1]["warnings"] == []
    expected = {(card, driver): None for card in CARDS for driver in ("12.4", "12.9")}
    expected |= {machine: ("sm_75", "12.9") for machine in expected if machine[0] in ("7.5", "9.0")}
    expected |= {(card, "12.9"): ("sm_100", "12.9") for card in ("10.0", "10.3", "12.0", "12.1")}
    assert_choices(conda_build, here, jobs, expected)
