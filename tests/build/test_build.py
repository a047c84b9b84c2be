import hashlib
import json
import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rattler.package_streaming import extract

from feedstock_tool.build.sources import prefetch
from feedstock_tool.diagnostics import ToolError
from tests.support import ROOT, jobs_of, write

EXAMPLE = ["render", ROOT / "examples", "--cuda", "12.9", "--capabilities", "8.0,9.0", "--python", "3.12"]


@pytest.mark.conda
def test_each_package_of_the_example_holds_its_own_code(tool, here, programs):
    assert tool(*EXAMPLE).status == 0
    result = tool("build", "--output-format", "json")
    assert result.status == 0, result.out
    indexed = json.loads((here / "output/linux-64/repodata.json").read_text())["packages.conda"]
    for job, (architecture, bounds) in zip(
        result.json, [("80", ">=8.0,<9"), ("90", ">=9.0,<10")], strict=True
    ):
        (package,) = (here / name for name in job["packages"])
        extract(package, here / architecture)
        (library,) = (here / architecture).rglob("_native*.so")
        listing = subprocess.check_output([programs / "cuobjdump", "--list-elf", library], text=True)
        assert set(re.findall(r"sm_(\w+)", listing)) == {architecture}
        assert f"cuda-arch {bounds}" in indexed[package.name]["depends"]
        assert "import: 'tiny_saxpy'" in (here / job["log"]).read_text()


@pytest.mark.conda
def test_a_failure_shows_its_log_and_adds_nothing(tool, here):
    recipe = "package:\n  name: {}\n  version: 1\nbuild:\n  script: echo it broke && exit 3\n"
    write(here, {"a/meta.yaml": recipe.format("a"), "b/meta.yaml": recipe.format("b")})
    result = tool("build", "--channel", here / "output", "--output-format", "json")
    assert (result.status, [job["status"] for job in result.json]) == (1, ["failed", "not run"])
    assert "it broke" in (here / result.json[0]["log"]).read_text()
    assert not list(here.glob("output/*/*.conda"))


def test_an_open_item_stops_the_build(tool, here):
    write(
        here, {"recipe/meta.yaml": "package:\n  name: a", "recipe/build.sh": "# TODO(feedstock-tool): finish"}
    )
    result = tool("build")
    assert (result.status, "error[open-item]" in result.err, (here / "output").exists()) == (1, True, False)


def test_planning(tool):
    tool(*EXAMPLE)
    planned = tool("build", "--dry-run", "--capabilities", "9.0", "--output-format", "json").json
    assert [job["id"] for job in planned] == ["tiny-saxpy-linux-64-cuda12.9-sm90-py3.12"]
    outside = tool("build", "--capabilities", "8.6")
    assert (outside.status, "the matrix has 8.0, 9.0" in outside.err) == (2, True)
    assert tool("build", "--job", "none").status == 2


@pytest.fixture
def index(here, monkeypatch):
    """A package index on loopback that has one file, and not at the address that recipes use."""
    write(
        here / "index",
        {"simple/tern/index.html": '<a href="/f/tern-1.tar.gz">tern-1.tar.gz</a>', "f/tern-1.tar.gz": "data"},
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=here / "index")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple/")
        yield
        server.shutdown()


def fetch(here, sha256):
    url = "http://127.0.0.1:9/packages/source/t/tern/tern-1.tar.gz"
    write(here, {"recipe/meta.yaml": f"source:\n  url: {url}\n  sha256: {sha256}"})
    prefetch(jobs_of(here)[0], here / "cache")


@pytest.mark.usefixtures("index")
def test_pypi_files_come_through_the_index(here):
    sha256 = hashlib.sha256(b"data").hexdigest()
    fetch(here, sha256)
    assert (here / f"cache/tern-1_{sha256[:10]}.tar.gz").read_text() == "data"


@pytest.mark.usefixtures("index")
def test_a_file_with_another_hash_is_not_kept(here):
    with pytest.raises(ToolError, match="sha256") as raised:
        fetch(here, "a" * 64)
    assert (raised.value.location.line, list((here / "cache").iterdir())) == (3, [])
