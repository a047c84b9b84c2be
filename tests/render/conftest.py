import pytest

from tests.projects import BUILD_TOOLS
from tests.render.support import RECIPE
from tests.support import spec_text, write, write_channel

WITH_HASH = 'src = fetchurl {{ url = "https://example.org/t-{0}.tgz"; sha256 = "{1}"; }}; version = "{0}";'


@pytest.fixture
def online(tool, here, site, monkeypatch):
    """Runs `render` against the test site's index, and a channel that has what is given as `channel`."""
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    settings = (
        'python = ["3.12"]\ncuda = ["12.9"]\ncapabilities = ["9.0"]\npypi-url = "https://index.example"\n'
    )
    write(here, {"feedstock-tool.toml": settings})

    def run(*arguments, channel=()):
        return tool("render", *arguments, "-c", write_channel(here / "channel", [*BUILD_TOOLS, *channel]))

    return run


@pytest.fixture
def render(tool, here):
    def run(version="1.4.0", digit="1", body="", arguments=(), python=("--python", "3.12")):
        write(here, {"tern.nix": spec_text(body, override=WITH_HASH.format(version, digit * 64))})
        return tool("render", "tern.nix", *python, *arguments)

    return run


@pytest.fixture(params=["meta.yaml", "recipe.yaml"])
def recipe(request, render):
    """The recipe of a first render, whose format later ones remember."""
    render(
        body="dependencies = [ numpy ];",
        arguments=["--recipe-format", "v0" if request.param == "meta.yaml" else "v1"],
    )
    return RECIPE.with_name(request.param)
