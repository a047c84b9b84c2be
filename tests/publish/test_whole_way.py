"""From a spec to a card: build, publish, build again elsewhere, and install with each of four solvers."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import rattler
from rattler.package_streaming import download_to_path

from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.upstream.channels import client, complete, gateway
from tests.cards import INSTALLERS, Machine
from tests.publish.support import PASSWORD, USER, store_login, web_server, whole_packages
from tests.support import ROOT

pytestmark = pytest.mark.conda
NAME = "tiny-saxpy"


def small_conda_forge(folder):
    """A channel with only what the example needs, since reading all of conda-forge takes most solvers long."""
    specs = ["python 3.12.*", "pip", "libstdcxx", "python_abi 3.12.*", "cuda-cudart 12.9.*"]
    records = complete(
        rattler.solve(["conda-forge"], specs, gateway(), virtual_packages=rattler.VirtualPackage.detect())
    )
    for record in records:
        (folder / record.subdir).mkdir(parents=True, exist_ok=True)
        complete(download_to_path(client(), record.url, folder / record.subdir / record.file_name))
    return write_listing(folder, "linux-64", (json.loads(record.to_json()) for record in records))


def test_no_card_gets_code_that_it_cannot_run(tool, here, bucket, monkeypatch, with_cuda_arch):
    matrix = ["--python", "3.12", "--cuda", "12.9", "--capabilities", "8.0,9.0"]
    for checkout in ("first", "second"):
        shutil.copytree(ROOT / "examples", here / checkout / "examples")
    monkeypatch.chdir(here / "first")
    assert tool("render", "examples", *matrix, "--recipe-format", "v1").status == 0
    assert tool("build").status == 0
    for target in (bucket, here / "served/team"):
        *_, command = tool("publish", "--to", target).out.splitlines()
    channels = ["-c", "../served/team/cards/9.0", "-c", "../served/team", "-c", "conda-forge"]
    assert shlex.split(command) == ["conda", "install", *channels, NAME]
    assert whole_packages(bucket) == whole_packages(here / "served/team")

    with web_server(here / "served") as address:
        shutil.copytree("feedstocks", here / "second/feedstocks")
        monkeypatch.chdir(here / "second")
        monkeypatch.setenv("FEEDSTOCK_TOOL_PUBLISH_TO", f"{address}/team")
        assert "log in" in tool("build").err
        store_login(monkeypatch, here)
        for target in (f"{address}/team", bucket):
            monkeypatch.setenv("FEEDSTOCK_TOOL_PUBLISH_TO", target)
            jobs = tool("build", "--output-format", "json").json
            assert [(job["status"], len(job["published"])) for job in jobs] == [("skipped", 1)] * 2
        assert not list(Path("output").glob("*/*.conda"))

        others = [with_cuda_arch, small_conda_forge(here / "conda-forge")]
        for installer in INSTALLERS:
            served = f"{address}/team".replace("://", f"://{USER}:{PASSWORD}@")
            channel = {"pixi": bucket, "py-rattler": bucket}.get(installer, served)
            machine = Machine(here / "machines", installer, "8.6", "12.9", channel, others)
            assert "sm80" in machine.install(NAME)[NAME], installer
            assert (
                machine.run(machine.prefix / "bin/python", "-c", "import tiny_saxpy._native").returncode == 0
            )
