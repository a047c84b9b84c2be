"""`bump --rebuild`."""

from pathlib import Path

import pytest

from tests.bump.test_releases import git
from tests.bump.upstreams import feedstock
from tests.support import commit, jobs_of, write

PACKAGE = "package:\n  name: tern\n  version: 1\n"


def test_a_group_is_raised_together_without_a_request(bump, site):
    recipes = [feedstock("tern"), feedstock("wren", run="tern =={{ version }}"), feedstock("lark")]
    entries = bump("feedstocks/tern", "--rebuild")
    assert {name: entry["build_number"] for name, entry in entries.items()} == {"tern": 3, "wren": 3}
    assert [jobs_of(recipe)[0].outputs[0].build_number for recipe in recipes] == [3, 3, 2]
    assert site.requests == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "{% set n = 0 %}\nbuild:\n  number: {{ n + 200 }}\n",
            "{% set n = 1 %}\nbuild:\n  number: {{ n + 200 }}\n",
        ),
        (
            "build:\n  number: 200  # [linux]\n  number: 0  # [not linux]\n",
            "build:\n  number: 201  # [linux]\n  number: 1  # [not linux]\n",
        ),
        ("build:\n    noarch: generic\n", "build:\n    number: 1\n    noarch: generic\n"),
        ("", "\nbuild:\n  number: 1\n"),
    ],
)
def test_only_the_counter_changes(bump, before, after):
    write("tern", {"meta.yaml": PACKAGE + before})
    bump("tern", "--rebuild")
    assert Path("tern/meta.yaml").read_text() == PACKAGE + after


def test_the_reason_stands_in_the_commit(bump, here):
    feedstock()
    commit(here, {})
    branch = bump("--rebuild", "--reason", "pytorch 2.10", "--commit")["tern"]["branch"]
    assert branch.startswith("rebuild/tern/1.4.0-3-")
    assert git(here, "log", "-1", "--format=%B", branch).startswith("Rebuild tern\n\npytorch 2.10\n")


@pytest.mark.parametrize("arguments", [["--reason", "x"], ["--rebuild", "--to", "2"]])
def test_wrong_usage(tool, arguments):
    feedstock()
    assert tool("bump", *arguments).status == 2
