"""A bump that takes the edits of `build --fix` from another machine."""

import json
import shutil
from pathlib import Path

import pytest

from feedstock_tool.bump.mends import add_mends, read_mends
from feedstock_tool.bump.outcome import Change, Member, Outcome
from feedstock_tool.recipe.discovery import feedstock_at
from tests.support import write

RECIPE = Path("feedstocks/tern/recipe/recipe.yaml")


@pytest.fixture
def mends(tool, here):
    """The JSON of a real `build --fix` on the new version. The files are then put back to the old one."""
    recipe = 'package:\n  name: tern\n  version: "{}"\nbuild:\n  script: rhash --version >$PREFIX/tern\n'
    if shutil.which("rhash"):
        pytest.skip("the machine has rhash, so the build would not lack it")
    write(here, {RECIPE: recipe.format(2)})
    jobs = tool("build", "--fix", "--rehearse", "--output-format", "json").json
    mended = RECIPE.read_bytes()
    write(here, {RECIPE: recipe.format(1)})

    def added(version=2, change=lambda change: None):
        copy = json.loads(json.dumps(jobs))
        change(copy[0]["edits"][0]["changes"][0])
        Path("mends.json").write_text(json.dumps(copy))
        bumped = Change(RECIPE, RECIPE.read_bytes(), recipe.format(version).encode())
        member = Member(feedstock_at(RECIPE.parent.parent), changes=[bumped])
        add_mends([Outcome([member])], read_mends(Path("mends.json")))
        return member, member.changes == [bumped._replace(new=mended)]

    return added


@pytest.mark.conda
def test_an_edit_is_taken_only_for_the_recipe_that_was_rehearsed(mends):
    member, is_mended = mends()
    assert is_mended
    assert member.followed[0].edit == "add rhash to `build`"
    for member, is_mended in (
        mends(version=3),
        mends(change=lambda change: change.update(file=".github/workflows/a.sh", old_sha256=None)),
        mends(change=lambda change: change.update(file=str(RECIPE.with_name("a.py")), old_sha256=None)),
    ):
        assert (is_mended, len(member.changes), member.followed) == (False, 1, [])
        assert "that is not done here" in member.notes[0]


def test_a_file_of_another_kind_is_refused(tool, here):
    write(here, {RECIPE: "package:\n  name: tern\n  version: 1\n", "mends.json": "[1]"})
    assert tool("bump", "--mends", "mends.json").status == 2


def test_nothing_is_bumped_for_mending_without_the_setting(tool, here):
    write(here, {RECIPE: "package:\n  name: tern\n  version: 1\n"})
    outcome = tool("bump", "--for-mending")
    assert (outcome.status, outcome.out) == (0, "")
