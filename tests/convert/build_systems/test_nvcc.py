"""Scripts and Makefiles that call nvcc by themselves."""

from tests.convert.support import KERNEL, capabilities, job_for, open_messages, pip_environment
from tests.support import texts

SCRIPT = """
import os, subprocess
home = os.environ["CUDAHOME"]
subprocess.check_call(["nvcc", "-shared", "k.cu", "-o", "tern/libk.so"])
"""


def test_nvcc_is_told_the_capability_through_the_environment(surveyed, here):
    assert surveyed({"setup.py": SCRIPT, "k.cu": KERNEL})["open_items"] == []
    assert capabilities() == ["8.0", "9.0"]
    given = pip_environment(job_for("9.0"), here, {"../build/bin/nvcc": ""})
    assert given["NVCC_APPEND_FLAGS"].split() == [
        f"-gencode=arch=compute_90,code={kind}_90" for kind in ("sm", "compute")
    ]
    assert (here / given["CUDAHOME"] / "bin/nvcc").exists()


def test_the_targets_of_a_makefile_follow_the_capability(surveyed, here):
    files = {
        "setup.py": 'import subprocess\nsubprocess.run(["make", "-C", "lib"])',
        "lib/Makefile": "SM ?= 35\nk.so: k.cu\n\t/usr/local/cuda/bin/nvcc -arch=sm_$(SM) -shared k.cu\n",
        "lib/k.cu": KERNEL,
    }
    surveyed(files)
    assert "make" in texts(job_for("8.0"), "build")
    pip_environment(job_for("8.0"), here, files)
    assert f"{here}/build/cuda-home/bin/nvcc -arch=sm_80 " in (here / "work/lib/Makefile").read_text()


def test_a_variable_that_fills_in_the_target_is_set(surveyed, here):
    script = SCRIPT + 'card = os.environ.get("TERN_CC")\nflags = ["-code=sm_%s" % card]\n'
    assert surveyed({"setup.py": script, "k.cu": KERNEL})["open_items"] == []
    assert pip_environment(job_for("9.0"), here)["TERN_CC"] == "90"


def test_a_fat_build_of_fixed_targets_is_open(surveyed):
    files = {"setup.py": SCRIPT.replace('"-shared"', '"-arch=sm_70"'), "k.cu": KERNEL}
    (message,) = open_messages(surveyed(files, "", "--layout", "fat"))
    assert "setup.py:3 fixes the targets" in message


def test_targets_that_a_loop_takes_from_a_variable_are_not_fixed(surveyed, here):
    loop = 'cards = os.environ["TERN_CARDS"].split(";")\nflags = [f"-code=sm_{card}" for card in cards]\n'
    assert surveyed({"setup.py": SCRIPT + loop, "k.cu": KERNEL}, "", "--layout", "fat")["open_items"] == []
    assert 'export TERN_CARDS="80;90"' in next(here.glob("feedstocks/*/recipe/build.sh")).read_text()
