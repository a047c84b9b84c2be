"""What the source adds to a recipe, whichever build system it has."""

import json

import pytest

from tests.convert.support import KERNEL, capabilities, job_for, jobs, open_messages, pip_environment
from tests.site import tarball
from tests.support import pure_spec, texts, write

JIT = {
    "setup.py": 'setup(package_data={"tern": ["*.cu"]})',
    "tern/__init__.py": "",
    "tern/k.cu": KERNEL,
    "tern/jit.py": 'import subprocess\nsubprocess.run(["nvcc", "--cubin", "k.cu"])',
}
ABI3 = """
setup(
    ext_modules=[Extension("tern._c", ["c.c"], py_limited_api=%s)],
    options={"bdist_wheel": {"py_limited_api": "cp39"}},
)
"""


def test_kernels_for_run_time_get_a_compiler_and_no_matrix(surveyed):
    surveyed(JIT)
    (job,) = jobs()
    assert job.capability is None
    assert "cuda-nvcc" in texts(job, "run")


def test_asking_nvcc_for_its_version_is_no_compilation(surveyed):
    surveyed(JIT | {"tern/jit.py": 'import subprocess\nsubprocess.run(["nvcc", "--version"])'})
    assert "cuda-nvcc" not in texts(jobs()[0], "run")


def test_cuda_files_that_an_unknown_build_may_compile_are_open_until_the_user_decides(surveyed):
    files = {"setup.py": "setup(ext_modules=found())", "src/k.cu": KERNEL}
    (message,) = open_messages(surveyed(files))
    assert "CUDA files, such as src/k.cu" in message
    assert surveyed(files, "", "--set", "cudaSupport=true")["open_items"] == []
    assert capabilities() == ["8.0", "9.0"]


def test_kernels_among_the_examples_do_not_count(surveyed):
    result = surveyed({"setup.py": "setup(ext_modules=found())", "examples/k.cu": KERNEL})
    assert result["open_items"] == []
    assert capabilities() == [None]


def test_a_script_that_runs_a_compiler_is_not_noarch(surveyed):
    surveyed({"setup.py": 'import subprocess\nsubprocess.check_call(["cc", "-shared", "k.c"])'})
    assert "c_compiler" in jobs()[0].outputs[0].toolchain


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_limited_api_extension_is_built_once(surveyed, tool, format):
    surveyed({"setup.py": ABI3 % True}, "", "--python", "3.11,3.12,3.13", "--recipe-format", format)
    (job,) = jobs()
    assert job.python == "3.11"
    assert "python-abi3" in texts(job, "host")
    assert "version_independent: true" in job.feedstock.recipe.read_text()
    assert tool("lint").status == 0


def test_an_extension_beyond_the_limited_api_is_built_for_each_python(surveyed):
    surveyed({"setup.py": ABI3 % False}, "", "--python", "3.12,3.13")
    assert [job.python for job in jobs()] == ["3.12", "3.13"]


def test_a_free_threaded_python_has_no_limited_api(surveyed):
    result = surveyed({"setup.py": ABI3 % True}, "", "--python", "3.14,3.14t")
    assert [job.python for job in jobs()] == ["3.14"]
    assert "Python 3.14t" in [warning["subject"] for warning in result["warnings"]]


def test_the_source_of_another_release_is_refused(surveyed):
    assert "--source gives auk 2.0" in surveyed({"PKG-INFO": "Name: auk\nVersion: 2.0\n"})["error"]["message"]


def test_a_cuda_library_s_wheel_becomes_conda_s_package(surveyed):
    surveyed({"PKG-INFO": "Name: tern\nRequires-Dist: nvidia-cublas-cu12>=12.1\n"})
    assert "libcublas >=12.1" in texts(jobs()[0], "run")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('os.system("cd k; python setup_cuda.py install")', "CUDA files, such as k/k.cu"),
        ('check_call(("cmake", "."))', "setup.py:1 needs CMakeLists.txt"),
    ],
)
def test_a_script_that_builds_elsewhere_is_not_taken_for_pure_python(surveyed, script, cause):
    assert cause in " ".join(open_messages(surveyed({"setup.py": script, "k/k.cu": KERNEL})))
    assert jobs()[0].outputs[0].noarch == ""


def test_the_licences_of_vendored_code_go_into_the_package(surveyed):
    names = [
        "LICENSE",
        "third_party/fmt/LICENSE.rst",
        "third_party/fmt/fmt.h",
        "docs/theme/LICENSE",
        "docs/theme/a.h",
    ]
    surveyed({"setup.py": ABI3 % False} | dict.fromkeys(names, ""))
    assert jobs()[0].document["about"]["license_file"].texts == ["LICENSE", "third_party/fmt/LICENSE.rst"]


