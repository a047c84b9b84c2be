"""The remedies for what the machine's own tools really print. No package is looked up."""

import subprocess
import sys

import pytest

from feedstock_tool.mend.case import Case, Surroundings
from feedstock_tool.mend.diagnosis import causes_of, next_mends
from feedstock_tool.mend.holders import Holders
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.findings import faults_of
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.settings import Matrix, Settings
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
            f"{sys.executable} -m pip install --dry-run --no-deps --no-build-isolation .",
            {
                "a/__init__.py": "",
                "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = "<3.10"\n[build-system]\nrequires = []\nbuild-backend = "hatchling.build"',
            },
            "skip: true  # [py>=310]",
        ),
    ],
    ids=["an old standard", "a new standard", "a warning", "a new Python"],
)
def test_the_remedy(case, script, files, line):
    failed = case(script, files)
    (mend,) = next_mends(failed, failed.job.feedstock, ())
    assert line in mend.diff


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
