"""What the survey makes of a project that has no spec to fall back on."""

import pytest

from tests.convert.support import KERNEL, capabilities, job_for, jobs, open_messages, pip_environment
from tests.site import tarball
from tests.support import texts, write

SETUP = "import os, torch\nfrom setuptools import *\n{}\nsetup(name='tern', version='1', license='MIT', ext_modules=[{}])\n"
TORCH = "torch.utils.cpp_extension.CUDAExtension('t', ['k.cu'], include_dirs=['third_party/tiles'])"


@pytest.fixture
def rendered(tool, here):
    def run(files):
        write(here, {"tern.tar.gz": tarball(files)})
        matrix = ["--cuda", "12.9", "--capabilities", "9.0", "--python", "3.12"]
        return tool("render", "tern.tar.gz", *matrix, "--output-format", "json").json[0]

    return run


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {".gitmodules": "[submodule]\n  path = third_party/tiles\n"},
            "lacks the submodule third_party/tiles",
        ),
        (
            {
                ".gitattributes": "*.bin filter=lfs",
                "tern/w.bin": "version https://git-lfs.github.com/spec/v1",
            },
            "tern/w.bin, which is in Git LFS",
        ),
        (
            {
                "setup.py": SETUP.format(
                    "for n in range(torch.cuda.device_count()):\n  a = torch.cuda.get_device_capability(n)\nassert a",
                    TORCH,
                )
            },
            "asks the builder's own card",
        ),
        ({"setup.py": SETUP.format("", "Extension('t', ['t.c'])")}, "whether its build compiles them"),
        (
            {
                "setup.py": SETUP.format("os.system(f'''\ncd b\ncmake {flags}\n''')", ""),
                "CMakeLists.txt": 'set(AT "https://a.example/a.zip")\nFetchContent_Declare(a URL "${AT}")',
            },
            "CMakeLists.txt:2 downloads more code",
        ),
    ],
)
def test_what_cannot_be_settled_is_open(rendered, files, said):
    result = rendered({"setup.py": SETUP.format("", TORCH), "k.cu": KERNEL} | files)
    assert said in str(open_messages(result))


@pytest.mark.parametrize(
    ("code", "kernels", "needs_nvcc"),
    [
        ("load_inline('a', cuda_sources=[text])", "tern/k.cuh", True),
        ("try: load('a', ['k.cu'])\nexcept OSError: load('a', ['dummy.cpp'])", "tern/k.cu", True),
        ("try: load('a', ['k.cu'])\nexcept OSError: pass", "tern/k.cu", False),
    ],
)
def test_kernels_that_are_compiled_when_used(rendered, code, kernels, needs_nvcc):
    module = f"from torch.utils.cpp_extension import *\n{code}"
    rendered({"setup.py": SETUP.format("", ""), "tern/ops.py": module, kernels: KERNEL})
    assert ("cuda-nvcc" in texts(jobs()[0], "run")) == needs_nvcc


def test_a_linked_setup_py_is_read(rendered):
    rendered({"setup.py@": "python/real.py", "python/real.py": SETUP.format("", TORCH), "k.cu": KERNEL})
    assert capabilities() == ["9.0"]


def test_cmake_gets_cuda_from_pytorch(rendered):
    lists = "project(t CXX)\nfind_package(Torch REQUIRED)\nadd_library(t k.cu)"
    rendered({"setup.py": SETUP.format("run(['cmake'])", ""), "CMakeLists.txt": lists, "k.cu": KERNEL})
    assert capabilities() == ["9.0"]


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": SETUP.format("", "Extension('t', ['t.c'])"), "t.c": "#include <cuda_runtime_api.h>"},
        {"setup.py": SETUP.format("", TORCH), "k.cu": "int version() { return CUDA_VERSION; }"},
    ],
)
def test_without_kernels_one_build_serves_every_card(rendered, files):
    assert rendered(files)["open_items"] == []
    (job,) = jobs()
    assert (job.toolkit, job.capability, "cuda-cudart-dev" in texts(job, "host")) == ("12.9", None, True)


def test_a_variable_is_spelled_as_the_script_parses_it_and_overrides_its_list(rendered, here):
    script = """
def flags():
    if (arch := os.getenv("TERN_CUDA_ARCH", "")) or os.getenv("TERN_CUDA_ARCH"):
        return float(arch)
    return ["-arch=sm_100f"]
flags()
"""
    files = {"setup.py": SETUP.format(script, TORCH), "k.cu": KERNEL}
    assert rendered(files)["open_items"] == []
    assert pip_environment(job_for("9.0"), here, files)["TERN_CUDA_ARCH"] == "9.0"


def test_options_for_the_builder_s_machine_are_taken_out(rendered, here):
    flags = "run(['cmake', os.environ['CMAKE_ARGS']]); f = ['-march=native', '-D_GLIBCXX_USE_CXX11_ABI=0']"
    files = {"setup.py": SETUP.format(flags, ""), "CMakeLists.txt": 'option(TERN_NATIVE "Fast" ON)'}
    rendered(files)
    assert "-DTERN_NATIVE=OFF" in pip_environment(jobs()[0], here, files)["CMAKE_ARGS"]
    assert "'-mtune=generic', '-D_GLIBCXX_USE_CXX11_ABI=1'" in (here / "work/setup.py").read_text()
