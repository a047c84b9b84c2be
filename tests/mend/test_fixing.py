"""`build --fix` on real builds, with packages from conda-forge."""

import re
import shutil
from pathlib import Path

import pytest

from tests.projects import sdist
from tests.site import serving
from tests.support import ROOT, write

pytestmark = pytest.mark.conda

RECIPE = """
package:
  name: tern
  version: "1"
source:
  path: ../../../tree
build:
  number: 0
requirements:
  build:
    - {dollar}{{{{ compiler('c') }}}}
    - {dollar}{{{{ stdlib('c') }}}}
about:
  license: MIT
  license_file: LICENSE
"""
PYTHON_RECIPE = """
package:
  name: tern
  version: "1"
source:
  path: ../../../tree
build:
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation
requirements:
  host:
    - python 3.12.*
    - pip
    - setuptools
  run:
    - python 3.12.*
tests:
  - python:
      imports: [tern]
"""


def feedstock(script, files, name="recipe.yaml"):
    recipe = RECIPE.format(dollar="$" * (name == "recipe.yaml"))
    write("feedstocks/tern/recipe", {name: recipe, "build.sh": f"set -e\nmkdir -p $PREFIX/lib\n{script}\n"})
    write("tree", {"LICENSE": "", **files})


def texts():
    return {path.name: path.read_text() for path in Path("feedstocks/tern").rglob("*") if path.is_file()}


def one_job(tool, *arguments):
    (job,) = tool("build", "--output-format", "json", *arguments).json
    return job


def edits(job):
    return [edit["edit"] for edit in job["edits"]]


@pytest.mark.parametrize("name", ["meta.yaml", "recipe.yaml"])
def test_a_failure_shows_its_remedy_and_fix_applies_it(tool, name):
    files = {"a.c": "#include <bzlib.h>\nconst char *f(void) { return BZ2_bzlibVersion(); }"}
    feedstock("$CC $CFLAGS $LDFLAGS -shared a.c -lbz2 -o $PREFIX/lib/liba.so", files, name)
    before, shown = texts(), tool("build")
    assert shown.status == 1
    assert "+    - bzip2" in shown.out
    assert texts() == before
    job = one_job(tool, "--fix")
    assert (job["status"], edits(job)) == ("built", ["add bzip2 to `host`"])
    assert "holds include/bzlib.h" in job["edits"][0]["evidence"][1]
    assert "  host:\n    # The source includes bzlib.h.\n    - bzip2\n" in texts()[name]


def test_one_fault_after_another_is_mended(tool):
    cmake = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nfind_package(ZLIB REQUIRED)\nadd_library(a SHARED a.c)\n"
    cmake += "target_compile_options(a PRIVATE -march=native)\ninstall(TARGETS a)\n"
    feedstock(
        "cmake $CMAKE_ARGS -GNinja -B b; ninja -C b install", {"a.c": "int f;", "CMakeLists.txt": cmake}
    )
    Path("tree/LICENSE").rename("tree/COPYING.txt")
    job = one_job(tool, "--fix")
    assert job["status"] == "built", job["problem"]
    assert set(edits(job)) >= {
        "add zlib to `host`",
        "take -march=native out of the source",
        "name COPYING.txt in place of LICENSE",
    }


def test_the_machine_s_compiler_gives_way_to_conda_s(tool):
    feedstock("${CC:-cc} a.c -o $PREFIX/lib/program", {"a.c": "int main(void) { return 0; }"})
    recipe = Path("feedstocks/tern/recipe/recipe.yaml")
    recipe.write_text(re.sub(r"(?s)requirements:.*?(?=about)", "", recipe.read_text()))
    job = one_job(tool, "--fix")
    assert (job["status"], edits(job)) == ("built", ["add compiler('c') and stdlib('c') to `build`"])
    assert "needs glibc" in job["edits"][0]["evidence"][0]


def test_a_lacking_cxx_compiler_is_not_made_up_for_by_its_library(tool):
    source = "#include <new>\nint *f() { return new int; }"
    feedstock("${CXX:-g++} -shared -fPIC a.cpp -o $PREFIX/lib/liba.so", {"a.cpp": source})
    assert edits(one_job(tool, "--fix")) == ["add compiler('cxx') to `build`"]


def test_what_does_not_help_is_taken_back(tool):
    """The header is only a probe's, and the fault that follows has no remedy."""
    feedstock("$CC $CFLAGS -c a.c || true\necho 'it is broken'; exit 1", {"a.c": "#include <bzlib.h>"})
    before, job = texts(), one_job(tool, "--fix")
    assert "it is broken" in job["problem"]
    assert (edits(job), texts()) == ([], before)


