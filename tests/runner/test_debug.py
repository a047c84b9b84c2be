"""`debug` and `clean`, on jobs that really failed."""

import os
import signal
import subprocess
import sys

import pytest

from feedstock_tool.runner.cleaning import cache_in_use
from feedstock_tool.runner.workspace import kept_jobs, workspace
from feedstock_tool.upstream.cache import cache_folder, own_folder
from tests.runner.support import feedstock, sleepers, started, statuses, wait_until
from tests.support import write

JOB = "a-linux-64"


def in_debug(tool, script, *options):
    return tool("debug", JOB, *options, "--output-format", "json", "--", "bash", "-c", script)


def is_kept(here):
    return any(kept.channel == here / "output" for kept in kept_jobs())


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_failed_build_keeps_its_folder_environments_and_variables(tool, arguments, build, here, format):
    feedstock("base", "echo installed >$PREFIX/base")
    script = f"export FLAVOUR=mint; echo half >made; test -e {here}/go"
    feedstock("a", script, host=["base"], format=format)
    assert f"to look into it: feedstock-tool debug {JOB}" in tool(*arguments[:3]).out

    seen = in_debug(tool, "echo $FLAVOUR $PKG_NAME; cat made $PREFIX/base; exit 7")
    assert seen.json["stdout"].split() == ["mint", "a", "half", "installed"]
    assert seen.status == 7
    command = [sys.executable, "-m", "feedstock_tool", "debug", JOB]
    assert subprocess.run(command, input="cat made", capture_output=True, text=True).stdout == "half\n"

    (here / "go").touch()
    assert statuses(build()) == ["skipped", "built"]
    assert not is_kept(here)


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_failed_test_keeps_the_installed_package(tool, build, format):
    feedstock("a", "echo packaged >$PREFIX/a", test="false", format=format)
    assert statuses(build()) == ["test"]
    assert in_debug(tool, "cat $PREFIX/a").json["stdout"] == "packaged\n"


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_package_that_fails_verification_keeps_its_build(tool, build, format):
    metadata = "$PREFIX/lib/python3.12/site-packages/a-0.0.0.dist-info"
    feedstock("a", f"echo whole >made; mkdir -p {metadata}; touch {metadata}/METADATA", format=format)
    assert statuses(build()) == ["verify"]
    assert in_debug(tool, f"cat made; ls {metadata}").json["stdout"].split() == ["whole", "METADATA"]


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_script_that_was_killed_can_be_looked_into(tool, build, format):
    feedstock("a", "echo half >made; kill -9 $$", format=format)
    assert build()["a"]["status"] == "failed"
    assert in_debug(tool, "cat made; ls $PREFIX/a >/dev/null && echo $PKG_NAME").json["stdout"] == "half\na\n"


@pytest.mark.conda
def test_debug_says_which_jobs_there_are(tool, build):
    feedstock("sought", "exit 1")
    build("-o", "other")
    assert "add -o other" in tool("debug", "sought-linux-64").err
    misspelt = tool("debug", "sought-linux64", "-o", "other")
    assert misspelt.status == 2
    assert "sought-linux-64" in misspelt.err


@pytest.mark.conda
def test_a_run_that_is_told_to_end_says_how_to_go_on(arguments):
    mark = f"600.{os.getpid()}4"
    feedstock("a")
    feedstock("b", f"sleep {mark}", host=["a"])
    with started(arguments, stderr=subprocess.PIPE) as process:
        wait_until(lambda: sleepers(mark))
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[1].decode()
    assert "the packages of 1 finished job" in said
    assert "run the same command again" in said


@pytest.fixture
def cache(here, monkeypatch):
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "cache"))
    write(cache_folder("compiled"), {"a/entry": bytes(40_960)})
    write(cache_folder("sources"), {"a.tar.gz": bytes(8192)})
    write(here / "cache", {"tools/notes": "mine", "notes": "mine"})
    return here / "cache"


def test_clean_shows_sizes_and_frees_the_kinds_that_are_named(tool, cache):
    sizes = {row["kind"]: row["bytes"] for row in tool("clean", "--dry-run", "--output-format", "json").json}
    assert {kind: size for kind, size in sizes.items() if size} == {"compiled": 40_960, "sources": 8192}
    assert tool("clean", "sources").status == 0
    assert not own_folder("sources").exists()
    assert (own_folder("compiled") / "a/entry").exists()
    tool("clean")
    assert sorted(path.name for path in cache.rglob("*") if path.is_file()) == ["cache", "notes", "notes"]


@pytest.mark.parametrize("place", ["variable", "linked part", "linked cache"])
@pytest.mark.parametrize("kinds", [[], ["failed"]])
def test_the_user_s_files_in_a_place_of_their_choice_stay(tool, here, monkeypatch, place, kinds):
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "caches"))
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "scratch") if place == "variable" else "")
    (here / "scratch/work").mkdir(parents=True)
    if place != "variable":
        part = "work" if place == "linked part" else ""
        (link := here / "caches/feedstock-tool" / part).parent.mkdir(parents=True)
        link.symlink_to(here / "scratch" / part)
    mine = dict.fromkeys(["0/job/results.csv", "2024-exp/job/results.csv", "thesis/one.txt"], "mine")
    write(here / "scratch/work", mine)
    with workspace() as failed:
        write(failed.scratch, {"object": bytes(40_960)})
        failed.keep(JOB, here, "compile")
    assert failed.scratch.is_relative_to(here / "scratch/work")
    foreseen = tool("clean", *kinds, "--dry-run", "--output-format", "json").json
    freed = tool("clean", *kinds, "--output-format", "json").json
    assert sum(row["bytes"] for row in foreseen) == sum(row["bytes"] for row in freed) >= 40_960
    assert not failed.scratch.exists()
    assert {name: (here / "scratch/work" / name).read_text() for name in mine} == mine


def test_clean_frees_nothing_under_a_running_build(tool, cache):
    with cache_in_use():
        refused = tool("clean")
    assert refused.status == 1
    assert "a `build` or `debug` is using the cache" in refused.err
    assert (own_folder("compiled") / "a/entry").exists()


def test_failed_jobs_are_freed_beside_a_running_one(tool, cache):
    with workspace() as failed:
        failed.keep(JOB, cache, "compile")
    with cache_in_use(), workspace() as running:
        assert tool("clean", "failed", "--output-format", "json").json[0]["jobs"] == [JOB]
        assert running.scratch.exists()
    assert not failed.scratch.exists()
