"""How many compilers a job gets, and what follows when they run out of memory."""

import json
from pathlib import Path

import pytest

from feedstock_tool.runner import resources
from feedstock_tool.runner.resources import GIB, Resources
from tests.runner.support import feedstock, runs, statuses
from tests.support import write


@pytest.fixture(autouse=True)
def no_given_limit(monkeypatch):
    monkeypatch.delenv("MAX_JOBS", raising=False)


@pytest.mark.parametrize(
    ("peaks", "sharers", "expected"),
    [
        ([], 1, 8),
        ([1] * 100, 1, 26),
        ([0.1] * 3, 1, 64),
        ([12, 12, 1, 1, 1, 1], 1, 4),
        ([12, 12, 1, 1, 1, 1], 2, 1),
        ([50], 1, 1),
    ],
)
def test_the_hungriest_files_fit_side_by_side(peaks, sharers, expected):
    assert Resources(64, 32 * GIB).compilers(sharers, True, [int(peak * GIB) for peak in peaks]) == expected


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/slurm/job_1/step",
            {
                "slurm/job_1/memory.max": str(GIB),
                "slurm/job_1/step/memory.max": "max",
                "slurm/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a",
            {
                "memory/memory.limit_in_bytes": str(GIB),
                "cpu,cpuacct/docker/a/cpu.cfs_quota_us": "100000\n",
                "cpu,cpuacct/docker/a/cpu.cfs_period_us": "100000\n",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_the_limits_of_every_control_group_above_count(tmp_path, monkeypatch, own, files):
    """The files are stand-ins, laid out as the kernel's manuals of both versions describe."""
    write(tmp_path, {"own": own, **files})
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    assert Resources.detected() == Resources(1, GIB)


@pytest.mark.conda
def test_a_compiler_that_calls_another_does_not_wait_for_itself(job):
    files = {"outer.cpp": "int a;", "inner.cpp": "int b;", "spy": '#!/bin/sh\n$CXX -c inner.cpp\nexec "$@"'}
    script = "chmod +x spy; timeout 60 nvcc --keep -c k.cu -I.; timeout 60 $CXX -wrapper ./spy -c outer.cpp"
    done = job(script, files | {"k.cu": "__global__ void k() {}"}, cached=False, compilers=1)
    assert {Path(call.sources[0]).name for call in done.calls} == {"k.cu", "outer.cpp", "inner.cpp"}


def test_what_slurm_has_granted_counts(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "512")
    assert Resources.detected() == Resources(1, GIB // 2)


@pytest.mark.conda
def test_a_job_that_runs_out_of_memory_goes_on_with_fewer_compilers(build, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "8")
    feedstock("a", f"echo $MAX_JOBS >>{Path.cwd()}/runs; (( MAX_JOBS < 3 )) || sh -c 'kill -9 $$'")
    results = build()
    assert statuses(results) == ["built"]
    assert [line for line in runs() if line.isdecimal()] == ["8", "4", "2"]
    assert results["a"]["warnings"] == ["it ran out of memory, and went on with 2 compilers"]


@pytest.mark.conda
def test_recorded_peaks_outlast_a_build_from_the_cache_and_limit_even_a_greedy_script(
    tool, store, monkeypatch
):
    def one_job(*arguments):
        outcome = tool("build", "--output-format", "json", *arguments)
        assert outcome.status == 0, outcome.out
        return outcome, [json.loads(line) for line in Path(outcome.json[0]["calls"]).read_text().splitlines()]

    recipe = {"package": {"name": "a", "version": "1"}, "requirements": {"build": ["gxx_linux-64 14.*"]}}
    script = "for n in 1 2 3; do echo '#include <regex>' >$n.cpp; $CXX -c $n.cpp & done; time wait"
    write(
        "feedstocks/a/recipe",
        {"recipe.yaml": json.dumps(recipe), "build.sh": f"TIMEFORMAT=took=%R\n{script}"},
    )
    peak = max(call["peak_memory"] for call in one_job()[1])
    assert {call["outcome"] for call in one_job("--force")[1]} == {"hit"}
    monkeypatch.setattr(Resources, "detected", lambda: Resources(8, int(peak * 2.7)))
    assert "(MAX_JOBS=2)" in one_job("--force")[0].err
    monkeypatch.setenv("MAX_JOBS", "1")
    outcome, calls = one_job("--force", "--no-compile-cache")
    took = float(Path(outcome.json[0]["log"]).read_text().rpartition("took=")[2].split()[0])
    assert sum(call["wall_seconds"] for call in calls) < took  # so none ran beside another
