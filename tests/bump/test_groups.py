"""Feedstocks that move together."""

import json
import re
import shutil

import pytest

from feedstock_tool import files
from tests.bump.upstreams import feedstock, reasons, sdists, serve, snapshot
from tests.site import wheel
from tests.support import ROOT, write

RULE = {
    "lint_rules/own.yaml": "- package: wren\n  lockstep: tern\n  reason: They share a binary interface.\n"
}


def offer(*builds):
    """Packages for the channel, each as its name, version, build string and dependencies."""
    keys = ("name", "version", "build", "depends")
    records = {
        "-".join(b[:3]) + ".conda": {**dict(zip(keys, b, strict=True)), "build_number": 0} for b in builds
    }
    write("channel", {"noarch/repodata.json": json.dumps({"packages.conda": records})})


@pytest.fixture
def pair(site):
    feedstock("tern")
    sdists(site, "1.4.0", "1.5.0", "1.6.0")
    sdists(site, "1.4.0", "1.5.0", "1.7.0", name="wren")


@pytest.mark.parametrize("named", ["tern", "wren"])
@pytest.mark.parametrize(
    ("pin", "rule"),
    [
        *((pin, {}) for pin in ("tern =={{ version }}", "tern 1.4.0", "tern =1.4.0", "tern {{ version }}.*")),
        ("tern =={{ version }}  # [py<312]", {}),
        ("numpy\n  run_constrained:\n    - tern =={{ version }}", {}),
        ('numpy\n{% set theirs = "1.4.0" %}\n    - tern =={{ theirs }}', {}),
        ("numpy", RULE),
    ],
)
def test_naming_one_moves_both_to_the_newest_that_both_have(bump, pair, here, named, pin, rule):
    recipe = feedstock("wren", run=pin)
    write(here, rule)
    entries = bump(f"feedstocks/{named}")
    assert {name: entry["new_version"] for name, entry in entries.items()} == {
        "tern": "1.5.0",
        "wren": "1.5.0",
    }
    assert reasons(entries["tern"]) == {
        "1.7.0": "upstream has no such release",
        "1.6.0": "wren cannot follow: upstream has no such release",
    }
    assert pin.replace("1.4.0", "1.5.0") in recipe.read_text()


def test_a_pin_that_cannot_follow_holds_the_group(bump, pair):
    feedstock("wren", run="tern =={{ theirs }}", files={"conda_build_config.yaml": 'theirs:\n  - "1.4.0"\n'})
    assert bump(status=1)["tern"]["error"]["message"] == "this pin would stay at 1.4.0"


def test_a_loose_pin_ties_nothing(bump, tool, pair):
    feedstock("wren", run="tern >=1.4.0")
    assert tool("bump", "--to", "1.5.0").status == 2
    assert [entry["new_version"] for entry in bump().values()] == ["1.6.0", "1.7.0"]


@pytest.mark.parametrize("fault", ["download", "unreadable", "disk"])
def test_a_group_moves_whole_or_not_at_all(bump, pair, site, monkeypatch, fault):
    recipe = feedstock("wren", run="tern =={{ version }}")
    if fault == "download":
        del site.files["/files/wren-1.5.0.tar.gz"]
    elif fault == "unreadable":
        recipe.write_text(recipe.read_text() + "{% if")
    else:

        def write_files(folder, contents):
            if "wren" in folder.parts:
                raise OSError(28, "No space left on device")
            files.write_files(folder, contents)

        monkeypatch.setattr("feedstock_tool.recipe.editing.saving.write_files", write_files)
    before = snapshot()
    assert {entry["status"] for entry in bump("feedstocks/tern", status=1).values()} == {"failed"}
    assert snapshot() == before


def test_one_that_lags_catches_up(bump, site, here):
    shutil.copytree(ROOT / "tests/lint/cases/lockstep-pin", here / "feedstocks")
    write(
        here,
        {
            name: text.replace("wren", "emberloom-cache").replace("tern", "emberloom")
            for name, text in RULE.items()
        },
    )
    serve(site, "https://example.org/dist/emberloom-1.5.0.tar.gz")
    assert [entry["status"] for entry in bump("--to", "1.5.0").values()] == ["current", "bumped"]


def test_the_jax_pair_waits_for_jaxlib(bump, tool, site, here):
    hashes = {}
    for name in ("jax-cuda12-pjrt", "jax-cuda12-plugin"):
        shutil.copytree(ROOT / "feedstocks" / name, here / "feedstocks" / name)
        text = (here / "feedstocks" / name / "recipe/meta.yaml").read_text()
        for version in ("9.1", "9.2", "9.3"):
            names = [
                found.replace("{{ version }}", version) for found in re.findall(r"/(jax_[^/]*\.whl)", text)
            ]
            hashes[name, version] = [site.release(name, file, wheel({"name": file})) for file in names]
    offer(
        ("jaxlib", "9.3", "cuda129_0", []),
        ("jaxlib", "9.2", "cpu_py312_0", ["python_abi 3.12.* *_cp312"]),
        *(("jaxlib", "9.1", f"cpu_py3{n}_0", [f"python_abi 3.{n}.* *_cp3{n}"]) for n in (12, 13)),
    )
    entries = bump("feedstocks/jax-cuda12-plugin")
    assert reasons(entries["jax-cuda12-plugin"]) == {
        "9.3": "the channels lack the matching jaxlib (cpu*) for linux-64",
        "9.2": "the channels lack the matching jaxlib (cpu*) for Python 3.13 on linux-64",
    }
    for name in ("jax-cuda12-pjrt", "jax-cuda12-plugin"):
        assert (
            re.findall(r"sha256: (\w+)", (here / "feedstocks" / name / "recipe/meta.yaml").read_text())
            == hashes[name, "9.1"]
        )
    assert tool("render", "--check", "feedstocks").status == 0
    assert tool("lint").status == 0