def test_top_level_tests_are_removed(surveyed, here):
    surveyed({"setup.py": "setup(packages=find_packages())", "tests/__init__.py": ""})
    pip_environment(jobs()[0], here, {"../prefix/site-packages/tests/__init__.py": ""})
    assert not (here / "prefix/site-packages/tests").exists()


def test_pip_check_does_not_miss_conda_s_ninja(surveyed):
    surveyed({"PKG-INFO": "Name: tern\nRequires-Dist: ninja\n"})
    assert "ninja" in texts(jobs()[0], "run")
    assert "remove_requirements ninja" in jobs()[0].folder.text("build.sh")


def test_the_evidence_is_kept_with_its_place_and_serves_a_later_render(surveyed, tool, here):
    surveyed(JIT)
    stored = json.loads((here / "feedstocks/tern/.feedstock-tool/upstream.json").read_text())
    assert {"kind": "run-time-compiler", "value": "nvcc", "file": "tern/jit.py", "line": 2} in stored[
        "survey"
    ]["findings"]
    assert tool("render", "tern.nix", "--check").status == 0


@pytest.mark.parametrize(
    "content", [b"", b"<html>", tarball(JIT)[:100]], ids=["empty", "a web page", "cut short"]
)
def test_an_archive_that_cannot_be_read_leaves_the_feedstock_as_it_was(surveyed, tool, here, content):
    surveyed(JIT)
    (here / "cut.tar.gz").write_bytes(content)
    result = tool("render", "tern.nix", "--source", "tern=cut.tar.gz")
    assert result.status == 1
    assert "cannot read the source" in result.err
    assert tool("render", "tern.nix", "--check").status == 0


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "print 'old'", "CMakeLists.txt": 'if(\nendif()))\nelse()\ninclude(CMakeLists)\n"open'},
        {
            "CMakeLists.txt": "function(f)\nf()\nf()\nendfunction()\nf()\nadd_subdirectory(.)",
            "k.cu": "#if (\n#endif\n#endif",
        },
        {
            "setup.py": "x = " + "(" * 500 + ")" * 500,
            "a.c": b"\xff\xfe#include <",
            "pyproject.toml": "tool = 1",
        },
    ],
)
def test_malformed_build_files_say_nothing(surveyed, files):
    assert "error" not in surveyed(files)


def test_a_file_s_name_stays_text_in_the_script(surveyed, here):
    name = "a $(touch made) `touch made`/Makefile"
    files = {"setup.py": 'subprocess.run(["make"])', name: "k: k.cu\n\tnvcc -arch=sm_35 k.cu", "k.cu": KERNEL}
    surveyed(files)
    pip_environment(job_for("8.0"), here, files)
    assert "sm_80" in (here / "work" / name).read_text()
    assert not (here / "work/made").exists()


def test_poetry_s_bounds_for_each_python_are_kept(surveyed):
    project = """
        [tool.poetry.dependencies]
        python = "^3.9"
        numpy = [{ version = "^1.24", python = "<3.12" }, { version = ">=2.1", python = ">=3.12" }]
        scipy = { version = "~1.9", markers = "sys_platform == 'linux'" }
        uvicorn = { version = "*", extras = ["standard"] }
    """
    surveyed({"pyproject.toml": project}, "", "--python", "3.11,3.12")
    old, new = (set(texts(job, "run")) for job in jobs())
    assert {"numpy >=1.24,<2.0", "scipy >=1.9,<1.10", "uvicorn-standard"} <= old
    assert "numpy >=2.1" in new


def test_a_deprecated_licence_identifier_becomes_the_current_one(tool, here):
    write(here, {"tern.nix": pure_spec(src="./source").replace("meta.license = lib.licenses.mit;", "")})
    write(here, {"source/PKG-INFO": "Name: tern\nLicense: GPL-3.0\n"})
    tool("render", "tern.nix")
    assert jobs()[0].document["about"]["license"].text == "GPL-3.0-only"


def test_a_local_source_stands_in_for_any_repository(tool, here):
    source = 'src = fetchgit { url = "https://example.org/tern"; rev = "v1.4.0"; hash = ""; };'
    spec = f'{{ buildPythonPackage, fetchgit }}: buildPythonPackage {{ pname = "tern"; version = "1.4.0"; {source} }}'
    write(here, {"tern.nix": spec, "tree/setup.py": "setup(install_requires=['numpy>=2'])"})
    tool("render", "tern.nix", "--source", "tern=tree")
    tool("render", "tern.nix")
    assert "numpy >=2" in texts(jobs()[0], "run")
