"""What a package must not hold."""

import subprocess

import pytest

from feedstock_tool.runner.failures import Failure
from feedstock_tool.runner.findings import Findings
from feedstock_tool.runner.verify.contents import check_contents
from tests.support import jobs_of, write


@pytest.mark.parametrize(
    ("package", "subdir", "file", "accepted", "said"),
    [
        ("tern", "noarch", "lib/libtern.so", "", "noarch package holds the compiled file"),
        ("tern", "noarch", "lib/libtern.so", "noarch-binary:", "noarch package holds the compiled file"),
        ("tern", "noarch", "lib/libtern.so", "noarch-binary: It is test data.", ""),
        ("tern_linux-64", "noarch", "lib/libtern.so", "", ""),
        ("tern", "linux-64", "lib/libcuda.so.1", "", "in place of the machine's driver"),
        (
            "tern",
            "linux-64",
            "lib/libcuda.so.1",
            "noarch-binary: Another one.",
            "in place of the machine's driver",
        ),
        ("tern", "linux-64", "lib/libcuda.so.1", "driver: It is an emulator.", ""),
        ("tern", "linux-64", "lib/stubs/libcuda.so", "", ""),
        ("tern", "linux-64", "lib/libcudart.so.12", "", ""),
    ],
)
def test_binaries_in_the_wrong_place(tmp_path, package, subdir, file, accepted, said):
    recipe = f"package:\n  name: {package}\n  version: 1\nextra:\n  accepted-findings:\n    {accepted}\n"
    write(tmp_path, {"meta.yaml": recipe, "a.c": "int f(void) { return 1; }"})
    subprocess.run(["cc", "-shared", "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    index, files = {"name": package, "version": "1", "subdir": subdir}, {file: tmp_path / "a.so"}
    findings = Findings(job := jobs_of(tmp_path)[0])
    findings.add(check_contents(job, index, files, files))
    if said:
        with pytest.raises(Failure, match=said):
            findings.raise_faults()
    else:
        assert findings.failure() is None