def test_no_package_is_added_for_its_name_alone(tool):
    feedstock("$CC $CFLAGS -c a.c", {"a.c": "#include <zlib/absent.h>"})
    assert one_job(tool)["remedies"] == []


def test_the_rounds_have_a_limit(tool):
    feedstock("$CC $CFLAGS -c a.c", {"a.c": "#include <bzlib.h>\n#include <zlib.h>"})
    job = one_job(tool, "--fix", "--fix-rounds", "1")
    assert (job["status"], edits(job)) == ("failed", ["add bzip2 to `host`"])
    assert "--fix-rounds" in job["warnings"][0]


def test_python_requirements_go_where_they_are_needed(tool):
    setup = "import toml, setuptools\nsetuptools.setup(name='tern', version='1', py_modules=['tern'], install_requires=['idna>=3'])"
    write("tree", {"setup.py": setup, "tern.py": "import six"})
    write("feedstocks/tern/recipe", {"recipe.yaml": PYTHON_RECIPE})
    job = one_job(tool, "--fix")
    assert job["status"] == "built", job["problem"]
    assert edits(job) == ["add toml to `host`", "add six to `run`", "require idna >=3 in `run`"]


@pytest.mark.parametrize(
    "options", [["--fix", "--dry-run"], ["--fix-rounds", "3"], ["--fix", "--fix-time", "soon"]]
)
def test_wrong_usage(tool, options):
    feedstock("true", {})
    assert tool("build", *options).status == 2


def test_a_noarch_package_that_compiles(tool):
    setup = "from setuptools import *\nsetup(name='tern', version='1', py_modules=['tern'], ext_modules=[Extension('_a', ['a.c'])])"
    write("tree", {"setup.py": setup, "tern.py": "", "a.c": "int a;"})
    write("feedstocks/tern/recipe", {"recipe.yaml": PYTHON_RECIPE})
    job = one_job(tool, "--fix")
    assert job["status"] == "built", job["problem"]
    assert job["packages"][0].startswith("output/linux-64/")
    assert "compiler('c')" in texts()["recipe.yaml"]


def test_targets_are_mended_by_rehearsals_and_the_edit_survives_a_render(tool, with_cuda_arch):
    shutil.copytree(ROOT / "examples", "specs")
    render = [
        "render",
        "specs",
        "--python",
        "3.12",
        "--cuda",
        "12.9",
        "--capabilities",
        "9.0",
        "--recipe-format",
        "v1",
    ]
    assert tool(*render).status == 0
    script = Path("feedstocks/tiny-saxpy/recipe/build.sh")
    script.write_text(script.read_text() + "make\n")
    write(
        "specs/tiny-saxpy/source",
        {"Makefile": "all:\n\tnvcc -gencode arch=compute_80,code=sm_80 -c kernel.cu\n"},
    )
    job = one_job(tool, "--fix", "--rehearse")
    assert (job["status"], edits(job)) == ("rehearsed", ["compile for the job's capability"]), job["problem"]
    tool(*render, "--capabilities", "8.6,9.0")
    assert "The source chooses nvcc's targets" in script.read_text()


def test_of_the_declared_build_requirements_only_the_one_that_helps_is_added(tool):
    project = "[build-system]\nrequires = ['setuptools', 'idna', 'setuptools-scm']\n"
    project += (
        "[project]\nname = 'tern'\ndynamic = ['version']\n[tool.setuptools_scm]\nfallback_version = '1'\n"
    )
    write("tree", {"pyproject.toml": project, "tern.py": ""})
    write("feedstocks/tern/recipe", {"recipe.yaml": PYTHON_RECIPE})
    job = one_job(tool, "--fix")
    assert (job["status"], edits(job)) == ("built", ["add setuptools-scm to `host`"]), job["problem"]


def test_an_edit_that_was_not_needed_goes_once_another_helps(tool):
    script = (
        "$CC $CFLAGS -c a.c || failed=1\n$CC $CFLAGS -c probe.c || true\ntest -z $failed\ncp a.o $PREFIX/lib"
    )
    feedstock(script, {"a.c": "#include <bzlib.h>", "probe.c": "#include <zstd.h>"})
    job = one_job(tool, "--fix")
    assert (job["status"], edits(job)) == ("built", ["add bzip2 to `host`"])


def test_an_edit_that_breaks_what_compiled_is_taken_back(tool):
    files = {"new.cpp": "#include <optional>\nstd::optional<int> a;", "old.cpp": "void f() throw(int);"}
    feedstock("$CC $CXXFLAGS -xc++ -c new.cpp; $CC $CXXFLAGS -xc++ -c old.cpp", files)
    recipe = Path("feedstocks/tern/recipe/recipe.yaml")
    recipe.write_text(recipe.read_text().replace("compiler('c')", "compiler('cxx')"))
    before, result = texts(), tool("build", "--fix")
    assert "trying to set CXXFLAGS" in result.err
    assert (result.status, texts()) == (1, before)


