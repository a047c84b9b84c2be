import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from feedstock_tool.cli import cli
from feedstock_tool.runner.engines.rattler_build import RATTLER_BUILD
from feedstock_tool.upstream.channels import channel_addresses, tool_environment
from feedstock_tool.upstream.downloads import RETRY
from tests.cards import conda_forge_definition
from tests.site import serving
from tests.support import SHARED


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """A test that lets `render` download serves the files itself."""
    monkeypatch.setenv("FEEDSTOCK_TOOL_OFFLINE", "1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty repository as the current folder."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tool(here):
    """Runs the command line. An exception that escapes it fails the test."""

    def run(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def site(monkeypatch, tmp_path_factory):
    """A server on loopback that is the package index too, with an empty cache and no pause between attempts."""
    with serving() as served:
        monkeypatch.setenv("PIP_INDEX_URL", f"{served.url}/simple/")
        monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setattr("feedstock_tool.upstream.downloads.RETRY", RETRY.new(backoff_factor=0))
        yield served


@pytest.fixture
def with_cuda_arch(tmp_path_factory, monkeypatch):
    """Makes `conda-forge` hold its `cuda-arch`, for this tool and for conda, even where a mirror lacks it."""
    folder = tmp_path_factory.mktemp("conda-forge")
    members = [conda_forge_definition(folder / "definition"), *channel_addresses(["conda-forge"])]
    (folder / "condarc").write_text(json.dumps({"custom_multichannels": {"conda-forge": members}}))
    monkeypatch.setenv("CONDARC", str(folder / "condarc"))
    return members[0]


@pytest.fixture(scope="session")
def rattler_build() -> Path:
    return tool_environment(RATTLER_BUILD) / "bin" / "rattler-build"


@pytest.fixture(scope="session")
def specs() -> Path:
    if not (SHARED / "specs").is_dir():
        pytest.skip("the five nixpkgs specs are not beside the checkout")
    return SHARED / "specs"


@pytest.fixture(scope="session")
def programs() -> Path:
    return tool_environment("nix", "shellcheck", "cuda-cuobjdump 12.9.*") / "bin"


@pytest.fixture(scope="session")
def conda_build() -> Path:
    return tool_environment("conda-build >=25") / "bin"


@pytest.fixture(scope="session")
def conda_smithy() -> Path:
    return tool_environment("conda-smithy") / "bin"
