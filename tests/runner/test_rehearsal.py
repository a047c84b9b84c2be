"""Whole builds that are watched or rehearsed."""

import json
import uuid
from pathlib import Path

import pytest

from tests.runner.support import feedstock, runs, sleepers
from tests.support import ROOT, write

pytestmark = pytest.mark.conda
SCRIPT = Path("feedstocks/tiny-saxpy/recipe/build.sh")


@pytest.fixture
def example(tool, with_cuda_arch):
    """Renders the example, with lines before its script, and with a kernel that is new to the cache."""

    def render(lines="", format="v1"):
        matrix = ["--python", "3.12", "--cuda", "12.9", "--capabilities", "9.0"]
        assert tool("render", ROOT / "examples", *matrix, "--recipe-format", format).status == 0
        unseen = f"echo 'int unseen_{uuid.uuid4().hex};' >>kernel.cu"
        SCRIPT.write_text(SCRIPT.read_text().replace('"${PYTHON}"', f'{unseen}\n{lines}\n"${{PYTHON}}"'))

    return render


def one_job(tool, *arguments):
    (job,) = tool("build", "--output-format", "json", *arguments).json
    return job


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_rehearsal_leaves_nothing_for_the_real_build_to_trust(tool, here, example, format):
    example(format=format)
    rehearsed = one_job(tool, "--rehearse")
    assert rehearsed["status"] == "rehearsed", rehearsed["problem"]
    assert rehearsed["device_code"] == ["sm_90", "compute_90"]
    assert "the device code of 1 file" in rehearsed["unchecked"][0]
    assert rehearsed["estimate"]["checked"] == 1
    assert "No broken requirements" in (here / rehearsed["log"]).read_text()
    assert not list(here.glob("output/**/*.conda")) + list(here.glob("output/.state/jobs/*"))
    built = one_job(tool)
    assert built["status"] == "built", built["problem"]
    calls = list(map(json.loads, (here / built["calls"]).read_text().splitlines()))
    assert [(c["sources"], c["outcome"]) for c in calls if c["targets"]] == [(["$SRC_DIR/kernel.cu"], "miss")]


def test_a_wrong_call_ends_the_build_at_once(tool, example):
    mark = "3600.25"
    example(f"$CC -march=native -I$PREFIX/include/python3.12 -c module.c || true\nsleep {mark}")
    job = one_job(tool, "--no-compile-cache")
    assert job["failure"] == "verify"
    assert job["problem"].startswith("module.c is compiled with -march=native")
    assert not sleepers(mark)
    assert "-march=native" in Path(job["calls"]).read_text()


@pytest.mark.parametrize("finds_cuda", [True, False])
def test_cmake_must_find_cuda_where_it_looks_for_it(tool, example, finds_cuda):
    project = r"cmake_minimum_required(VERSION 3.20)\nproject(a C)\ninclude(CheckLanguage)\ncheck_language(CUDA)\nadd_library(a a.c)"
    nvcc = "nvcc" if finds_cuda else "false"
    example(
        f"printf '{project}' >CMakeLists.txt; touch a.c; CUDACXX=$(type -P {nvcc}) cmake -GNinja -B b; ninja -C b; exit 1"
    )
    recipe = SCRIPT.with_name("recipe.yaml")
    recipe.write_text(recipe.read_text().replace("  host:\n", "    - cmake\n    - ninja\n  host:\n"))
    job = one_job(tool)
    assert job["failure"] == ("compile" if finds_cuda else "verify")
    assert ("did not find CMAKE_CUDA_COMPILER" in job["problem"]) != finds_cuda


def test_a_rehearsal_reports_every_fault(tool, example):
    example('export CFLAGS="$CFLAGS -march=native"\necho "import absent_module" >>tiny_saxpy/__init__.py')
    problem = one_job(tool, "--rehearse")["problem"]
    assert problem.startswith("2 faults")
    assert "-march=native" in problem
    assert "imports absent_module" in problem


def test_a_script_that_runs_a_stand_in_is_no_fault(tool, example):
    example("nvcc -arch=sm_90 kernel.cu -o program && ./program || exit 1")
    job = one_job(tool, "--rehearse")
    assert job["status"] == "rehearsed"
    assert "it needs the real kernels" in job["unchecked"][0]


def test_a_stand_in_does_not_excuse_a_later_fault(tool, example):
    example("nvcc -arch=sm_90 kernel.cu -o program; ./program || true; cp absent-file here")
    assert "cp: cannot stat 'absent-file'" in one_job(tool, "--rehearse")["problem"]


def test_a_rehearsal_serves_the_jobs_that_need_it(build, here):
    feedstock("base")
    feedstock("top", "test -f $PREFIX/base", host=["base"])
    assert [job["status"] for job in build("--rehearse").values()] == ["rehearsed"] * 2
    assert runs() == ["base build", "base test", "top build", "top test"]
    assert not list(here.glob("output/**/*.conda"))


@pytest.mark.parametrize(
    ("file", "said"), [("src/k.cu", "has kernels, as in src/k.cu, and none was compiled"), ("tests/k.cu", "")]
)
def test_kernels_that_were_not_compiled_are_named(build, here, file, said):
    write("tree", {file: "__global__ void k() {}"})
    feedstock("tern", source={"path": str(here / "tree")})
    warnings = build()["tern"]["warnings"]
    assert [said in warning for warning in warnings] == ([True] if said else [])


def test_a_rehearsal_is_no_gpu_test(tool):
    assert tool("build", "--rehearse", "--gpu-test").status == 2


def test_shards_leave_the_job_no_kernel_to_compile(tool, here, example):
    """After a rehearsal its costs divide the files, so each of the two shards gets some."""
    kernel = f"__global__ void k_{uuid.uuid4().hex}_$n() {{}}"
    example(f'for n in 1 2 3; do echo "{kernel}" >k$n.cu; nvcc -arch=sm_90 -c k$n.cu; done')

    def outcomes(job):
        calls = map(json.loads, (here / job["calls"]).read_text().splitlines())
        return {call["sources"][0]: call["outcome"] for call in calls if call["targets"]}

    assert one_job(tool, "--rehearse")["status"] == "rehearsed"
    shards = [one_job(tool, "--shard", share) for share in ("1/2", "2/2")]
    assert [job["status"] for job in shards] == ["sharded"] * 2, shards[0]["problem"]
    first, second = ({name for name, was in outcomes(job).items() if was == "miss"} for job in shards)
    assert first
    assert second
    assert sorted([*first, *second]) == sorted(outcomes(shards[0]))
    assert not list(here.glob("output/**/*.conda"))
    built = one_job(tool)
    assert built["status"] == "built", built["problem"]
    assert set(outcomes(built).values()) == {"hit"}


def test_a_wrong_call_ends_a_shard_at_once(tool, example):
    example("$CC -march=native -I$PREFIX/include/python3.12 -c module.c || true\nsleep 3600")
    assert one_job(tool, "--shard", "1/2")["problem"].startswith("module.c is compiled with -march=native")


@pytest.mark.parametrize(
    "options", [["0/2"], ["3/2"], ["2"], [""], ["1/2", "--no-compile-cache"], ["1/2", "--fix"]]
)
def test_a_shard_that_makes_no_sense(tool, options):
    feedstock("tern")
    assert tool("build", "--shard", *options).status == 2
