"""What the released version stored still opens, and what its manual shows still works.

The release's own code, taken from git, writes the files that these tests read.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from feedstock_tool import settings
from feedstock_tool.lint.rules import all_rules
from tests.releases import FIRST, SECOND, run_release, unpacked_release
from tests.runner.support import feedstock, runs
from tests.support import COMMANDS, commit, jobs_of, pure_spec, write, write_channel

SETTINGS = """
cuda = ["12.9"]
capabilities = ["8.0", "9.0"]
python = ["3.12"]
platform = ["linux-64"]
maintainers = ["birds/terns"]
ignore = ["missing-license-file"]
ignore-in = { "tiny-*" = ["missing-hash"] }
names = { opencv4 = "py-opencv" }
mirrors = { "https://example.org" = "https://mirror.example" }
bump-step = { "jax-*" = "patch" }
bump-ignore = { tern = [">=2"] }
pypi-url = "https://index.example"
"""


@pytest.fixture(scope="module", params=[FIRST, SECOND])
def release(request, tmp_path_factory):
    """A folder with the release's files."""
    return unpacked_release(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def released(release, here):
    """Runs the release's command line, and gives its output."""
    run = partial(run_release, release)
    assert "withdraw" not in run("--help")
    return run


def shape(value):
    """The paths of the keys in some JSON."""
    if isinstance(value, list):
        return {path for item in value for path in shape(item)}
    items = value.items() if isinstance(value, dict) else ()
    return {(key, *rest) for key, item in items for rest in {(), *(shape(item) if key != "variant" else ())}}


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_repository_of_the_release_opens_whole(released, release, tool, here, format):
    shutil.copytree(release / "examples", "specs")
    rule = "- package: tiny-saxpy\n  requires: scipy\n  severity: warning\n  reason: Its users need it.\n"
    write(here, {"feedstock-tool.toml": SETTINGS, "lint_rules/own.yaml": rule})
    released("render", "specs", "--recipe-format", format)
    (recipe,) = Path("feedstocks/tiny-saxpy/recipe").glob("[mr]e*.yaml")
    recipe.write_text(
        recipe.read_text().replace("  run:\n", "  run:\n    - own >=1  # mine\n").replace("    - scipy\n", "")
    )
    jobs = released("matrix", "--output-format", "json")
    assert tool("matrix", "--output-format", "json").json == json.loads(jobs)
    assert "Its users need it" in tool("lint").out
    assert tool("render", "specs").status == 0
    assert "own >=1  # mine" in recipe.read_text()
    assert [job.id for job in jobs_of(recipe)] == [job["id"] for job in json.loads(jobs)]


def test_the_feedstocks_of_the_release_have_the_same_jobs_and_no_error(released, release, tool, here):
    shutil.copytree(release / "feedstocks", "feedstocks")
    assert tool("matrix").out == released("matrix")
    assert tool("lint").status == 0
    assert tool("render").status == 0


@pytest.mark.conda
def test_a_channel_of_the_release_is_not_built_again_and_can_be_published(released, tool, here):
    feedstock("tern")
    channel = ["--channel", write_channel(here / "empty", [])]
    released("build", *channel)
    assert runs() == ["tern build", "tern test"]
    assert [job["status"] for job in tool("build", *channel, "--output-format", "json").json] == ["skipped"]
    assert runs() == []
    assert [entry["status"] for entry in tool("publish", "--to", "team", "--output-format", "json").json] == [
        "published"
    ]


def test_each_command_flag_setting_and_rule_of_its_manual_is_there(release):
    manual = "\n".join(path.read_text() for path in (release / "README.md", *release.glob("docs/*.md")))
    usages = re.findall(r"(?m)^ +(?:\$ )?feedstock-tool (\w+)(.*(?:\n {20,}\[.*)*)", manual)
    assert len(usages) > 15
    for name, rest in usages:
        flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest.partition(" -- ")[0])) <= flags
    rows = re.findall(r"(?m)^\| (`[a-z].*?) \|", (release / "docs/settings.md").read_text())
    assert set(re.findall(r"[a-z-]+", " ".join(rows))) <= set(settings.NAMES)
    assert set(re.findall(r"(?m)^## (\S+)", (release / "docs/rules.md").read_text())) <= {
        rule.id for rule in all_rules()
    }


def test_its_commands_run_and_their_json_has_lost_no_key(released, tool, here, site, monkeypatch):
    site.release("tern", "tern-1.4.0.tar.gz", b"")
    channel = write_channel(here / "channel", ["python 3.12.1", "pip", "setuptools", "flit-core"])
    commands = [
        ["init", "--python", "3.12"],
        ["render", "tern.nix"],
        ["lint", "--changed-since", "HEAD"],
        ["matrix"],
        ["build", "--dry-run", "--channel", channel],
        ["bump", "--dry-run"],
        ["rule", "exact-pin"],
    ]
    outputs = []
    for name, run in (("then", released), ("now", lambda *arguments: tool(*arguments).out)):
        commit(here / name, {"tern.nix": pure_spec(backend="flit-core")})
        monkeypatch.chdir(here / name)
        outputs.append([shape(json.loads(run(*command, "--output-format", "json"))) for command in commands])
    for command, then, now in zip(commands, *outputs, strict=True):
        assert then
        assert then <= now, command
