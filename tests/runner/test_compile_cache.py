"""The compile cache around real compilers. Each job here is a folder with its own copy of a toolchain."""

import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from feedstock_tool.runner.compile_cache import cache
from feedstock_tool.runner.watch.record import Counts
from feedstock_tool.upstream.channels import tool_environment
from tests.runner.support import wait_until

pytestmark = pytest.mark.conda

CUDA = "nvcc -arch=sm_80 -Xcompiler -fPIC -I$SRC_DIR/include -c k.cu -o k.o && $CXX -shared k.o -o lib.so $CUDART"
PLAIN_C = "$CC -fPIC -I$SRC_DIR/include -c c.c -o k.o && $CC -shared k.o -o lib.so"
HIT, MISS = Counts(hits=1), Counts(misses=1)


def targets(job, programs):
    listing = subprocess.check_output([programs / "cuobjdump", "--list-elf", job.source / "k.o"], text=True)
    return set(re.findall(r"sm_\d+", listing))


@pytest.mark.parametrize(
    "script",
    [CUDA, PLAIN_C, "$(command -v nvcc) -arch=sm_80 -Xcompiler -fPIC -Iinclude -shared k.cu -o lib.so"],
    ids=["nvcc", "cc", "compiling and linking in one call"],
)
def test_a_second_job_takes_the_object_of_the_first(job, script):
    first, second = job(script), job(script)
    assert first.counts == MISS
    assert second.counts == HIT
    assert second.answer == 1


@pytest.mark.parametrize(
    ("script", "header", "text", "answer"),
    [
        (CUDA, "value.h", "#define VALUE 2\n", 2),
        (CUDA, "host_only.h", "#define HOST_ONLY 7\n", 8),
        (PLAIN_C, "value.h", "#define VALUE 2\n", 2),
    ],
    ids=["nvcc", "nvcc's host pass only", "cc"],
)
def test_a_changed_header_is_compiled(job, script, header, text, answer):
    job(script)
    assert job(script, {f"include/{header}": text}).answer == answer


@pytest.mark.parametrize("script", [CUDA, PLAIN_C], ids=["nvcc", "cc"])
def test_a_new_header_that_hides_the_old_one_is_compiled(job, script):
    script = script.replace("-I$SRC_DIR", "-Ifirst -I$SRC_DIR")
    job(script, {"first/other.h": ""})
    assert job(script, {"first/other.h": "", "first/value.h": "#define VALUE 5\n"}).answer == 5


def test_a_new_header_of_a_python_package_hides_the_old_one(job):
    script = PLAIN_C.replace("-I$SRC_DIR", "-I$PREFIX/lib/python3.12/site-packages/tern -I$SRC_DIR")
    folder = "lib/python3.12/site-packages/tern"
    for name, answer in (("other.h", 1), ("value.h", 5)):
        record = json.dumps({"name": "tern", "files": [f"{folder}/{name}"]})
        files = {
            f"../host_env/{folder}/{name}": "#define VALUE 5\n",
            "../host_env/conda-meta/tern.json": record,
        }
        assert job(script, files).answer == answer


@pytest.mark.parametrize("script", [CUDA, PLAIN_C], ids=["nvcc", "cc"])
@pytest.mark.parametrize("folder", ["$SRC_DIR/made", "$PREFIX/include", "$SRC_DIR/../elsewhere"])
def test_a_header_that_the_script_makes_hides_the_old_one(job, script, folder):
    script = script.replace("-I$SRC_DIR", f"-I{folder} -I$SRC_DIR")
    job(f"mkdir -p {folder}; {script}")
    assert job(f"mkdir -p {folder}; echo '#define VALUE 5' >{folder}/value.h; {script}").answer == 5


def test_an_unchanged_source_is_not_even_preprocessed(job):
    job(CUDA)
    assert "direct_cache_hit" in (job(CUDA).scratch / "compile-cache/counters").read_text()


def test_equal_files_in_two_folders_are_two_objects(job):
    kernel = "static __global__ void k() {}\nconst char *name() { k<<<1, 1>>>(); return __FILE__; }\n"
    script = (
        "for f in a b; do (cd $f; nvcc -arch=sm_80 -dc $PWD/k.cu); done; nvcc -arch=sm_80 -dlink a/k.o b/k.o"
    )
    built = job(script, {"a/k.cu": kernel, "b/k.cu": kernel})
    assert b"/b/k.cu" in (built.source / "b/k.o").read_bytes()


