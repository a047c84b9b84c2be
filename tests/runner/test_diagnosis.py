"""What is shown of a build's output, while it runs and once it has failed."""

import pytest

from feedstock_tool.runner.commands.diagnosis import Evidence, shortened
from feedstock_tool.runner.commands.progress import CompileProgress
from feedstock_tool.runner.failures import Stage

WORK = "/data/cache/work/3/job/work"
PREFIX = f"{WORK}/_h_env{'_placehold' * 20}_pla"
AFTERMATH = [
    "collect2: error: ld returned 1 exit status",
    "ninja: build stopped: subcommand failed.",
    "Traceback (most recent call last):",
    *(
        f'  File "{PREFIX}/lib/python3.12/site-packages/setuptools/m{n}.py", line 1, in run'
        for n in range(40)
    ),
    "RuntimeError: Error compiling objects for extension",
    "ERROR: Failed building wheel for tern",
]


@pytest.mark.parametrize(
    ("line", "first"),
    [
        (
            f"{PREFIX}/include/ATen/Context.h:7:10: fatal error: cusparse.h: No such file or directory",
            "$PREFIX/include/ATen/Context.h:7:10: fatal error: cusparse.h: No such file or directory",
        ),
        (
            f"  {WORK}/_build_env/bin/../lib/gcc/x/14/../../../x/bin/ld: cannot find -lcuda: No such file",
            "ld: cannot find -lcuda: No such file",
        ),
    ],
    ids=["header", "library"],
)
def test_the_cause_comes_first_and_whole(line, first):
    evidence = Evidence()
    for text in ["FAILED: k.o", line, *AFTERMATH]:
        evidence.add(shortened(text))
    assert evidence.failure(Stage.COMPILE, "conda-build", 1).describe().splitlines()[1].strip() == first


def test_progress_counts_files_and_tells_the_time_left():
    progress = CompileProgress()
    assert progress.shown_for("copying a.py", 0) == "copying a.py"
    assert progress.shown_for("  [1/101] nvcc -c a.cu", 60) == "compiled 1 of 101 files"
    assert (
        progress.shown_for("  [11/101] nvcc -c b.cu", 660)
        == "compiled 11 of 101 files, about 1 h 30 min left"
    )
    assert progress.shown_for("b.cu(3): warning: unused", 661).startswith("compiled 11 of 101 files")
    progress.shown_for("  [101/101] nvcc -c z.cu", 6000)
    assert progress.shown_for("linking", 6001) == "linking"


def test_files_from_the_cache_do_not_shorten_the_estimate():
    progress = CompileProgress()
    for done in range(1, 41):
        progress.shown_for(f"[{done}/51] nvcc", done * 0.1)
    assert progress.shown_for("[41/51] nvcc", 64).endswith("about 10 min left")


def failure_of(*lines):
    evidence = Evidence()
    for line in lines:
        evidence.add(line)
    return evidence.failure(Stage.COMPILE, "rattler-build", 1)


def test_a_test_that_speaks_of_memory_does_not_hide_a_later_error():
    failure = failure_of("handles out of memory ... ok", "m.c:(.text+0x5): undefined reference to `g'")
    assert failure.stage is Stage.COMPILE


def test_an_error_that_the_script_survived_is_not_the_cause():
    probe = "probe.c:1:10: fatal error: optional.h: No such file or directory"
    failure = failure_of("+CFLAGS=-O2", "+ cc probe.c", probe, "+ cp gone here", "cp: cannot stat 'gone'")
    assert failure.describe().splitlines()[1].strip() == "cp: cannot stat 'gone'"
    assert "CFLAGS" not in failure.describe()


def test_what_pip_and_conda_build_add_after_a_failure_is_left_out():
    cause = "a.h:8:10: fatal error: cublas.h: No such file or directory"
    pip = ["Exception information:", "    status = _inner_run()", "Removed build tracker: '/tmp/a'"]
    assert failure_of(cause, *pip, "Leaving build/test directories:", "  Work:").lines == [cause]
