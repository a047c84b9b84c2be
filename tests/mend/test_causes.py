"""The remedies for what the machine's own tools really print. No package is looked up."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from feedstock_tool.mend.case import Case, Cause, Surroundings
from feedstock_tool.mend.causes import libraries
from feedstock_tool.mend.causes.refused_calls import _following_the_capability
from feedstock_tool.mend.diagnosis import causes_of, next_mends
from feedstock_tool.mend.holders import Holders
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.findings import fault, faults_of
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.verify.libraries import OUTSIDE_THE_RUN_PATH
from feedstock_tool.settings import Matrix, Settings
from tests.projects import metadata
from tests.support import jobs_of, write

RECIPE = "package:\n  name: tern\n  version: '1'\nsource:\n  path: ../../tree\nbuild:\n  number: 0\nrequirements:\n  host:\n    - python\n"
PYTHON = ".".join(map(str, sys.version_info[:2]))


@pytest.fixture
def case(here):
    def of(script, files):
        variants = f'python:\n  - "{PYTHON}"\n  - "3.9"\n'
        write(
            here,
            {
                "tern/recipe/meta.yaml": RECIPE,
                "tern/recipe/build.sh": "make",
                "tern/recipe/conda_build_config.yaml": variants,
            },
        )
        write(here / "tree", files)
        with (here / "log").open("w") as log:
            assert subprocess.call(["bash", "-c", script], cwd=here / "tree", stdout=log, stderr=log)
        job = next(job for job in jobs_of(here / "tern") if job.python == PYTHON)
        faults = faults_of(Failure(Stage.COMPILE, "it failed"))
        result = Result(job, Status.FAILED, log=here / "log", failure=Stage.COMPILE, faults=faults)
        return Case(result, Surroundings(Settings(here), Matrix(), {}, Holders([]), here))

    return of


@pytest.mark.parametrize(
    ("script", "text", "kind", "subject"),
    [
        ("cc -c -xc a", "#include <shore/sand.h>", "header", "shore/sand.h"),
        ("cc -xc a -lshore", "int main() {}", "library", "shore"),
        ("shore-config --libs", "", "program", "shore-config"),
        ("make -f a", "all:\n\tshore-config", "program", "shore-config"),
        (f"{sys.executable} a", "import subprocess\nsubprocess.run(['shore'])", "program", "shore"),
        (f"{sys.executable} a", "import shore.sand", "module", "shore"),
    ],
)
def test_what_is_missing(case, script, text, kind, subject):
    first = next(iter(causes_of(case(script, {"a": text}))))
    assert (first.kind, first.subject) == (kind, subject)


@pytest.mark.parametrize(
    ("script", "files", "line"),
    [
        (
            "make",
            {
                "Makefile": "all:\n\tc++ -std=c++11 -c a.cpp",
                "a.cpp": "#include <optional>\nstd::optional<int> a;",
            },
            r'''%\117%g' "${SRC_DIR}/Makefile"''',
        ),
        (
            "c++ -std=c++17 -c a.cpp",
            {"a.cpp": "void f() throw(int);"},
            'export CXXFLAGS="${CXXFLAGS:-} -std=c++14"',
        ),
        ("cc -Wall -Werror -c a.c", {"a.c": "void f(void) { int unused; }"}, "-Wno-error=unused-variable"),
        (
            "cc -Wframe-larger-than=1 -Werror -c a.c",
            {"a.c": "void f(int a) { f(a); }"},
            '=frame-larger-than="',
        ),
        (
            f"{sys.executable} -m pip install --dry-run --no-deps --no-build-isolation .",
            {
                "a/__init__.py": "",
                "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = "<3.10"\n[build-system]\nrequires = []\nbuild-backend = "hatchling.build"',
            },
            "skip: true  # [py>=310]",
        ),
        (
            f"{sys.executable} setup.py",
            {"setup.py": "import os\nos.environ['PYTHON_ROOT']"},
            'export PYTHON_ROOT="${PREFIX}"',
        ),
        (
            f"{sys.executable} setup.py",
            {"setup.py": "open('requirements.txt')", "PKG-INFO": metadata("tern", "1", ["gull>=2", "auk"])},
            """printf '%s\\n' 'gull>=2' auk >"${SRC_DIR}/requirements.txt\"""",
        ),
        (
            f"{sys.executable} setup.py",
            {"setup.py": "open('README.md')", "PKG-INFO": metadata("tern", "1")},
            'PKG-INFO" >"${SRC_DIR}/README.md"',
        ),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_the_remedy(case, script, files, line):
    failed = case(script, files)
    (mend,) = next_mends(failed, failed.job.feedstock, ())
    assert line in mend.diff


