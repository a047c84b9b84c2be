"""`build --on slurm` against a real Slurm, whose nodes have no network."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from feedstock_tool.files import digest_of
from feedstock_tool.upstream.cache import cache_root
from tests.publish.support import whole_packages
from tests.runner.support import (
    assert_whole,
    example_with_more_kernels,
    feedstock,
    kernel_outcomes,
    runs,
    started,
    statuses,
    wait_until,
)
from tests.support import commit, write, write_channel

pytestmark = pytest.mark.conda
ON_SLURM = ["build", "--on", "slurm", "--output-format", "json"]
# A script that waits until the test lets it go on.
WAITS = "touch {here}/began; while [ ! -e {here}/go ]; do sleep 0.2; done"


@pytest.fixture
def configure(here, slurm):
    """Writes the settings. The nodes use the cache of the other tests, which spares unpacking it all anew."""
    lasting = f'node-cache = "{cache_root()}"'

    def write_settings(slurm_lines="cores = 1", others=None):
        others = f'channels = ["{write_channel(here / "empty", [])}"]' if others is None else others
        write(here, {"feedstock-tool.toml": f"{others}\n[slurm]\n{lasting}\n{slurm_lines}\n"})

    write_settings()
    return write_settings


def results_of(process):
    return {job["id"]: job for job in json.loads(process.communicate(timeout=900)[0])}


def test_two_capabilities_in_two_shards_each_with_one_shard_cancelled(tool, here, slurm, configure):
    configure(others="shards = 2")
    whole, other = example_with_more_kernels(tool)
    process = started(ON_SLURM)
    wait_until(lambda: f"{other}.shard-2-of-2" in slurm.jobs("running") or process.poll() is not None, 600)
    slurm.run("scancel", slurm.jobs()[f"{other}.shard-2-of-2"])
    results = results_of(process)
    assert statuses(results) == ["built", "built"], [job["problem"] for job in results.values()]
    assert [job["device_code"][0] for job in results.values()] == ["sm_80", "sm_90"]
    assert kernel_outcomes(results[whole]["calls"]) == {"hit"}
    assert kernel_outcomes(results[other]["calls"]) == {"hit", "miss"}
    assert len([name for name in whole_packages(here / "output") if "tiny-saxpy" in name]) == 2
    assert {"one", "two"} <= set(slurm.run("squeue", "-h", "--states=completed", "--format=%N").split())
    assert (
        statuses({job["id"]: job for job in tool("build", "--output-format", "json").json}) == ["skipped"] * 2
    )


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_sources_and_packages_reach_a_node_without_a_network(
    tool, here, slurm, configure, site, format, monkeypatch
):
    monkeypatch.delenv("FEEDSTOCK_TOOL_CACHE")
    configure(others="")
    name = f"{uuid.uuid4().hex}.txt"
    site.files[f"/{name}"] = site.files[f"/other-{name}"] = name.encode()
    write(here, {"data": name})
    commit(upstream := slurm.unshared / name, {"tracked.in": ""})
    commit(upstream, {".gitignore": "*.in"})
    subprocess.run(["git", "tag", "v1"], cwd=upstream, check=True)
    commit(upstream, {"later": ""})
    git, folder = ("git_url", "git_rev"), "folder"
    if format == "v1":
        git, folder = ("git", "tag"), "target_directory"
    source = [
        dict(zip(git, [upstream.as_uri(), "v1"], strict=True)),
        {"url": f"{site.url}/{name}", "sha256": digest_of(here / "data"), folder: "a"},
        {"url": f"{site.url}/other-{name}", "md5": digest_of(here / "data", "md5"), folder: "b"},
    ]
    script = f"test -e tracked.in; grep {name} a/* b/*; [[ $(git describe --tags) == v1 ]]; test -e $PREFIX/include/zlib.h"
    feedstock("a", script, host=["zlib"], source=source, format=format)
    feedstock("b", "test -e $PREFIX/a", host=["a"], format=format)
    outcome = tool(*ON_SLURM)
    assert [job["status"] for job in outcome.json] == ["built", "built"], outcome.json[0]["problem"]
    assert_whole("ab")


def test_a_node_keeps_nothing_by_default(tool, here, slurm, monkeypatch):
    (here / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(here / "tmp"))
    feedstock("a", f"[[ $PWD == {here}/tmp/* && $MAX_JOBS == 2 ]]")
    (job,) = tool(*ON_SLURM, "--channel", write_channel(here / "empty", [])).json
    assert job["status"] == "built", job["problem"]
    assert not list((here / "tmp").iterdir())


def test_a_failure_comes_back_with_its_cause_and_stops_what_needs_it(tool, slurm, configure):
    feedstock("a", "echo 'k.cu(3): error: x is undefined'; exit 2")
    feedstock("b", host=["a"])
    feedstock("c")
    outcome = tool(*ON_SLURM, "--keep-going")
    results = {job["feedstock"]: job for job in outcome.json}
    assert outcome.status == 1
    assert [results[name]["status"] for name in "abc"] == ["failed", "not run", "built"]
    assert "k.cu(3): error" in results["a"]["problem"]
    assert "b build" not in runs()


def test_a_lost_terminal_leaves_the_jobs_and_ctrl_c_cancels_them(here, slurm, configure):
    def follow(announcement):
        process = started(ON_SLURM, stderr=subprocess.PIPE)
        assert any(announcement in line for line in process.stderr)
        return process

    def end(process, how):
        time.sleep(
            0.5
        )  # Python drops a Ctrl-C that meets a finalizer, as one does just after the announcement
        process.send_signal(how)
        process.communicate(timeout=60)

    def ours():
        return {title: id for title, id in slurm.jobs().items() if "trial" not in title}

    feedstock("a", WAITS.format(here=here))
    feedstock("b", host=["a"])
    process = follow(b"submitted 2 jobs")
    wait_until((here / "began").exists)
    end(process, signal.SIGHUP)
    first = ours()
    assert len(first) == 2
    end(follow(b"picking up 2 jobs"), signal.SIGINT)
    wait_until(lambda: not slurm.jobs())
    end(follow(b"submitted 2 jobs"), signal.SIGTERM)
    second = ours()
    feedstock("b", "echo edited", host=["a"])
    process = follow(b"submitted 1 job")
    assert ours()["a-linux-64"] == second["a-linux-64"] != first["a-linux-64"]
    assert ours()["b-linux-64"] != second["b-linux-64"]
    (here / "go").touch()
    assert statuses(results_of(process)) == ["built", "built"]
    assert_whole("ab")


def test_a_preempted_job_goes_on(here, slurm, configure):
    feedstock("a", WAITS.format(here=here))
    feedstock("b", host=["a"])
    process = started(ON_SLURM)
    wait_until((here / "began").exists)
    slurm.run(
        "sbatch", "-p", "urgent", "--nodes=2", "--exclusive", "-o", "/dev/null", "--wrap", f"touch {here}/go"
    )
    assert statuses(results_of(process)) == ["built", "built"]
    assert runs().count("a build") == 2


def test_a_job_that_nears_its_time_limit_goes_on_from_the_cache(tool, here, slurm, configure):
    configure('cores = 1\ntime = "1m"', others="")
    script = f"echo 'int f{uuid.uuid4().hex};' >k.cpp; $CXX -c k.cpp; [ -e {here}/began ] || {{ touch {here}/began; sleep 600; }}"
    recipe = {"package": {"name": "a", "version": "1"}, "requirements": {"build": ["gxx_linux-64 14.*"]}}
    write("feedstocks/a/recipe", {"recipe.yaml": json.dumps(recipe), "build.sh": script})
    (job,) = tool(*ON_SLURM).json
    assert job["status"] == "built", job["problem"]
    assert (job["compile_cache"]["hits"], job["compile_cache"]["misses"]) == (1, 0)


def test_a_gpu_test_goes_to_a_node_with_the_card(tool, here, slurm, configure, monkeypatch):
    """nvidia-smi is a stand-in, which prints what the real one does for the options that it is given."""
    configure('cores = 1\n[slurm.cards."9.0"]\npartition = "cards"')
    write(here, {"bin/nvidia-smi": '#!/bin/sh\n[ "$SLURMD_NODENAME" = two ] && echo "GPU-1, 9.0"\n'})
    (here / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here / 'bin'}:{os.environ['PATH']}")
    feedstock("a")
    write("feedstocks/a/recipe", {"gpu_test.sh": "[[ $SLURM_JOB_PARTITION == cards && -n $SLURM_JOB_GPUS ]]"})
    assert tool(*ON_SLURM).json[0]["gpu_test"] is None
    (job,) = tool(*ON_SLURM, "--gpu-test").json
    assert (job["status"], job["gpu_test"]) == ("skipped", "passed"), job["problem"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('partition = "gone"', "invalid partition"),
        ('time = "3h"', "partitiontimelimit"),
        ("cores = 64", "config"),
    ],
)
def test_a_request_that_could_never_run_is_refused_at_once(tool, slurm, configure, line, cause):
    configure(line)
    feedstock("a")
    outcome = tool(*ON_SLURM)
    assert outcome.status == 1
    assert "Slurm does not take a-linux-64" in outcome.err + outcome.out
    assert cause in (outcome.err + outcome.out).lower()
    wait_until(lambda: not slurm.jobs())


@pytest.mark.parametrize("place", ["the cache", "the channel"])
def test_what_the_nodes_do_not_share_is_named(tool, slurm, configure, monkeypatch, place):
    feedstock("a")
    arguments = ["-o", slurm.unshared / "output"] if place == "the channel" else []
    if place == "the cache":
        monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(slurm.unshared / "cache"))
    outcome = tool(*ON_SLURM, *arguments)
    assert outcome.status == 1
    assert re.search(f"the node (one|two) does not share {place},", outcome.err)
    assert not runs()
    wait_until(lambda: not slurm.jobs())


def test_a_job_for_another_platform_is_not_built_on_the_wrong_node(tool, slurm, configure):
    feedstock("a")
    tools = write_channel("tools", ["rattler-build 0.63"])  # which no node gets as far as to run
    write("tools", {"noarch/rattler-build-0.63-0.conda": "", "linux-aarch64/repodata.json": "{}"})
    arguments = [*ON_SLURM, "--platform", "linux-aarch64", "--channel", tools]
    assert "set `program` and `partition` under [slurm.linux-aarch64]" in tool(*arguments).err
    configure('program = "/nowhere/feedstock-tool"')
    assert "cannot run /nowhere/feedstock-tool" in tool(*arguments).err
    configure(f'program = "{Path(sys.executable).with_name("feedstock-tool")}"')
    assert "it is linux-64, and was given a job for linux-aarch64" in "".join(
        vars(tool(*arguments))[k] for k in ("out", "err")
    )
    assert not runs()


def test_two_commands_that_follow_one_job_both_get_its_result(here, configure):
    feedstock("a", WAITS.format(here=here))
    feedstock("b", host=["a"])
    first = started(ON_SLURM)
    wait_until((here / "began").exists)
    second = started([*ON_SLURM, "--job", "a-linux-64"], stderr=subprocess.PIPE)
    assert any(b"picking up 1 job" in line for line in second.stderr)
    (here / "go").touch()
    assert statuses(results_of(second)) == ["built"]
    assert statuses(results_of(first)) == ["built", "built"]


def test_a_source_at_another_commit_than_the_recipe_expects_fails_its_job_alone(tool, here, configure):
    commit(here / "upstream", {"a": ""})
    feedstock(
        "a", source={"git": (here / "upstream").as_uri(), "branch": "main", "expected_commit": "1" * 40}
    )
    feedstock("b")
    assert [job["failure"] or job["status"] for job in tool(*ON_SLURM, "--keep-going").json] == [
        "source",
        "built",
    ]


def test_the_job_of_an_edit_that_was_undone_is_cancelled(tool, here, slurm, configure):
    feedstock("a")
    assert tool(*ON_SLURM).status == 0
    feedstock("a", WAITS.format(here=here))
    with started(ON_SLURM) as process:
        wait_until((here / "began").exists)
        process.terminate()
    feedstock("a")
    assert tool(*ON_SLURM).json[0]["status"] == "skipped"
    wait_until(lambda: not slurm.jobs(), 30)


def test_a_node_gets_what_a_staging_output_and_a_planned_package_bring(tool, configure, monkeypatch):
    configure(others="")
    monkeypatch.delenv("TMPDIR", raising=False)
    recipes = {
        "a": """
            outputs:
              - staging: {name: stage}
                requirements: {build: [make], host: [bzip2]}
                build: {script: "$BUILD_PREFIX/bin/make --version >$PREFIX/a"}
              - package: {name: a, version: 1}
                inherit: stage
                requirements: {run_exports: {weak: [xz]}}
            """,
        "b": """
            package: {name: b, version: 1}
            build: {script: "echo ${{ env.get('TMPDIR', default='unset') }} >$PREFIX/b"}
            requirements: {host: [a]}
            tests: [{script: [test -e $PREFIX/bin/xz]}]
            """,
    }
    for name, text in recipes.items():
        write(f"feedstocks/{name}/recipe", {"recipe.yaml": text})
    results = tool(*ON_SLURM).json
    assert [job["status"] for job in results] == ["built", "built"], [job["problem"] for job in results]


def test_a_node_gets_what_the_top_level_of_a_recipe_with_outputs_needs(tool, configure):
    configure(others="")
    recipe = """
        package: {name: split, version: 1}
        build: {script: "$BUILD_PREFIX/bin/make --version >made"}
        requirements: {build: [make], host: [zlib]}
        outputs:
          - name: a
            script: install.sh
        """
    write("feedstocks/a/recipe", {"meta.yaml": recipe, "install.sh": "cp made $PREFIX/a"})
    (job,) = tool(*ON_SLURM).json
    assert job["status"] == "built", job["problem"]


def test_a_job_whose_recipe_changes_while_it_runs_leaves_the_channel_as_it_was(tool, here, configure):
    feedstock("a")
    (package,) = map(Path, tool(*ON_SLURM).json[0]["packages"])
    before = digest_of(package)
    feedstock("a", WAITS.format(here=here))
    process = started(ON_SLURM)
    wait_until((here / "began").exists)
    feedstock("a")
    (here / "go").touch()
    assert statuses(results_of(process)) == ["cluster"]
    assert digest_of(package) == before
