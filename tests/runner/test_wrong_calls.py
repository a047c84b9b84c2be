"""The record of real compilers' calls, and which of them are wrong."""

import json

import pytest

from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.watch.wrong_calls import Judge, extensions_everywhere
from tests.support import jobs_of, write

pytestmark = pytest.mark.conda

RECIPE = """
package:
  name: tern
  version: 1
build:
  string: sm{{ cuda_arch }}
requirements:
  host:
    - libshore
"""
FILES = {
    "a.cu": "__global__ void k() {}",
    "hopper/b.cu": "__global__ void k() {}",
    "k_sm80.cu": "__global__ void k() {}",
    "a.c": "int f(void) { return 1; }",
    "a.cpp": "#include <string>\nstd::string f() { return {}; }",
    "shore.cpp": "#include <string>\nnamespace shore { int length(const std::string &s) { return s.size(); } }",
}
SM80 = "-gencode arch=compute_80,code=sm_80"
OWN_PTX = "NVCC_APPEND_FLAGS=-gencode=arch=compute_90,code=compute_90"


def faults(built, capability="9.0", more=""):
    recipe = {"meta.yaml": RECIPE + more, "conda_build_config.yaml": f'cuda_arch:\n  - "{capability}"\n'}
    write(built.scratch / "recipe", recipe)
    (job,) = jobs_of(built.scratch / "recipe")
    findings, judge = Findings(job), Judge(job, built.scratch)
    for call in built.calls:
        findings.add(judge.findings(call))
    findings.add(extensions_everywhere(job, built.calls))
    failure = findings.failure()
    return failure.describe() if failure else " ".join(f"warning: {text}" for text in findings.remarks)


@pytest.mark.parametrize("cached", [True, False], ids=["with the cache", "without it"])
def test_each_call_is_recorded(job, cached):
    script = "NVCC_APPEND_FLAGS=-DMORE=1 nvcc -arch=sm_80 -Xcompiler -fPIC -c a.cu; $CXX -shared a.o -o a.so; $CC -E a.c"
    compiling, linking = job(script, FILES, cached=cached).calls
    assert compiling.sources[0].endswith("/work/a.cu")
    assert compiling.flags[-1] == "-DMORE=1"
    assert compiling.targets == ["compute_80", "sm_80"]
    assert (compiling.outcome, compiling.status) == ("miss" if cached else "compiled", 0)
    assert compiling.seconds > 0
    assert compiling.peak_memory > 30e6
    assert (linking.outcome, linking.sources, linking.output) == ("linked", [], "a.so")


def test_a_call_does_what_it_would_without_the_wrapper(job):
    script = "echo -c >flags; $CXX @flags a.cpp -o a.o; test -s a.o; echo 'int marker;' | nvcc -x cu -c - -o s.o; grep marker s.o"
    assert [call.status for call in job(script, FILES).calls] == [0, 0]


def test_nvcc_s_own_macros_decide_the_abi(job):
    assert job("nvcc -D_GLIBCXX_USE_CXX11_ABI=0 -c a.cu", FILES).calls[0].cxx11_abi is False


