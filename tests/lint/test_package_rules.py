"""The rules of lint_rules/, on edited copies of our feedstocks."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, write

PIN, CUDNN = "- flashinfer-python =={{ version }}", "- libcudnn >=9.8,<10"


@pytest.fixture
def errors(tool, here):
    shutil.copytree(ROOT / "feedstocks", here / "feedstocks")

    def after_edit(name, old, new, linted=None):
        recipe = here / "feedstocks" / name / "recipe/meta.yaml"
        assert old in recipe.read_text()
        recipe.write_text(recipe.read_text().replace(old, new))
        result = tool("lint", f"feedstocks/{linted or name}", "--output-format", "json")
        found = [finding for finding in result.json if finding["severity"] == "error"]
        assert result.status == bool(found)
        return found

    return after_edit


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        *((f"- {name} >=9.1", True) for name in ("cudnn", "libcudnn", "libcudnn-dev")),
        *(
            (f"- cudnn {versions}", True)
            for versions in (">=9.8,<10", "9.10.*", ">9.1", "~=9.2", "9.1.*|>=9.5")
        ),
        ("- cudnn>=9.1", True),
        ("- cudnn\n    - libcudnn >=9.2", True),
        *(
            (f"- cudnn {versions}", False)
            for versions in (">=9", "9.*", ">=8.9", ">9.0", "<10", "8.*|>=9.5", "")
        ),
        ("- cudnn >=9.5,<9.2", False),
        ("", False),
        ("- cudnn >=9.1  # [py<313]", False),
        ("- cudnn >=9.1  # [x86_64]", False),
    ],
)
def test_cudnn_floor(errors, line, passes):
    assert [finding["rule"] for finding in errors("jax-cuda12-plugin", CUDNN, line)] == [
        "required-dependency"
    ] * (not passes)


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        *(
            (f"- flashinfer-python {pin}", True)
            for pin in ("0.7.1", "==0.7.1", "==0.7.1 py*", ">=0.7.1,<=0.7.1")
        ),
        *(
            (f"- flashinfer-python {pin}", False)
            for pin in ("=0.7.1", "0.7.1.*", ">=0.7.1", "==0.7.2", "0.7.1|0.8", "")
        ),
        ("", False),
        (f"{PIN}  # [cuda_arch == '8.0']", False),
    ],
)
def test_exact_pin(errors, line, passes):
    assert [finding["rule"] for finding in errors("flashinfer-jit-cache", PIN, line)] == ["exact-pin"] * (
        not passes
    )


def test_a_fault_is_reported_once_with_its_variants(errors):
    (finding,) = errors(
        "flashinfer-jit-cache", PIN, f"{PIN}  # [py<313]\n    - flashinfer-python  # [py>=313]"
    )
    assert finding["column"] == 7
    assert {variant.rpartition("-")[2] for variant in finding["variants"]} == {"py3.13"}


def test_the_pinned_feedstock_must_agree(errors):
    (finding,) = errors("flashinfer-python", '"0.7.1"', '"0.7.2"', linted="flashinfer-jit-cache")
    assert finding["rule"] == "lockstep"
    assert "0.7.2" in finding["message"]


def test_the_other_name_is_pinned_and_compared_too(errors):
    (finding,) = errors("flashinfer-jit-cache", PIN, "- flashinfer =={{ version }}")
    assert finding["rule"] == "lockstep"
    assert "flashinfer 0.2.5" in finding["message"]


@pytest.mark.parametrize(
    ("rule", "line", "message"),
    [
        ("- package: a\n  require: b\n  reason: c", 2, "did you mean `requires`"),
        ("- package: a\n  requires: b >=,\n  reason: c", 2, "match spec"),
        ("- package: a\n  requires: b", 1, "a reason"),
        ("package: a", 1, "a list of rules"),
        ("- package: a\n\treason: c", 2, "tabs"),
    ],
)
def test_a_wrong_rule_file_is_located(tool, here, rule, line, message):
    write(here, {"lint_rules/mine.yaml": rule, "recipe/meta.yaml": "package:\n  name: a"})
    result = tool("lint")
    assert result.status == 2
    assert f"mine.yaml:{line}:" in result.err
    assert message in result.err


def test_the_wheel_holds_rules_tables_and_templates(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    data = [
        path
        for pattern in ("data/*", "render/templates/**/*.*")
        for path in (ROOT / "feedstock_tool").glob(pattern)
    ]
    assert {str(path.relative_to(ROOT)) for path in data} <= names
    assert {f"feedstock_tool/lint_rules/{path.name}" for path in (ROOT / "lint_rules").iterdir()} <= names
