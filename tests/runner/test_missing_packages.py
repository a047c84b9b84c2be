"""What `build` says when the channels lack a package."""

import shlex
from pathlib import Path

import pytest

from tests.projects import BUILD_TOOLS, sdist
from tests.runner.support import feedstock
from tests.support import write_channel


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
