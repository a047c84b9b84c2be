"""The whole way of a package, from an empty repository to its second release."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.site import tarball
from tests.support import commit, pure_spec, write

RECIPE = Path("feedstocks/tern/recipe/recipe.yaml")


def release(site, version, body=""):
    """Publishes a version, and writes its spec. Gives its sha256."""
    files = {
        "pyproject.toml": f'[project]\nname = "tern"\nversion = "{version}"\n[tool.setuptools]\npy-modules = ["tern"]',
        "tern.py": "",
        "LICENSE": "Anyone may use this.",
    }
    sha256 = site.release("tern", f"tern-{version}.tar.gz", tarball(files, f"tern-{version}/"))
    source = f'fetchPypi {{ inherit pname version; sha256 = "{sha256}"; }}'
    write(
        "specs",
        {
            "tern.nix": pure_spec(f'pythonImportsCheck = [ "tern" ]; {body}', src=source).replace(
                "1.4.0", version
            )
        },
    )
    return sha256


@pytest.mark.conda
def test_init_render_edit_lint_build_bump_and_render_again(rattler_build, site, here, monkeypatch):
    def succeeds(*arguments):
        process = subprocess.run(
            [sys.executable, "-m", "feedstock_tool", *arguments], capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def built():
        succeeds("build")
        records = json.loads(Path("output/noarch/repodata.json").read_text())["packages.conda"].values()
        return sorted(
            (r["version"], r["build_number"], [d for d in r["depends"] if "python" not in d]) for r in records
        )

    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    monkeypatch.setenv("PATH", str(rattler_build.parent), prepend=":")  # the site comes with an empty cache
    succeeds("init", "--python", "3.12", "--maintainer", "birds")
    release(site, "1.4.0")
    succeeds("render", "specs", "--recipe-format", "v1")

    edited = RECIPE.read_text().replace("\n\ntests:", "\n    - six  # for old callers\n\ntests:")
    RECIPE.write_text(edited.replace("number: 0", "number: 2").replace("build: 0", "build: 2"))
    assert "0 errors" in succeeds("lint")
    assert built() == [("1.4.0", 2, ["six"])]
    commit(here, {})

    sha256 = release(site, "1.5.0")
    assert "tern       1.4.0    1.5.0  bumped" in succeeds("bump")
    assert sha256 in RECIPE.read_text()
    succeeds("lint", "--changed-since", "HEAD")
    succeeds("render", "--check")

    release(site, "1.6.0", "dependencies = [ numpy ];")
    succeeds("render", "specs")
    succeeds("lint", "--changed-since", "HEAD")
    assert built() == [("1.4.0", 2, ["six"]), ("1.6.0", 0, ["numpy", "six"])]