@pytest.mark.parametrize(
    "code",
    [
        "open('weights.bin')",
        "open('requirements/device.txt')",
        "open('shore/VERSION')",
        "import os\nos.environ['SHORE_MODE']",
        "import os\nos.environ['TERN_BUILD_DIR']",
        "import os\nos.environ['USE_SYSTEM_INCLUDE']",
        "raise SystemExit(\"requires a different Python: 3.11.1 not in '>=3.9,!=3.11.*'\")",
    ],
)
def test_nothing_is_made_up(case, code):
    failed = case(f"{sys.executable} setup.py", {"setup.py": code, "PKG-INFO": metadata("tern", "1")})
    assert causes_of(failed)
    assert next_mends(failed, failed.job.feedstock, ()) == []


def test_a_name_that_the_source_does_not_declare_is_not_rendered(case):
    failed = case(
        "false", {"pyproject.toml": '[project]\nname = "tern"\nversion = "1"\ndependencies = ["gull"]'}
    )
    recipe = failed.job.feedstock.recipe
    recipe.write_text(recipe.read_text() + "    - gull\n    - shore\n")
    for name, summaries in (("gull", ["render gull"]), ("shore", [])):
        job = jobs_of(recipe)[0]
        result = Result(
            job, Status.FAILED, problem=f"No candidates were found for {name} *.", failure=Stage.SOLVE
        )
        assert [
            m.remedy.summary for m in next_mends(Case(result, failed.around), job.feedstock, ())
        ] == summaries


def test_an_old_torch_extension_dispatches_on_the_scalar_type(case, here):
    """The message is that of nvcc 13.0 with pytorch 2.11."""
    printed = 'k.cu(845): error: no suitable conversion function from "const at::DeprecatedTypeProperties" to "c10::ScalarType" exists'
    old = 'AT_DISPATCH_FLOATING_TYPES(U.type(), "f", [&] { x.type(); });'
    new = old.replace("U.type", "U.scalar_type")
    failed = case("cat printed; false", {"printed": printed, "k.cu": old})
    (mend,) = next_mends(failed, failed.job.feedstock, ())
    variables = {"SRC_DIR": str(here / "tree"), "PATH": os.defpath}
    subprocess.run(["bash", "-ec", mend.remedy.steps[0].commands[0]], env=variables, check=True)
    assert (here / "tree/k.cu").read_text() == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            'set(CMAKE_CUDA_ARCHITECTURES 70 75 CACHE STRING "")',
            'set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "")',
        ),
        ('set(CMAKE_CUDA_ARCHITECTURES "70;75-real")', 'set(CMAKE_CUDA_ARCHITECTURES "90")'),
        (
            "-gencode arch=compute_80,code=[sm_80,compute_80] src/sm_80/a.cu",
            "-gencode arch=compute_90,code=[sm_90,compute_90] src/sm_80/a.cu",
        ),
        ('"-arch", "sm_70"', '"-arch", "sm_90"'),
    ],
)
def test_only_the_targets_of_a_build_file_change(case, here, old, new):
    failed = case("false", {"CMakeLists.txt": old})
    remedy = next(_following_the_capability(failed, Cause("targets", "", "")))
    variables = {"SRC_DIR": str(here / "tree"), "cuda_arch": "9.0", "PATH": os.defpath}
    subprocess.run(["bash", "-ec", "\n".join(remedy.steps[0].commands)], env=variables, check=True)
    assert (here / "tree/CMakeLists.txt").read_text() == new


def test_a_library_that_only_lies_outside_the_run_path_is_not_taken_from_another_package(case):
    failed = case("false", {"a": ""})

    def subjects(problem):
        found = fault(f"bin/tern {problem}", name="missing-library", subject="libshore.so")
        result = replace(failed.result, failure=Stage.VERIFY, faults=[found])
        return [cause.subject for cause in libraries.causes(Case(result, failed.around))]

    assert subjects("needs libshore.so, which the package's environment lacks") == ["libshore.so"]
    assert subjects(f"does not find libshore.so, as lib/tern {OUTSIDE_THE_RUN_PATH}") == []
