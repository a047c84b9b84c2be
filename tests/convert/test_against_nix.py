"""Each spec's attributes in one world: from our stand-ins and `lib`, and from Nix."""

import json
import subprocess
from pathlib import Path

import pytest

from feedstock_tool.convert.spec.standins.machine import Machine
from feedstock_tool.convert.spec.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.spec.standins.values import Recorded, Reference
from feedstock_tool.convert.target import Target
from feedstock_tool.convert.worlds import Space, World
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.names import builtin_names
from feedstock_tool.nix.evaluator import Evaluator, read_source
from feedstock_tool.nix.source import Thrown
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import attribute, force
from feedstock_tool.platforms import NIX_SYSTEMS
from tests.support import ROOT

GIVEN = {
    "jaxlib.version": "0.7.2",
    "jax-cuda12-pjrt.cudaLibPath": "/libraries",
    "flashinfer-python.version": "0.7.1",
    "flashinfer-python.src": '(fetchFromGitHub { tag = "v0.7.1"; })',
    "flashinfer-python.cudaHome": "/toolkit",
}
WORLDS = [
    ("linux-64", "3.12", "8.0", True, {}),
    ("linux-aarch64", "3.13", "10.3", True, {"withMpi": True, "withNvshmem": True}),
    ("linux-64", "3.11", "12.0", False, {"withJax": False, "withPytorch": False}),
    ("osx-arm64", "3.14", "9.0a", True, {"withPytorch": False, "withMpi": True}),
]


def plain(lazy):
    value = force(lazy)
    if isinstance(value, Recorded):
        value = value.attrs
    if isinstance(value, Reference):
        value = value.as_string()
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.text if isinstance(value, Str) else value.name if isinstance(value, Path) else value


def ours(spec, platform, python, capability, with_cuda, options):
    space = Space(
        {"platform": [platform], "python": [python], "cuda": ["None", "13.2"], "capability": [capability]}
    )
    world = World(space, space.where("cuda", ["13.2" if with_cuda else "None"]), [])
    given = GIVEN | {name: json.dumps(value) for name, value in options.items()}
    nixpkgs = Nixpkgs(
        Evaluator(spec.parent),
        Machine(Target(world, None, [capability], built_in_toolkits())),
        builtin_names(),
        given,
        lambda _: None,
    )
    attrs = nixpkgs.call_spec(spec).attrs
    try:
        return plain(
            {k: v for k, v in attrs.items() if k != "passthru"} | {"meta": attribute(attrs["meta"], "broken")}
        )
    except Thrown:
        return "thrown"


@pytest.mark.conda
@pytest.mark.parametrize("world", WORLDS, ids=lambda world: "-".join(map(str, world[:4])))
@pytest.mark.parametrize(
    "name", ["cuda-tile", "flashinfer", "flashinfer-jit-cache", "jax-cuda12-plugin", "transformer-engine"]
)
def test_attributes(specs, programs, tmp_path, name, world):
    platform, python, capability, with_cuda, options = world
    options = options if name == "transformer-engine" else {}
    (tmp_path / "spec.nix").write_text(read_source(specs / f"{name}.nix")[0].text)
    arguments = {"system": NIX_SYSTEMS[platform], "python": python, "capability": capability}
    arguments |= {"withCuda": with_cuda, "options": options, "spec": str(tmp_path / "spec.nix")}
    call = f"import {ROOT}/tests/oracles/world.nix (builtins.fromJSON ''{json.dumps(arguments)}'')"
    command = [
        programs / "nix-instantiate",
        "--store",
        tmp_path / "store",
        "--eval",
        "--strict",
        "--json",
        "-E",
        call,
    ]
    theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert ours(specs / f"{name}.nix", platform, python, capability, with_cuda, options) == theirs
    assert (theirs == "thrown") == (name == "jax-cuda12-plugin" and platform == "osx-arm64")