def test_the_record_tells_which_files_read_the_headers_of_python(job):
    files = FILES | {"include/python3.12/Python.h": "int version;", "module.c": "#include <Python.h>"}
    calls = job("for f in a.c module.c; do $CC -I$PWD/include/python3.12 -c $f; done", files).calls
    assert [call.reads_python for call in calls] == [False, True]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("$CC -march=nocona -march=native -c a.c", "a.c is compiled with -march=native"),
        ("echo -march=native >flags; $CC @flags -c a.c", "a.c is compiled with -march=native"),
        ("nvcc -arch=sm_90 -Xcompiler -O2,-march=native -c a.cu", "a.cu is compiled with -march=native"),
        ("nvcc -Xcompiler -march=native -c a.cpp", "a.cpp is compiled with -march=native"),
        ("cp a.cpp a.inc; $CXX -march=native -x c++ -shared -fPIC a.inc -o a.so", "a.inc is compiled with"),
        ("cp a.c myconftest.c; $CC -march=native -c myconftest.c", "myconftest.c is compiled with"),
        (
            "echo 'int main() {}' >try.c; $CC -march=native try.c -o try; $CC -march=native -c a.c -o /dev/null",
            "",
        ),
        ("$CC -march=native -march=nocona -mtune=native -c a.c", ""),
        ("echo 'int main() {}' >/tmp/probe$$.c; $CC -march=native -c /tmp/probe$$.c; rm /tmp/probe$$.c", ""),
        ("mkdir CMakeFiles CMakeFiles/CMakeTmp; cd CMakeFiles/CMakeTmp; $CC -march=native -c ../../a.c", ""),
        ("$CC -mavx2 -c a.c; $CXX -c a.cpp", ""),
        ("$CC -mavx2 -c a.c; $CXX -mavx2 -c a.cpp", "warning: every file is compiled with -mavx2"),
        ("nvcc -arch=native -c a.cu", "a.cu is compiled for the builder's own card"),
        (f"nvcc {SM80} -c a.cu", "a.cu is compiled for sm_80, which cannot run on 9.0"),
        (f"nvcc {SM80} -shared -Xcompiler -fPIC a.cu -o a.so", "for sm_80, which cannot run on 9.0"),
        (f"{OWN_PTX} nvcc {SM80} -c a.cu", "a.cu is compiled for sm_80, which cannot run on 9.0"),
        ("nvcc -arch=sm_80 -cubin a.cu", "for sm_80, which cannot run on 9.0"),
        ("echo -arch=native >flags; nvcc -optf flags -c a.cu", "for the builder's own card"),
        ("nvcc -arch=sm_100 -c a.cu", "which cannot run on 9.0"),
        ("nvcc -arch=sm_80 -c a.cu", ""),  # its own PTX
        ("for n in {1..8}; do nvcc -arch=sm_80 -c a.cu; done", "no file before it has machine code for 9.0"),
        (f"nvcc {SM80} -gencode arch=compute_90,code=sm_90 -c a.cu", ""),
        (f"nvcc {SM80} -c k_sm80.cu", ""),
        (f"nvcc {SM80} -shared -Xcompiler -fPIC a.cu -o lib_sm80.so", ""),
        (f"nvcc {SM80} -DTORCH_EXTENSION_NAME=_qattn_sm80 -c a.cu", ""),
        (f"nvcc {SM80} -c hopper/b.cu", "which cannot run on 9.0"),
        ("nvcc -gencode arch=compute_100a,code=sm_100a -c a.cu", ""),
    ],
)
def test_a_call_for_a_9_0_card(job, script, said):
    found = faults(job(script, FILES, cached=False))
    assert said in found
    assert bool(found) == bool(said)


def test_a_file_that_is_named_for_its_generation_may_be_for_other_cards(job):
    assert faults(job("nvcc -arch=sm_90 -c hopper/b.cu", FILES), "8.0") == ""


@pytest.mark.parametrize(
    ("accepted", "is_stopped"),
    [
        ("native-code: One cluster.", False),
        ("native-code/march=native: The same.", False),
        ("native-code:", True),
    ],
)
def test_a_recipe_accepts_a_finding_with_a_reason(job, accepted, is_stopped):
    built = job("$CC -march=native -c a.c", FILES)
    assert bool(faults(built, more=f"extra:\n  accepted-findings:\n    {accepted}\n")) == is_stopped


@pytest.mark.parametrize(
    ("theirs", "own", "said"),
    [
        (1, "-D_GLIBCXX_USE_CXX11_ABI=0", "ABI=0, and libshore.so in `host` with 1"),
        (0, "", "ABI=1, and libshore.so in `host` with 0"),
        (0, "-D_GLIBCXX_USE_CXX11_ABI=0", ""),
        (1, "-D_GLIBCXX_USE_CXX11_ABI=0 -U_GLIBCXX_USE_CXX11_ABI", ""),
    ],
)
def test_the_abi_is_that_of_the_dependencies(job, theirs, own, said):
    built = job("mkdir $PREFIX/{lib,conda-meta}", FILES)
    library = f"-D_GLIBCXX_USE_CXX11_ABI={theirs} -fPIC -shared shore.cpp -o $PREFIX/lib/libshore.so"
    built.shell(
        f"mkdir CMakeTmp; cp shore.cpp CMakeTmp; (cd CMakeTmp; $CXX {library}); $CC {own} -c a.c; $CXX {own} -c a.cpp"
    )
    record = {"name": "libshore", "files": ["lib/libshore.so"]}
    (built.scratch / "host_env/conda-meta/libshore.json").write_text(json.dumps(record))
    found = faults(built)
    assert said in found
    assert ("a.cpp is compiled" in found) == bool(found) == bool(said)


@pytest.mark.parametrize(("run", "is_stopped"), [("cuda-nvcc", True), ("numpy", False)])
def test_a_package_for_cuda_whose_cmake_has_it_off(job, run, is_stopped):
    """The cache is that of `option(USE_CUDA "" OFF)`. test_rehearsal.py has a real CMake."""
    built = job("$CC -c a.c", FILES | {"CMakeCache.txt": "//Use it\nUSE_CUDA:BOOL=OFF\n"})
    assert ("USE_CUDA is off" in faults(built, more=f"  run:\n    - {run}\n")) == is_stopped


def test_the_old_abi_is_no_fault_without_a_library_that_has_the_other(job):
    assert faults(job("$CXX -D_GLIBCXX_USE_CXX11_ABI=0 -c a.cpp", FILES)) == ""