def test_a_module_of_the_source_is_not_taken_from_a_namesake(tool):
    write(
        "tree",
        {
            "setup.py": "import setuptools\nsetuptools.setup(name='tern', version='1', py_modules=[])",
            "six.py": "",
        },
    )
    write("feedstocks/tern/recipe", {"recipe.yaml": PYTHON_RECIPE.replace("[tern]", "[six]")})
    job = one_job(tool)
    assert "No module named 'six'" in job["problem"]
    assert job["remedies"] == []


def test_a_script_that_insists_on_gcc_gets_conda_s(tool):
    feedstock("gcc a.c -o $PREFIX/lib/program", {"a.c": "int main(void) { return 0; }"})
    job = one_job(tool, "--fix")
    assert (job["status"], edits(job), job["warnings"]) == ("built", ["make gcc conda's compiler"], [])


def test_host_is_brought_within_the_range_in_run(tool):
    feedstock("touch $PREFIX/lib/a", {})
    recipe = Path("feedstocks/tern/recipe/recipe.yaml")
    listed = "requirements:\n  host:\n    - lz4-c\n    - zlib\n  run:\n    - lz4-c <1.10\n    - zlib <1.3\n"
    recipe.write_text(re.sub(r"(?s)requirements:.*?(?=about)", listed, recipe.read_text()))
    job = one_job(tool, "--fix")
    assert job["status"] == "built", job["problem"]
    assert sorted(edits(job)) == ["require lz4-c <1.10 in `host`", "require zlib <1.3 in `host`"]


@pytest.fixture
def with_open_question(tool, monkeypatch, with_cuda_arch):
    """Renders a project of a local index, whose setup.py runs a script that the survey cannot follow."""

    def render(script):
        setup = "import os, setuptools\nos.system('sh kernels.sh')\n"
        setup += (
            "setuptools.setup(name='tern', version='1.4.0', packages=['tern'], package_data={'': ['*.o']}, "
        )
        setup += "ext_modules=[setuptools.Extension('_a', ['a.c'])])"
        files = {"setup.py": setup, "kernels.sh": script, "a.c": "int a;", "k.cu": "__global__ void k() {}"}
        sdist(site, files=files)
        matrix = ["--python", "3.12", "--cuda", "12.9", "--capabilities", "9.0", "--recipe-format", "v1"]
        assert "whether its build compiles them" in tool("render", "pypi:tern", *matrix).out

    with serving() as site:
        monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/simple/")
        monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
        yield render


def test_a_rehearsal_settles_whether_the_build_uses_cuda(tool, with_open_question):
    """The build goes on after its kernels have failed, so only its output tells what they lack."""
    with_open_question("python -c 'import toml' && nvcc -arch=sm_90 -c k.cu -o tern/k.o")
    job = one_job(tool, "--fix", "--rehearse")
    assert edits(job) == ["render with --set cudaSupport=true", "add toml to `host`"], job["problem"]
    assert job["status"] == "rehearsed"
    assert job["edits"][0]["evidence"][1] == "with a toolkit, the build compiles k.cu"
    before = texts()
    assert (tool("render", "pypi:tern").status, texts()) == (0, before)


def test_the_question_stays_open_where_the_build_leaves_cuda_alone(tool, with_open_question):
    with_open_question("true")
    before, job = texts(), one_job(tool, "--fix", "--rehearse")
    assert "whether its build compiles them" in job["problem"]
    assert "with a toolkit, its rehearsal failed before it used CUDA" in job["problem"]
    assert (edits(job), texts()) == ([], before)


def test_what_the_package_itself_uses_goes_into_run_and_not_into_its_tests(tool):
    setup = "import setuptools\nsetuptools.setup(name='tern', version='1', py_modules=['tern'], scripts=['tern-sum'])"
    module = "import importlib\ndef f(): importlib.import_module('toolz')"
    write("tree", {"setup.py": setup, "tern.py": module, "tern-sum": "#!/bin/bash\ndatamash --version\n"})
    tests = "  - script:\n      - python -c 'import tern; tern.f(); import idna'\n      - tern-sum\n"
    write("feedstocks/tern/recipe", {"recipe.yaml": PYTHON_RECIPE + tests})
    assert edits(one_job(tool, "--fix")) == [
        "add toolz to `run`",
        "add idna to `test`",
        "add datamash to `run`",
    ]
