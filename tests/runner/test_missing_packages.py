"""What `build` says when the channels lack a package."""

import shlex
from pathlib import Path

import pytest

from tests.projects import BUILD_TOOLS, sdist
from tests.runner.support import feedstock
from tests.support import write, write_channel


def help_for(tool, packages=()):
    channel = write_channel(Path("channel"), [*BUILD_TOOLS, *packages])
    result = tool("build", "feedstocks/tern", "--dry-run", "-c", channel)
    assert result.status == 1
    return " ".join(result.out.partition("help: ")[2].split()), channel


@pytest.mark.parametrize(
    ("host", "packages", "request_"),
    [
        ("auk", [], "pypi:auk"),
        ("auk >=2,<3", ["auk 1"], "'pypi:auk>=2,<3'"),
        ("gull", ["gull 1; auk 2.*"], "'pypi:auk==2.*'"),
    ],
)
def test_the_command_that_is_named_supplies_the_package(tool, site, monkeypatch, host, packages, request_):
    feedstock("tern", host=[host])
    help, channel = help_for(tool, packages)
    command = help.split("`")[1]
    assert command == f"feedstock-tool render {request_} --with-dependencies"
    sdist(site, "auk", "2.1")
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    assert tool(*shlex.split(command)[1:], "--python", "3.12", "-c", channel).status == 0
    assert tool("build", "--dry-run", "-c", channel).status == 0


@pytest.mark.parametrize("part", ["libgull ==1 h0_0", "_gull_rc"])
def test_a_part_of_a_conda_package_is_not_looked_for_on_the_index(tool, part):
    feedstock("tern", host=["gull"])
    help, _ = help_for(tool, [f"gull 1; {part}"])
    assert help.startswith("loosen one of these")


def test_only_the_requirements_that_conflict_are_named(tool):
    feedstock("tern", host=["pip", "gull", "setuptools", "auk <2"])
    channel = write_channel(Path("channel"), [*BUILD_TOOLS, "gull 1; auk >=2", "auk 1", "auk 2"])
    assert "these conflict: `gull` and `auk <2`\n" in tool("build", "--dry-run", "-c", channel).out


def test_a_package_that_only_wants_a_driver_is_not_blamed(tool):
    feedstock("tern", host=["auk", "gull"])
    assert help_for(tool, ["gull 1; __cuda >=12"])[0].startswith("the channels lack auk;")


def test_a_package_that_has_a_feedstock_is_to_be_built(tool):
    feedstock("tern", host=["auk"])
    feedstock("auk")
    assert "build feedstocks/auk too" in help_for(tool)[0]


def test_a_cuda_library_gets_no_render_command(tool):
    feedstock("tern", host=["libcublas-dev"])
    assert "render" not in help_for(tool)[0]


def test_a_compiler_gets_no_render_command(tool):
    feedstock("tern", host=["gcc_linux-aarch64"])
    assert "render" not in help_for(tool)[0]


def test_each_test_of_a_recipe_yaml_has_an_environment_of_its_own(tool, here):
    write_channel(here / "channel", ["python 3.12.1", "python 3.13.1"])
    recipe = "package:\n  name: tern\n  version: '1'\nbuild:\n  noarch: generic\ntests:\n"
    recipe += "  - python:\n      imports: [tern]\n      python_version: ['3.12.*', '3.13']\n"
    recipe += "  - script: [tern]\n    requirements:\n      run: [python 3.13.*]\n"
    write("feedstocks/tern/recipe", {"recipe.yaml": recipe})
    assert tool("build", "--dry-run", "-c", here / "channel").status == 0
    write("feedstocks/tern/recipe", {"recipe.yaml": recipe.replace("'3.13'", "'3.11'")})
    assert "python 3.11.*" in tool("build", "--dry-run", "-c", here / "channel").out
