"""What verification says about the files in a package."""

import json
import subprocess

import pytest

from feedstock_tool.credentials import Secrets
from feedstock_tool.runner.compilers.compiler import WRAPPER_START
from feedstock_tool.runner.failures import Failure
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.verify.package import verify
from tests.support import jobs_of, write

RECIPE = "package:\n  name: a\n  version: 1.4\n"
FROM_SOURCE = RECIPE + "source:\n  path: .\nrequirements:\n  host:\n    - pip\n"


@pytest.fixture
def warnings(here):
    def of(files, recipe=None, **index):
        write("recipe", recipe or {"meta.yaml": RECIPE, "build.sh": "make install"})
        index = {"name": "a", "version": "1.4", "subdir": "linux-64", **index}
        write("package", files | {"info/index.json": json.dumps(index)})
        findings = Findings(job := jobs_of(here / "recipe")[0])
        findings.add(verify(job, here / "package", Secrets([]), []).findings)
        findings.raise_faults()
        return findings.remarks

    return of


@pytest.mark.parametrize("name", ["libk.so", "kernel.bin"])
def test_a_noarch_package_holds_no_compiled_file_of_any_name(warnings, here, name):
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", "made"], input=b"int f;", check=True)
    with pytest.raises(Failure, match=f"holds the compiled file site-packages/a/{name}"):
        warnings({f"site-packages/a/{name}": (here / "made").read_bytes()}, noarch="python", subdir="noarch")


def test_a_package_that_lost_its_version_fails(warnings):
    with pytest.raises(Failure, match=r"holds a-0\.0\.0\.dist-info"):
        warnings({"lib/python3.12/site-packages/a-0.0.0.dist-info/METADATA": ""})


def test_a_helper_beside_the_project_needs_no_version(warnings):
    assert (
        warnings({f"site-packages/{name}/METADATA": "" for name in ("a-1.dist-info", "b-0.0.0.egg-info")})
        == []
    )


def test_only_tests_at_the_top_level_are_reported(warnings):
    assert warnings({"site-packages/a/tests/test_a.py": ""}) == []
    (warning,) = warnings({"site-packages/tests/test_a.py": ""})
    assert "it installs site-packages/tests" in warning


def test_an_empty_metapackage_is_fine(warnings):
    assert warnings({}, {"meta.yaml": RECIPE}) == []


def test_a_script_that_installs_nothing_is_reported(warnings):
    assert warnings({}) == ["a: it is empty: it holds no files, though it has a build script"]
    with pytest.raises(Failure, match="a is empty"):
        warnings({}, {"meta.yaml": FROM_SOURCE, "build.sh": "pip wheel ."})


def test_a_copy_of_a_compiler_s_wrapper_fails(warnings):
    with pytest.raises(Failure, match="bin/cc is a copy of the wrapper"):
        warnings({"bin/cc": WRAPPER_START})