@pytest.mark.parametrize(
    ("script", "made"),
    [
        ("echo >f.S; $CC -fPIC -Iinclude -shared c.c f.S -o lib.so", "lib.so"),
        ("DEPENDENCIES_OUTPUT=c.d $CC -Iinclude -c c.c -o k.o", "k.o"),
        ("$CC -Iinclude -c c.c -MD -MF /dev/stdout | cat >listed", "listed"),
        ("$CC -Iinclude -c c.c -aux-info declared", "declared"),
        ("$CC -Iinclude -fPIC -shared c.c -o e -fstack-usage", "e-c.su"),
    ],
)
def test_calls_that_the_cache_cannot_follow_still_write_their_files(job, script, made):
    for _ in range(2):
        assert (job(script).source / made).stat().st_size > 0


@pytest.mark.parametrize(
    "options", ["--threads 4", "-t0", "-Xptxas -v", "--ptxas-options -v", "--ptxas-options=-v --threads=2"]
)
def test_threads_and_the_report_of_ptxas_are_cached(job, options):
    targets = "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90"
    script = CUDA.replace("-arch=sm_80", f"{targets} {options}")
    first, second = job(script), job(script)
    assert (first.counts, second.counts) == (MISS, HIT)
    assert ("registers" in second.process.stderr) == ("-v" in options)
    assert job(script, {"include/host_only.h": "#define HOST_ONLY 7\n"}).answer == 8


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (CUDA.replace("-c", "--keep -c"), "the option --keep"),
        (PLAIN_C.replace("-c", "-march=native -c"), "the option -march=native"),
        ("cp c.c d.c; $CC -Iinclude -c c.c d.c", "several sources in one call"),
    ],
)
def test_a_call_that_cannot_be_cached_is_counted_with_its_reason(job, script, reason):
    assert job(script).counts.uncached == {reason: 1}


@pytest.mark.parametrize("directive", [".include ", ".incbin\\t", ".incbin\t", '.INCBIN " "'])
def test_a_file_that_the_assembler_includes_counts(job, directive):
    source = f'asm("{directive}\\"data.s\\"");\n'
    job("$CC -c c.c", {"c.c": source, "data.s": '.ascii "first"\n'})
    assert (
        b"second"
        in (job("$CC -c c.c", {"c.c": source, "data.s": '.ascii "second"\n'}).source / "c.o").read_bytes()
    )


def test_a_comment_that_silences_an_error_counts(job):
    source = "int f(int n) { switch (n) { case 1: n++;\n%s\ncase 2: n++; } return n; }\n"
    script = "$CC -Wextra -Werror -c c.c"
    job(script, {"c.c": source % "/* fall through */"})
    assert "may fall through" in job(script, {"c.c": source % ""}, check=False).process.stderr


def test_another_capability_is_compiled(job, programs):
    job(CUDA)
    assert targets(job(CUDA.replace("sm_80", "sm_90")), programs) == {"sm_90"}


@pytest.mark.parametrize(
    ("toolchain", "signature"),
    [(("cuda-nvcc 13.0.*", "gxx 14.*"), b"release 13.0"), (("cuda-nvcc 12.9.*", "gxx 13.*"), b"gcc 13.")],
    ids=["toolkit", "host compiler"],
)
def test_another_toolchain_compiles_again(job, toolchain, signature):
    script = CUDA.replace("nvcc", "nvcc --no-compress")
    assert signature not in (job(script).source / "k.o").read_bytes()
    assert signature in (job(script, toolchain=toolchain).source / "k.o").read_bytes()


