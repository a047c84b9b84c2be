"""conda-forge's `cuda-arch`, and machines with a card that install with each of four solvers."""

import json
import os
import subprocess
from pathlib import Path

import rattler
from rattler.exceptions import SolverError
from rattler.index import index_fs

from feedstock_tool.runner.channel.small_packages import package_bytes
from feedstock_tool.upstream.channels import complete, gateway, install_records, tool_environment
from tests.support import write

INSTALLERS = ("conda", "micromamba", "pixi", "py-rattler")
CARDS = [
    "5.0",
    "5.2",
    "6.0",
    "6.1",
    "7.0",
    "7.5",
    "8.0",
    "8.6",
    "8.7",
    "8.9",
    "9.0",
    "10.0",
    "10.3",
    "10.7",
    "11.0",
    "12.0",
    "12.1",
]


def conda_forge_definition(folder, toolkits=()):
    """A stand-in for conda-forge's `cuda-arch`, which not every mirror has. Gives the channel's address.

    It follows the README of nvidia-virtual-packages, and the fallback recipe of cuda-arch-feedstock at build 3.
    `toolkits` adds those versions of `cuda-version`.
    """
    packages = [("cuda-arch", card, "h0_3", [f"__cuda_arch >={card}"], []) for card in CARDS]
    packages += (
        (
            "cuda-arch",
            card,
            f"cuda{major}_h0_3",
            ["__cuda", f"cuda-version {major}.*"],
            ["__cuda_arch <0.0a0"],
        )
        for card, major in (("5.0", 12), ("7.5", 13))
    )
    packages += (("cuda-version", v, "h0_3", [], [f"__cuda >={v.partition('.')[0]}"]) for v in toolkits)
    for name, version, build, depends, constrains in packages:
        index = {"name": name, "version": version, "build": build, "build_number": 3, "subdir": "noarch"}
        info = {"index": index | {"depends": depends, "constrains": constrains, "noarch": "generic"}}
        info |= {"run_exports": {"weak": [f"cuda-arch >={version}"]}} if name == "cuda-arch" else {}
        write(folder, {f"noarch/{name}-{version}-{build}.tar.bz2": package_bytes(info, {})})
    Path(folder, "linux-64").mkdir()
    complete(index_fs(folder, write_shards=False))
    return Path(folder).absolute().as_uri()


class Machine:
    """A colleague's machine. py-rattler sees its card, and the others are told by a channel, if it is known."""

    def __init__(self, folder, installer, card, driver, channel, others):
        self.folder = folder / f"{installer}-{card}-{driver}"
        self.prefix = self.folder / ".pixi/envs/default"
        self.installer, self.card, self.driver = installer, card, driver
        named = [f"{channel}/cards/{card}"] if card and installer != "py-rattler" else []
        self.channels = [*named, channel, *others]
        self.folder.mkdir(parents=True)
        self.environment = os.environ | {
            "HOME": str(self.folder),
            "CONDA_OVERRIDE_CUDA": driver,
            "CONDA_PKGS_DIRS": str(folder / f"{installer}-cache"),
            "PIXI_CACHE_DIR": str(folder / "pixi-cache"),
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        }
        self.said = ""

    def run(self, *command):
        process = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        self.said = process.stdout + process.stderr
        return process

    @property
    def installed(self):
        """The version and build of each package, by its name."""
        stems = (path.stem.rsplit("-", 2) for path in self.prefix.glob("conda-meta/*.json"))
        return {name: f"{version} {build}" for name, version, build in stems}

    def install(self, *specs):
        """Gives what is installed afterwards, or None where the installer refuses."""
        if self.installer == "py-rattler":
            return self._with_rattler(
                [*specs, *(name for name in self.installed if name in ("app", "other"))]
            )
        if self.installer == "pixi":
            if not (self.folder / "pixi.toml").exists():
                workspace = f'[workspace]\nchannels = {json.dumps(self.channels)}\nplatforms = ["linux-64"]\n'
                write(
                    self.folder, {"pixi.toml": f'{workspace}[system-requirements]\ncuda = "{self.driver}"\n'}
                )
            return self._change("add", *specs)
        return self._change("install" if self.prefix.exists() else "create", *specs)

    def update(self):
        if self.installer == "py-rattler":
            return self.install()
        if self.installer == "pixi":
            return self._change("update") and self._change("install")
        return self._change("update", "--all")

    def _change(self, *arguments):
        spec = "conda-build >=25" if self.installer == "conda" else self.installer
        options = ["-y", "-p", self.prefix, "--override-channels", *(f"-c{c}" for c in self.channels)]
        program = tool_environment(spec) / "bin" / self.installer
        process = self.run(program, *arguments, *([] if self.installer == "pixi" else options))
        return None if process.returncode else self.installed

    def _with_rattler(self, specs):
        found = (package.into_generic() for package in rattler.VirtualPackage.detect())
        machine = [package for package in found if "cuda" not in package.name.normalized]
        for name, version in {"__cuda": self.driver, "__cuda_arch": self.card}.items():
            if version:
                parts = rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                machine.append(rattler.GenericVirtualPackage(*parts))
        try:
            records = complete(rattler.solve(self.channels, specs, gateway(), virtual_packages=machine))
        except SolverError as error:
            self.said = str(error)
            return None
        install_records(records, self.prefix)
        return self.installed
