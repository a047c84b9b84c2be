"""`matrix --output-format github`, and the workflow that fans its jobs out."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from feedstock_tool.runner.channel.index.indexer import Indexer
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.shards import division
from feedstock_tool.runner.watch.record import CompilerCall
from tests.publish.support import add_package, whole_packages
from tests.runner.actions import Actions, workflow
from tests.runner.support import SPLIT, example_with_more_kernels, feedstock, kernel_outcomes, runs
from tests.support import ROOT, commit, write, write_channel

JOBS = workflow("build.yml")["jobs"]


def stages(tool):
    return [
        [entry["jobs"].split(",") for entry in stage["include"]]
        for stage in tool("matrix", "--output-format", "github").json["stages"]
    ]


def test_a_wide_stage_stays_within_the_limit(tool, here):
    variants = "n:\n" + "".join(f"  - v{number}\n" for number in range(600))
    write(
        here,
        {
            "a/meta.yaml": "package:\n  name: a\n  version: 1\nbuild:\n  string: {{ n }}\n",
            "a/conda_build_config.yaml": variants,
        },
    )
    (stage,) = stages(tool)
    assert 200 < len(stage) <= 256
    assert len({id for jobs in stage for id in jobs}) == 600
    assert max(map(len, stage)) == 3


def test_a_long_chain_ends_on_one_runner(tool):
    for name, need in zip("abcdefg", ["", "a", "b", "c", "d", "e", "c"], strict=True):
        feedstock(name, host=[need] if need else [])
    names = [sorted("".join(id[0] for id in jobs) for jobs in stage) for stage in stages(tool)]
    assert names == [["a"], ["b"], ["c"], ["def", "g"]]
    assert [name for name in JOBS if name.startswith("stage")] == [f"stage-{n}" for n in (1, 2, 3, 4)]


def test_jobs_that_share_kernels_share_a_runner(tool):
    tool("render", ROOT / "examples", "--cuda", "12.9", "--capabilities", "8.0,9.0", "--python", "3.12,3.13")
    (stage,) = stages(tool)
    assert [[id.partition("-sm")[2] for id in jobs] for jobs in stage] == [
        ["80-py3.12", "80-py3.13"],
        ["90-py3.12", "90-py3.13"],
    ]


def test_runners_are_chosen_by_platform_with_exceptions(tool, here):
    feedstock("a")
    feedstock("huge")
    setting = 'runners = { linux-64 = "big", "hu*" = { linux-64 = ["self-hosted", "gpu"] } }'
    write(here, {"feedstock-tool.toml": setting})
    outcome = tool("matrix", "--output-format", "github", "--platform", "linux-64,linux-aarch64,win-64")
    assert outcome.status == 0
    assert "win-64 has no runner, which leaves out 2 jobs" in outcome.err
    assert {entry["name"]: entry["labels"] for entry in outcome.json["stages"][0]["include"]} == {
        "a-linux-64": ["big"],
        "a-linux-aarch64": ["ubuntu-24.04-arm"],
        "huge-linux-64": ["self-hosted", "gpu"],
        "huge-linux-aarch64": ["ubuntu-24.04-arm"],
    }


@pytest.mark.parametrize("setting", ['{ linux64 = "big" }', "{ linux-64 = [] }", '"big"'])
def test_runners_that_are_refused(tool, here, setting):
    write(here, {"feedstock-tool.toml": f"runners = {setting}"})
    assert tool("matrix").status == 2


def gathered(actions):
    return sorted(Path(name).name.partition("-")[0] for name in whole_packages(actions.artifacts["channel"]))


@pytest.fixture
def repository(here, rattler_build, monkeypatch):
    (here / "repository").mkdir()
    monkeypatch.chdir(here / "repository")
    settings = f'channels = ["{write_channel(here / "empty", [])}"]\npublish-to = "{here / "team"}"'
    write(".", {"feedstock-tool.toml": settings})
    return here / "repository"


@pytest.mark.conda
def test_the_workflow_builds_what_changed_and_gathers_one_channel(here, repository):
    for name, host in {"a": [], "b": ["a"], "c": [], "d": []}.items():
        feedstock(name, host=host)
    commit(repository, {})
    feedstock("b", "cat $PREFIX/a", host=["a"])
    feedstock("d", "true")
    commit(repository, {"feedstocks/c/README.md": ""})
    actions = Actions(here, repository)
    assert actions.run("pull_request", "HEAD~1")["publish"]["result"] == "skipped"
    assert gathered(actions) == ["a", "b", "d"]
    counts = [
        len(list(folder.rglob("*.conda"))) for name, folder in actions.artifacts.items() if "logs" not in name
    ]
    assert counts == [1, 1, 1, 3]
    rehearsed_and_built = [f"{name} build" for name in "adb" for _ in range(2)]
    assert [line for line in runs() if "build" in line] == rehearsed_and_built


@pytest.mark.conda
def test_two_runners_that_make_one_output_give_a_sound_channel_to_publish(here, repository):
    write("feedstocks/foo/recipe", {"recipe.yaml": SPLIT, "variants.yaml": "flavour: [x, y]"})
    commit(repository, {})
    actions = Actions(here, repository)
    assert actions.run("push")["publish"]["result"] == "success"
    assert gathered(actions) == ["foo", "foo", "libfoo"]
    made = [next(actions.artifacts[f"packages-1-{index}"].glob("*/libfoo*")) for index in (0, 1)]
    assert made[0].name == made[1].name
    assert made[0].read_bytes() != made[1].read_bytes()
    assert whole_packages(here / "team") == whole_packages(actions.artifacts["channel"])
    assert json.loads(actions.run("push")["plan"]["outputs"]["plan"]) == {"stages": [], "publishes": True}


@pytest.mark.conda
def test_the_workflow_builds_two_capabilities_in_two_shards_each_with_one_shard_lost(tool, here, repository):
    write(".", {"feedstock-tool.toml": f'shards = 2\npublish-to = "{here / "team"}"'})
    whole, other = example_with_more_kernels(tool)
    commit(repository, {})
    actions = Actions(here, repository)
    actions.loses = lambda inputs: (inputs.get("jobs"), inputs.get("task")) == (other, "shard-2")
    ended = actions.run("push")
    assert [ended[name]["result"] for name in ("stage-1", "gather", "publish")] == ["success"] * 3
    assert gathered(actions).count("tiny") == 2
    logs = actions.artifacts["channel"] / "logs"
    assert kernel_outcomes(logs / f"{whole}.calls.jsonl") == {"hit"}
    assert kernel_outcomes(logs / f"{other}.calls.jsonl") == {"hit", "miss"}
    assert kernel_outcomes(logs / f"{whole}.costs.calls.jsonl") == {"miss"}


@pytest.mark.conda
def test_a_run_that_leaves_no_artifact_has_nothing_to_gather(here, repository):
    feedstock("a")
    commit(repository, {})
    actions = Actions(here, repository)
    actions.loses = lambda inputs: "task" in inputs
    ended = actions.run("push")
    assert [ended[name]["result"] for name in ("stage-1", "gather", "publish")] == [
        "failure",
        "success",
        "skipped",
    ]


@pytest.mark.conda
def test_a_failed_rehearsal_spares_the_shards_and_the_build(here, repository):
    feedstock("a", "exit 1")
    commit(repository, {})
    assert Actions(here, repository).run("pull_request")["stage-1"]["result"] == "failure"
    assert runs() == ["a build"]


@pytest.mark.parametrize("name", ["build.yml", "build-runner.yml", "bump.yml", "lint.yml"])
def test_no_step_has_a_longer_limit_than_github_allows(name):
    steps = [step for job in workflow(name)["jobs"].values() for step in job.get("steps", ())]
    assert steps
    assert max(step.get("timeout-minutes", 0) for step in steps) <= 360


@pytest.mark.parametrize(
    ("results", "passes"),
    [("success skipped", True), ("success failure success", False), ("cancelled skipped", False)],
)
def test_the_required_check_fails_with_any_job(results, passes):
    jobs = JOBS
    assert set(jobs["result"]["needs"]) == jobs.keys() - {"result", "publish"}
    (step,) = jobs["result"]["steps"]
    assert (
        subprocess.run(["/bin/bash", "-ec", step["run"]], env={"RESULTS": results}).returncode == 0
    ) == passes


@pytest.mark.conda
@pytest.mark.parametrize("has_record", [True, False])
def test_a_package_that_two_downloads_overwrote_is_refused(build, tool, here, has_record):
    feedstock("a", "head -c 9000 /dev/urandom >$PREFIX/a")
    (package,) = map(Path, build()["a"]["packages"])
    content = bytearray(package.read_bytes())
    content[2000:2010] = bytes(10)
    package.write_bytes(content)
    if not has_record:
        shutil.rmtree("output/.state")
    for arguments in (["output"], ["channel", "output"]):
        outcome = tool("index", *arguments)
        assert outcome.status == 1
        assert package.name in outcome.err
    assert not list(here.glob("channel/*/*.conda"))


def test_a_changed_pin_builds_the_feedstocks_that_use_it(tool, here):
    feedstock("a", host=["zlib"])
    feedstock("b", host=["xz"])
    pins = 'zlib:\n  - "1.2"\nxz:\n  - "5"\n'
    commit(here, {"feedstock-tool.toml": 'pinning = "pins.yaml"', "pins.yaml": pins})
    assert tool("matrix", "--changed-since", "HEAD").out == ""
    write(here, {"pins.yaml": pins.replace("1.2", "1.3")})
    assert tool("matrix", "--changed-since", "HEAD").out == "a-linux-64\n"


def test_a_folder_without_packages_is_not_made_a_channel(tool, here):
    write(here, {"specs/a.nix": ""})
    assert tool("index", "specs").status == 2
    assert list(Path("specs").iterdir()) == [Path("specs/a.nix")]


def test_a_part_that_is_wrong_or_incomplete_is_refused(tool, here):
    add_package("part", "a")
    lost = add_package("part", "b")
    assert tool("index", "channel", "part/linux-64").status == 2
    (here / "part" / lost).unlink()
    assert f"part lacks {lost}" in tool("index", "channel", "part").err


def test_many_jobs_are_gathered_with_as_much_indexing_as_one(tool, here, monkeypatch):
    updates, update = [], Indexer.update
    for name in "abcde":
        add_package("many", name)
    add_package("one", "a")
    monkeypatch.setattr(Indexer, "update", lambda *arguments: updates.append(1) or update(*arguments))
    tool("index", "from-one", "one")
    for_one = len(updates)
    assert len(tool("index", "from-many", "many", "--output-format", "json").json) == 5
    assert len(updates) == 2 * for_one


def test_a_channel_that_another_run_is_changing_does_not_seem_empty(here):
    add_package("channel", "a")
    writer, reader = (LocalChannel(here / "channel", "linux-64") for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        with writer.indexing_once():
            reading = pool.submit(reader.records)
            time.sleep(0.3)
        assert [record["name"] for record in reading.result()] == ["a"]


def test_shards_get_equal_loads_where_the_costs_are_known():
    def call(file, seconds, outcome="miss"):
        return CompilerCall("nvcc", [], "", "", [], [], [], None, False, file, outcome, seconds=seconds)

    calls = [call("a", 10), call("b", 90), call("c", 40), call("d", 40), call("e", 0, "hit")]
    assert division(calls, 2) == {"b": 1, "c": 2, "d": 2, "a": 2}


@pytest.mark.conda
def test_the_matrix_shows_how_far_each_job_has_got(tool, repository):
    def states():
        return {
            j["feedstock"]: j["status"] for j in tool("matrix", "--status", "--output-format", "json").json
        }

    feedstock("a")
    feedstock("b", "false")
    assert states() == {"a": "not built", "b": "not built"}
    assert not Path("output").exists()
    tool("build", "--keep-going")
    assert states() == {"a": "built", "b": "failed"}
    feedstock("a", "echo changed")
    assert states()["a"] == "not built"
    assert tool("build", "feedstocks/a").status == tool("publish").status == 0
    assert states()["a"] == "published"


@pytest.mark.conda
def test_a_job_that_is_skipped_after_its_run_dependency_was_rebuilt_is_published(tool, repository):
    feedstock("a")
    write("feedstocks/b/recipe", {"recipe.yaml": "package: {name: b, version: 1}\nrequirements: {run: [a]}"})
    assert tool("build").status == 0
    feedstock("a", "echo changed")
    assert [job["status"] for job in tool("build", "--output-format", "json").json] == ["built", "skipped"]
    assert tool("publish").status == 0
    assert len(whole_packages(repository.parent / "team")) == 2
