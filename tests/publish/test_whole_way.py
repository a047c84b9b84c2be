"""From a spec to a card: build, publish, build again elsewhere, and install with each of four solvers."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import rattler
from rattler.exceptions import SolverError
from rattler.package_streaming import download_to_path

from feedstock_tool.runner.channel.listing import write_listing
from feedstock_tool.upstream.channels import client, complete, gateway, install_records, tool_environment
from tests.publish.support import PASSWORD, USER, store_login, web_server, whole_packages
from tests.support import ROOT, write

pytestmark = pytest.mark.conda
NAME = "tiny-saxpy"
# What each card must get. Nothing was built that a 7.5 card can run.
CLOSEST = {"7.5": None, "8.0": "sm80", "8.6": "sm80", "9.0": "sm90"}


class Machine:
    """A colleague's machine, whose driver reports one card."""

    def __init__(self, folder, card, channels):
        self.folder, self.card, self.channels = folder, card, channels
        write(folder, {"bin/nvidia-smi": f"#!/bin/sh\necho {card}\n"})
        (folder / "bin/nvidia-smi").chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "HOME": str(folder),
            "CONDA_OVERRIDE_CUDA": "12.9",
            "CONDA_PKGS_DIRS": str(folder.parent / "conda-cache"),
            "PIXI_CACHE_DIR": str(folder.parent / "pixi-cache"),
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        }

    def run(self, *command):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def install(self, solver, specs):
        """Installs the package and imports it. Gives its capability, or else the text of the failure."""
        prefix = self.folder / ".pixi/envs/default"
        shutil.rmtree(prefix, ignore_errors=True)
        if solver == "py-rattler":
            if failure := self._with_rattler(specs, prefix):
                return failure
        elif (process := self.run(*self._command(solver, specs, prefix))).returncode:
            return process.stdout
        assert solver != "conda" or len(specs) > 1, "conda installed the guard"
        return self.imported(prefix)

    def update(self, solver):
        """Updates all that the last install brought, and imports the package again."""
        prefix = self.folder / ".pixi/envs/default"
        program, _, *options = self._command(solver, [], prefix)
        if (process := self.run(program, "update", "--all", *options)).returncode:
            return process.stdout
        return self.imported(prefix)

    def imported(self, prefix):
        if (process := self.run(prefix / "bin/python", "-c", "import tiny_saxpy._native")).returncode:
            return process.stdout
        (record,) = prefix.glob(f"conda-meta/{NAME}-*.json")
        return re.search(r"sm\d+", record.name)[0]

    def _command(self, solver, specs, prefix):
        program = tool_environment("conda-build >=25" if solver == "conda" else solver) / "bin" / solver
        if solver == "pixi":
            (self.folder / "pixi.lock").unlink(missing_ok=True)
            manifest = f'[workspace]\nchannels = {json.dumps(self.channels)}\nplatforms = ["linux-64"]\n'
            write(self.folder, {"pixi.toml": manifest})
            return [program, "add", *specs]
        write(self.folder, {".netrc": f"machine 127.0.0.1 login {USER} password {PASSWORD}"})
        channels = [
            c.replace("http://", f"http://{USER}:{PASSWORD}@") if solver == "micromamba" else c
            for c in self.channels
        ]
        return [
            program,
            "create",
            "-y",
            "-p",
            prefix,
            "--override-channels",
            *(f"-c{c}" for c in channels),
            *specs,
        ]

    def _with_rattler(self, specs, prefix):
        """Only this solver learns the card by itself."""
        found = (package.into_generic() for package in rattler.VirtualPackage.detect())
        machine = [package for package in found if "cuda" not in package.name.normalized]
        for name, version in (("__cuda", "12.9"), ("__cuda_arch", self.card)):
            parts = rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            machine.append(rattler.GenericVirtualPackage(*parts))
        try:
            return install_records(
                complete(rattler.solve(self.channels, specs, gateway(), virtual_packages=machine)), prefix
            )
        except SolverError as error:
            return str(error)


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


def test_no_card_gets_code_that_it_cannot_run(tool, here, bucket, monkeypatch):
    matrix = ["--python", "3.12", "--cuda", "12.9", "--capabilities", "8.0,9.0"]
    for checkout in ("first", "second"):
        shutil.copytree(ROOT / "examples", here / checkout / "examples")
    monkeypatch.chdir(here / "first")
    assert tool("render", "examples", *matrix, "--recipe-format", "v1").status == 0
    assert tool("build").status == 0
    for target in (bucket, here / "served/team"):
        assert tool("publish", "--to", target).status == 0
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

        others = small_conda_forge(here / "conda-forge")
        for card, closest in CLOSEST.items():
            for solver in ("conda", "micromamba", "pixi", "py-rattler"):
                channel = bucket if solver in ("pixi", "py-rattler") and card == "8.6" else f"{address}/team"
                machine = Machine(here / "machines" / f"{solver}-{card}", card, [channel, others])
                outcome = machine.install(solver, [NAME])
                if solver != "py-rattler":
                    advice = re.search(rf"(?m)^ *{solver} (?:install|add) (.*)$", outcome)
                    assert advice, outcome
                    assert f"cuda-arch={card}" in advice[1]
                    outcome = machine.install(solver, shlex.split(advice[1]))
                assert outcome == closest or (closest is None and "cuda-arch" in outcome), (
                    solver,
                    card,
                    outcome,
                )
                if card == "8.6" and solver in ("conda", "micromamba"):
                    outcome = machine.update(solver)
                    assert outcome == closest or f"cuda-arch={card}" in outcome, (solver, outcome)
