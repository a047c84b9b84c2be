"""The runner with the real build tools, on recipes that need no packages."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rattler.package_streaming import extract

from tests.runner.support import assert_whole, feedstock, runs, sleepers, started, statuses, wait_until
from tests.site import serving, tarball, wheel
from tests.support import write

pytestmark = pytest.mark.conda


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_jobs_feed_later_ones_and_only_changed_ones_run_again(build, here, format):
    feedstock(
        "b", "cat $PREFIX/a; echo $MAX_JOBS $(ls -A ~ | grep secret) >$PREFIX/b", host=["a"], format=format
    )
    feedstock("a", "echo one >$PREFIX/a")
    feedstock("c")
    results = build("--jobs", "2")
    assert statuses(results) == ["built"] * 3
    extract(here / results["b"]["packages"][0], here / "b")
    assert (here / "b/b").read_text().strip().isdigit()
    assert len(runs()) == 6
    assert statuses(build()) == ["skipped"] * 3
    assert runs() == []
    feedstock("a", "echo two >$PREFIX/a")
    assert statuses(build()) == ["built", "skipped", "built"]
    assert "two" in (here / results["b"]["log"]).read_text()
    assert_whole("abc")


def test_every_input_counts(build, here, monkeypatch):
    feedstock("a", source={"path": "../../../tree"}, test="echo ${{ env.get('COLOUR', default='') }}")
    write(here, {"tree/one/f": "", "tree/two/f": ""})
    (here / "tree/current").symlink_to("one")
    assert [statuses(build()) for _ in range(2)] == [["built"], ["skipped"]]
    monkeypatch.setenv("COLOUR", "red")
    assert statuses(build()) == ["built"]
    subprocess.run(["ln", "-sfn", "two", here / "tree/current"], check=True)
    assert statuses(build()) == ["built"]


def test_a_dependent_follows_a_version_that_is_taken_back_and_a_new_variant(build, here):
    output = ["-o", f"../{here.name}/output"]
    feedstock("b", f"cat $PREFIX/a >>{here}/seen", host=["a"])
    for version, flavours in (("2", "[x, x2]"), ("1", "[x, x2]"), ("1", "[y]")):
        feedstock("a", f"echo {version} ${{flavour:0:1}} >$PREFIX/a")
        recipe = here / "feedstocks/a/recipe/recipe.yaml"
        text = recipe.read_text().replace('"1"', f'"{version}"')
        recipe.write_text(text + "build:\n  script: {file: build.sh, env: {flavour: '${{ flavour }}'}}\n")
        write(recipe.parent, {"variants.yaml": f"flavour: {flavours}"})
        assert tuple(set(statuses(build(*output)))) == ("built",)
    assert (here / "seen").read_text().splitlines() == ["2 x", "1 x", "1 y"]


def test_a_package_that_was_cut_off_is_named_and_nothing_else_is_said(build, here):
    feedstock("a")
    package = here / build()["a"]["packages"][0]
    package.write_bytes(package.read_bytes()[:-100])
    process = subprocess.run(
        [sys.executable, "-m", "feedstock_tool", "index"], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.splitlines()[0] == f"error: output/linux-64/{package.name} is no whole package"


def test_pin_run_as_build_of_the_pinning_file_is_applied(build, here):
    feedstock("base")
    feedstock("a", host=["base"], format="v0")
    recipe = here / "feedstocks/a/recipe/meta.yaml"
    recipe.write_text(recipe.read_text().replace('"host"', '"run": ["base"], "host"'))
    write(here, {"pinning.yaml": "pin_run_as_build:\n  base:\n    max_pin: x\n"})
    extract(here / build("--pinning", "pinning.yaml")["a"]["packages"][0], here / "a")
    assert json.loads((here / "a/info/index.json").read_text())["depends"] == ["base >=1,<2.0a0"]


def test_failures_are_told_apart(build, here, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(here / "summary"))
    noise = "seq 1 300"
    feedstock(
        "a",
        f"echo may run out of memory; echo 'k.cu(3): error: <b> is undefined' | tr a-z a-z; {noise}; exit 2",
        format="v0",
    )
    feedstock("b", "sh -c 'kill -9 $$'")
    feedstock("c", test="echo E   assert 1 == 2; false")
    feedstock("d", host=["gone"])
    feedstock("e", source={"url": "http://127.0.0.1:9/e.tar.gz", "sha256": "1" * 64})
    feedstock("f")
    feedstock("g", host=["c"])
    results = build("--keep-going")
    assert statuses(results) == ["compile", "out of memory", "test", "solve", "source", "built", "not run"]
    assert "k.cu(3): error" in results["a"]["problem"]
    assert "Traceback" not in results["a"]["problem"]
    assert "E assert 1 == 2" in results["c"]["problem"]
    summary = (here / "summary").read_text()
    assert "<td>failed (out of memory)</td>" in summary
    assert "&lt;b&gt; is undefined" in summary
    assert_whole("f")


def test_the_first_failure_ends_the_run(build):
    feedstock("a", "exit 3")
    feedstock("b")
    assert statuses(build()) == ["compile", "not run"]


def test_a_time_limit_ends_all_that_the_job_started(build):
    mark = f"600.{os.getpid()}1"
    feedstock("a", f"setsid sleep {mark} & sleep {mark}")
    assert statuses(build("--timeout", "4s")) == ["time-out"]
    assert sleepers(mark) == []


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_local_source(build, here, format):
    source = {"url": "http://127.0.0.1:9/a.tar.gz", "sha256": "1" * 64, "patches": ["fix.patch"]}
    feedstock("a", f"cat f >>{here}/seen", source=source, format=format)
    write(here, {"feedstocks/a/recipe/fix.patch": "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-old\n+new\n same\n"})
    write(here, {"tree/f": "old\nsame\ntree\n", "a.tar.gz": tarball({"f": "old\nsame\narchive\n"})})
    assert [statuses(build("--source", f"a={path}")) for path in ("tree", "tree", "a.tar.gz")] == [
        ["built"],
        ["skipped"],
        ["built"],
    ]
    assert (here / "seen").read_text().split() == ["new", "same", "tree", "new", "same", "archive"]


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_downloads_keep_their_names_and_are_fetched_once(build, here, format):
    own = str(here).encode()  # so that the cache holds none of them
    files = {"a-1-py3-none-any.whl": wheel({"a.py": own}), "COPYING": own, "data.txt": own + b"."}
    files["a.tar.gz"] = tarball({"unpacked": own})
    with serving() as site:
        site.files = {f"/{name}": content for name, content in files.items()}
        sources = [
            {
                "url": f"{site.url}/{name}",
                **{h: hashlib.new(h, content).hexdigest() for h in ("sha256", "md5")},
            }
            for name, content in files.items()
        ]
        feedstock("a", f"ls >{here}/seen", source=sources, format=format)
        assert statuses(build()) == ["built"]
    assert {"a-1-py3-none-any.whl", "COPYING", "data.txt", "unpacked"} <= {
        *(here / "seen").read_text().split()
    }
    assert site.requests == list(site.files)


def test_the_shell_does_not_choose_the_variant_or_the_platform(build, here, monkeypatch):
    monkeypatch.setenv("CONDA_NPY", "111")
    monkeypatch.setenv("CONDA_SUBDIR", "linux-aarch64")
    feedstock("a", f"echo $NPY_VER $target_platform >{here}/seen", format="v0")
    write(here, {"feedstocks/a/recipe/conda_build_config.yaml": "numpy:\n  - '2.1'\n"})
    assert statuses(build()) == ["built"]
    assert (here / "seen").read_text() == "2.1 linux-64\n"


@pytest.mark.parametrize(
    ("format", "place", "number", "left"),
    [
        ("v0", "script", signal.SIGKILL, ["b build", "b test"]),
        ("v0", "test", signal.SIGKILL, ["b test"]),
        ("v1", "script", signal.SIGINT, ["b build", "b test"]),
        ("v1", "test", signal.SIGTERM, ["b test"]),
    ],
)
def test_a_killed_run_leaves_no_child_and_the_next_does_what_is_left(
    build, arguments, here, format, place, number, left
):
    mark = f"600.{os.getpid()}2"
    feedstock("a")
    feedstock(
        "b",
        host=["a"],
        format=format,
        **{place: f"test -e {here}/go || (setsid sleep {mark} & sleep {mark})"},
    )
    with started(arguments) as process:
        wait_until(lambda: len(sleepers(mark)) == 2)
        os.killpg(process.pid, number)
    wait_until(lambda: not sleepers(mark))
    assert_whole("a")
    runs()
    (here / "go").touch()
    assert statuses(build()) == ["skipped", "built"]
    assert runs() == left
    assert_whole("ab")


DYING = """
import os, pathlib, shutil
from feedstock_tool.runner.channel import local as channel
real = {0}
def dying(*given, **named):
    if pathlib.Path("runs").exists() and {1}:
        {2}
    return real(*given, **named)
{0} = dying
"""


@pytest.mark.parametrize(
    ("preamble", "status", "next_run"),
    [
        (DYING.format("os.fsync", "True", "os._exit(9)"), 9, "built"),
        (DYING.format("pathlib.Path.replace", "'incoming' in str(given[0])", "os._exit(9)"), 9, "built"),
        (
            DYING.format(
                "channel.Indexer.update",
                "True",
                "pathlib.Path('output/linux-64/repodata.json').write_text('{'); os._exit(9)",
            ),
            9,
            "skipped",
        ),
        (
            DYING.format(
                "shutil.copyfileobj",
                "'incoming' in given[1].name",
                "given[1].write(b'x'); raise OSError(28, 'No space left on device')",
            ),
            1,
            "built",
        ),
    ],
    ids=["copying", "renaming", "indexing", "full disk"],
)
def test_a_run_that_ends_while_it_fills_the_channel(build, arguments, preamble, status, next_run):
    feedstock("a")
    with started(arguments, preamble) as process:
        out = process.communicate()[0]
    assert (process.returncode, b'"failure": "disk full"' in out) == (status, status == 1)
    for package in Path("output").rglob("*.conda"):
        extract(package, Path("contents"))
    assert statuses(build()) == [next_run]
    assert runs().count("a build") == 1
    assert_whole("a")


def test_two_runs_at_once_build_each_job_once(arguments):
    for name in "abc":
        feedstock(name, "sleep 1")
    with started(arguments) as one, started([*arguments, "--jobs", "3"]) as other:
        found = [job["status"] for process in (one, other) for job in json.loads(process.communicate()[0])]
    assert sorted(found) == ["built"] * 3 + ["skipped"] * 3
    assert len(runs()) == 6
    assert_whole("abc")


def test_a_gpu_test_runs_only_where_there_is_a_card(build, here, monkeypatch):
    feedstock("a", source={"path": "../../../tree"})
    write(
        here,
        {
            "tree/input": "",
            "feedstocks/a/recipe/gpu_test.sh": f'ls "$SRC_DIR/input" "$PREFIX/a"; echo $CUDA_VISIBLE_DEVICES >{here}/card; test -e {here}/works',
        },
    )
    write(here, {"bin/nvidia-smi": f"#!/bin/sh\ncat {here}/cards", "cards": ""})
    (here / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here / 'bin'}:{os.environ['PATH']}")
    assert build("--gpu-test")["a"]["gpu_test"] == "skipped: this machine has no GPU"
    write(here, {"cards": "GPU-1, 9.0\n"})
    assert statuses(build("--gpu-test")) == ["GPU test"]
    assert (here / "card").read_text() == "GPU-1\n"
    assert build()["a"]["warnings"] == ["its last GPU test failed"]
    (here / "works").touch()
    assert build("--gpu-test")["a"]["gpu_test"] == "passed"
    assert runs().count("a build") == 1


def test_a_package_that_failed_on_the_gpu_stays_out_until_it_passes_or_changes(build, here, monkeypatch):
    write(here, {"bin/nvidia-smi": "#!/bin/sh\necho GPU-1, 9.0"})
    (here / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here / 'bin'}:{os.environ['PATH']}")
    for name in "ab":
        feedstock(name)
        write(here, {f"feedstocks/{name}/recipe/gpu_test.sh": f"test -e {here}/works"})
    assert statuses(build("--gpu-test", "-k")) == ["GPU test"] * 2
    assert statuses(build("-k")) == ["GPU test"] * 2
    with monkeypatch.context() as without_card:
        without_card.setattr("feedstock_tool.runner.gpu_test.cards_present", dict)
        assert statuses(build("--gpu-test", "-k")) == ["GPU test"] * 2
    assert_whole("")
    feedstock("b", "echo mended")
    assert statuses(build("-k")) == ["GPU test", "built"]
    (here / "works").touch()
    assert statuses(build("--gpu-test")) == ["built", "skipped"]
    assert_whole("ab")


def test_a_build_for_one_capability_does_not_replace_one_for_all(tool, arguments):
    feedstock("a", "echo ${CUDAARCHS:-all} >$PREFIX/a")
    recipe = Path("feedstocks/a/recipe/recipe.yaml")
    recipe.write_text(recipe.read_text() + "build: {variant: {use_keys: [cuda_compiler_version]}}\n")
    write(recipe.parent, {"conda_build_config.yaml": 'cuda_compiler_version:\n  - "12.9"\n'})
    assert tool(*arguments).status == 0
    runs()
    outcome = tool(*arguments, "--capabilities", "9.0")
    assert (outcome.status, "is built for all targets" in outcome.err, runs()) == (2, True, [])


def test_an_output_with_its_own_build_section_gets_the_limit_on_compilers(build, here, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "7")
    recipe = "package:\n  name: split\n  version: 1\noutputs:\n  - name: a\n    script: a.sh\n    build:\n      number: 0\n"
    write("feedstocks/a", {"meta.yaml": recipe, "a.sh": f"env >{here}/runs; touch $PREFIX/a"})
    assert build()["a"]["packages"] == ["output/linux-64/a-1-0.conda"]
    assert "MAX_JOBS=7" in runs()


def test_a_compiler_in_host_alone_is_said_to_be_unwatched(build):
    feedstock("own_linux-64")
    feedstock("a", host=["${{ compiler('c') }}"])
    write(
        "feedstocks/a/recipe",
        {"conda_build_config.yaml": "c_compiler:\n  - own\nc_compiler_version:\n  - '1'\n"},
    )
    job = build()["a"]
    assert job["status"] == "built", job["problem"]
    assert "no compiler is in a build environment of its own" in job["warnings"][0]


def test_rattler_build_takes_its_packages_from_the_store(tool, rattler_build, here, monkeypatch):
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "cache"))
    monkeypatch.setenv("PATH", str(rattler_build.parent), prepend=":")
    # The script spoils the store's file through its hard link, and no later build may see that.
    script = "cd $PREFIX/share/zoneinfo; grep -q TZif UTC; echo spoilt >UTC"
    feedstock("a", script=script, host=["tzdata"])
    for is_emptied in (False, True, False):
        assert tool("build", "--force").status == 0
        (store,) = here.glob("cache/**/store")
        (view,) = here.glob("cache/**/rattler/pkgs/tzdata-*/share")
        assert view.resolve().is_relative_to(store)
        if is_emptied:
            shutil.rmtree(store)


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_the_machine_s_own_compiler_is_watched(build, format):
    script = "echo 'int a;' >a.c; gcc -c {} a.c"
    feedstock("a", script=script.format("-march=native"), format=format)
    feedstock("b", script=script.format(""), test="echo 'int b;' >b.c; gcc -c b.c", format=format)
    feedstock("c", script="command -v gcc >$PREFIX/compiler", format=format)
    jobs = build("--keep-going")
    assert "compiler holds the path of the wrapper" in jobs["c"]["problem"]
    assert "a.c is compiled with -march=native" in jobs["a"]["problem"]
    assert jobs["b"]["status"] == "built"
    assert "a.c is compiled with the machine's own gcc" in jobs["b"]["warnings"][0]
    assert jobs["b"]["compile_cache"]["uncached"] == {"the machine's own compiler": 1}


def test_a_job_whose_package_was_changed_is_not_skipped(build):
    feedstock("a")
    package = Path(build()["a"]["packages"][0])
    package.write_bytes(package.read_bytes() + b"\0")
    assert statuses(build()) == ["built"]


def test_another_platform_is_refused(tool, arguments):
    feedstock("a")
    outcome = tool(*arguments, "--platform", "osx-arm64")
    assert (outcome.status, "cannot build for osx-arm64" in outcome.err, runs()) == (2, True, [])
