"""`build --fix` on real builds, with packages from conda-forge."""

import shutil
from pathlib import Path

import pytest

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
