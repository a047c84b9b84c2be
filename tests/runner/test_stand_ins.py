"""What real compilers do in a rehearsal."""

import subprocess

import pytest

from feedstock_tool.runner.watch.estimate import estimate
from feedstock_tool.runner.watch.record import Counts
from tests.runner.toolchain import SOURCES

pytestmark = pytest.mark.conda

NVCC = "nvcc -arch=sm_80 -Xcompiler -fPIC -Iinclude"
LIBRARY = f"{NVCC} -MD -MF k.d -c k.cu -o k.o && $CXX -shared k.o -o lib.so $CUDART"
USER = {"user.cpp": 'extern "C" int answer();\nint twice() { return 2 * answer(); }'}


def outcomes(built):
    return [call.outcome for call in built.calls]


def test_a_stand_in_has_the_real_targets_and_never_enters_the_cache(job, programs):
    rehearsed = job(f"{LIBRARY} && {LIBRARY}", rehearses=True)
    assert outcomes(rehearsed) == ["checked", "linked"] * 2
    listing = subprocess.check_output([programs / "cuobjdump", "--list-elf", rehearsed.source / "lib.so"])
    assert b"sm_80" in listing
    assert b"answer" not in (rehearsed.source / "lib.so").read_bytes()
    assert (rehearsed.source / "k.d").read_text().startswith("k.o")
    real = job(LIBRARY)
    assert (real.counts, real.answer) == (Counts(misses=1), 1)
    assert job(LIBRARY, rehearses=True).answer == 1  # from the cache


def test_a_program_that_the_build_runs_works_and_is_not_cached(job):
    files = {
        "main.cpp": "int value();\nint main() { return value() != 7; }",
        "value.cpp": "int value() { return 7; }",
    }
    script = "$CXX -O3 -c value.cpp && $CXX -O3 main.cpp value.o -o generator && ./generator"
    assert outcomes(job(script, files, rehearses=True)) == ["checked", "miss", "linked"]
    assert outcomes(job(script, files)) == ["miss", "hit", "linked"]


def test_code_that_needs_optimisation_is_no_fault(job):
    files = {"fast.cpp": "#ifndef __OPTIMIZE__\n#error\n#endif\n"}
    assert job("$CXX -O2 -c fast.cpp", files, rehearses=True).calls[0].status == 0


def test_each_file_that_fails_is_found(job):
    files = {
        "a.cu": "#include <absent.h>\n__global__ void k() {}",
        "b.cu": "__global__ void k() { undeclared(); }",
        "c.cpp": "int f() { return nothing; }" + "\n// long enough to be no probe" * 100,
    }
    calls = job(f"{NVCC} -c a.cu && {NVCC} -c b.cu && $CXX -c c.cpp", files, rehearses=True).calls
    assert all(call.went_on for call in calls)
    for call, cause in zip(calls, ["absent.h", "undeclared", "nothing"], strict=True):
        assert cause in call.messages


@pytest.mark.parametrize(
    "probe",
    [
        "echo '#include <absent.h>' >try.cpp; $CXX -c try.cpp",
        "$CXX -c given.cpp",
        "echo 'int gone(); int main() { gone(); }' >$TMPDIR/p.c; $CC $TMPDIR/p.c -o $TMPDIR/p",
        "cd $TMPDIR; echo 'int gone(); int main() { gone(); }' >p.c; $CC -c p.c; $CC p.o -o p",
    ],
)
def test_a_probe_still_fails(job, probe):
    script = f"export TMPDIR=$PWD/tmp; mkdir tmp; {NVCC} -c k.cu; ({probe}) || touch failed"
    assert (job(script, {"given.cpp": "#include <absent.h>"}, rehearses=True).source / "failed").exists()


def test_a_real_relocatable_object_is_not_linked_with_stand_ins(job):
    files = {
        "f.cu": "__device__ int f() { return 1; }",
        "u.cu": "__device__ int f();\n__global__ void k(int *x) { *x = f(); }",
    }
    job(f"{NVCC} -dc u.cu", files)
    script = f"{NVCC} -dc f.cu; for n in {{1..9}}; do {NVCC} -dc u.cu; done; {NVCC} -dlink f.o u.o -o d.o"
    assert outcomes(job(script, files, rehearses=True)) == ["checked"] * 9 + ["hit", "linked"]


def test_a_precompiled_header_is_real(job):
    files = {"h.hpp": "", "h.cxx": '#include "h.hpp"', "main.cpp": "int main() {}"}
    script = "$CXX -g -O2 -x c++-header -c h.cxx -o h.hpp.gch; $CXX -g -O2 -Winvalid-pch -Werror -include h.hpp -c main.cpp"
    assert "checked" not in outcomes(job(script, files, rehearses=True))


@pytest.mark.parametrize(
    "script",
    [
        f"{NVCC} -c k.cu && $CXX -fPIC -c user.cpp && $CXX -shared -Wl,-z,defs k.o user.o -o lib.so $CUDART",
        f"{NVCC} -dc k.cu && {NVCC} -dc second.cu && {NVCC} -dlink k.o second.o -o d.o && $CXX -shared k.o second.o d.o -o lib.so",
        f"{NVCC} -shared k.cu user.cpp -o lib.so",
        f"{NVCC} -x cu -c user.cpp && {NVCC} -ptx k.cu && grep -q '.target sm_80' k.ptx",
    ],
    ids=["no undefined symbols", "separate compilation", "one call", "other inputs and outputs"],
)
def test_stand_ins_can_be_linked(job, script):
    built = job(script, USER | {"second.cu": "__global__ void other() {}"}, rehearses=True)
    assert set(outcomes(built)) <= {"checked", "linked"}
    assert not any(call.status for call in built.calls)


def test_a_missing_library_still_fails_the_link(job):
    assert "cannot find -labsent" in job(f"{LIBRARY} -labsent", rehearses=True, check=False).process.stderr


def test_a_few_files_are_really_compiled_for_the_estimate(job):
    files = {f"k{number}.cu": SOURCES["k.cu"] for number in range(11)}
    calls = job(f"for n in {{0..10}}; do {NVCC} -c k$n.cu; done", files, rehearses=True).calls
    assert [call.outcome for call in calls] == ["checked"] * 9 + ["miss", "checked"]
    with_sample, without = estimate(calls, 5, 2), estimate(calls[:9], 5, 2)
    assert (with_sample.checked, with_sample.samples, with_sample.is_lower_bound) == (10, 1, False)
    assert with_sample.cpu_seconds >= 9 * calls[9].seconds - 1
    assert str(without).startswith("at least")