def test_flags_that_reach_nvcc_through_the_environment_count(job, programs):
    plain = job(CUDA)
    assert job(f"export NVCC_APPEND_FLAGS=-DMORE=10; {CUDA}").answer == 11
    assert job(f'NVCC_PREPEND_FLAGS+=" -DMORE=20"; {CUDA}').answer == 21
    more = job(f"export NVCC_APPEND_FLAGS=-gencode=arch=compute_90,code=sm_90; {CUDA}")
    assert targets(more, programs) == {"sm_80", "sm_90"}
    # This one changes neither the preprocessed source nor the targets.
    fast = job(f"export NVCC_APPEND_FLAGS=--prec-div=false; {CUDA}")
    assert fast.counts == MISS
    assert (fast.source / "k.o").stat().st_size != (plain.source / "k.o").stat().st_size


def test_a_dependency_file_names_the_headers_of_its_own_job(job):
    script = CUDA.replace("-c k.cu", "--generate-dependencies-with-compile --dependency-output k.d -c k.cu")
    first, second = job(script), job(script)
    listed = (second.source / "k.d").read_text()
    assert second.counts == HIT
    assert f"{second.source}/include/value.h" in listed
    assert str(first.scratch) + "/" not in listed


def test_an_error_is_the_compilers_own_and_a_warning_is_repeated(job):
    failed = job(CUDA, {"k.cu": "int f() { return missing; }\n"}, check=False)
    assert failed.process.returncode != 0
    assert 'identifier "missing" is undefined' in failed.process.stderr
    warning = {"c.c": "#warning look here\nint answer;\n"}
    job(PLAIN_C, warning)
    again = job(PLAIN_C, warning)
    assert again.counts == HIT
    assert "look here" in again.process.stderr


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: old[:-40] + bytes(40)])
def test_a_damaged_entry_is_compiled_again(job, store, damage):
    job(PLAIN_C)
    for path in store.glob("?/?/*"):
        path.write_bytes(damage(path.read_bytes()))
    again = job(PLAIN_C)
    assert again.counts == MISS
    assert again.answer == 1


def test_a_cache_that_cannot_be_written_costs_only_time(job, store):
    store.write_text("a file where the cache's folder should be")
    built = job(PLAIN_C)
    assert built.answer == 1
    assert built.counts == MISS


def test_a_full_cache_disk_costs_only_time(job, store):
    store.mkdir()
    mount = f"mount -t tmpfs -o size=4k tmpfs {store}"  # in a namespace that ends with the job
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot make a small disk")
    built = job(f"unshare -rm bash -ec '{mount}; head -c 4096 /dev/zero >{store}/filling; {CUDA}'")
    assert built.answer == 1
    assert built.process.stderr == ""


def test_the_cache_keeps_to_its_size(job, store):
    files = {f"f{n}.c": f'const char noise[] = "{os.urandom(100_000).hex()}";\n' for n in range(8)}
    built = job("for file in f*.c; do $CC -c $file; done", files, compile_cache_size="500kB")
    assert sum(path.stat().st_size for path in store.glob("?/?/*")) > 800_000
    cache.trim(built.scratch)
    assert sum(path.stat().st_size for path in store.glob("?/?/*")) < 500_000


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def redis(tmp_path):
    """The address of a real server that asks for a password."""
    programs, port = tool_environment("redis-server") / "bin", str(free_port())
    command = [programs / "redis-server", "--bind", "127.0.0.1", "--port", port, "--requirepass", "sesame"]
    with subprocess.Popen([*command, "--save", ""], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        ping = [programs / "redis-cli", "-p", port, "ping"]
        wait_until(lambda: not subprocess.run(ping, capture_output=True).returncode)
        yield f"redis://:sesame@127.0.0.1:{port}"
        server.terminate()


def test_another_machine_takes_objects_from_redis(job, store, redis):
    job(CUDA, compile_cache_remote=redis)
    shutil.rmtree(store)
    other = job(CUDA, compile_cache_remote=redis)
    assert other.counts == HIT
    assert other.answer == 1
    assert other.troubles == []


def test_a_remote_cache_that_is_down_refuses_or_hangs_fails_nothing(job, store, redis):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in (
            f"redis://127.0.0.1:{free_port()}",
            redis.replace("sesame", "wrong"),
            f"redis://127.0.0.1:{silent.getsockname()[1]}|operation-timeout=200",
        ):
            built = job(PLAIN_C, compile_cache_remote=address)
            assert built.answer == 1
            assert "the remote compile cache could not be reached" in built.troubles[0]
            shutil.rmtree(store)
