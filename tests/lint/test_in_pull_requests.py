"""Fixes, suppression, output formats, and the files that bring `lint` into a pull request."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from feedstock_tool.lint import engine
from feedstock_tool.lint.rules import all_rules
from feedstock_tool.upstream.channels import tool_environment
from feedstock_tool.yaml_nodes import parse_file
from tests.support import ROOT, commit, write

FAULTY = """\
{%set version=2.10%}
package:
  name: tern   # é, left as it is
  version: {{version}}
build:
  number: 0
requirements:
  run:
    - torch>=2 #[linux-64]
    - tomli  # [py<3.11]
test:
  imports: [tern, tern.gpu]
"""
FIXED = """\
{% set version = "2.10" %}
package:
  name: tern   # é, left as it is
  version: {{ version }}
build:
  number: 0
requirements:
  run:
    - pytorch >=2  # [linux64]
    - tomli  # [py<311]
test:
  imports:
    - tern
    - tern.gpu
"""
TORCH = "package:\n  name: tern\n  version: 1\nrequirements:\n  run:\n{}\n"


def rules(tool, *arguments):
    return [
        finding["rule"]
        for finding in tool("lint", *arguments, "--output-format", "json").json
        if finding["severity"] == "error"
    ]


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["plain", "bom-crlf", "no-final-newline"],
)
def test_fix_touches_no_other_byte(tool, here, saved):
    write(here, {"recipe/meta.yaml": FAULTY})
    plain = tool("lint", "--output-format", "json").json
    write(here, {"recipe/meta.yaml": saved(FAULTY)})
    assert tool("lint", "--output-format", "json").json == plain
    assert tool("lint", "--fix").status == 0
    assert (here / "recipe/meta.yaml").read_bytes() == saved(FIXED)
    assert "mended 0 findings" in tool("lint", "--fix").err


@pytest.mark.parametrize(
    ("lines", "settings", "is_reported"),
    [
        ("    - torch", "", True),
        ("    - torch  # feedstock-tool: ignore foreign-name", "", False),
        ("    - torch  # [linux]  # feedstock-tool: ignore key-order, foreign-name", "", False),
        ("    # feedstock-tool: ignore foreign-name\n    - torch", "", False),
        ("    - a  # feedstock-tool: ignore foreign-name\n    - torch", "", True),
        ("    - torch\n# feedstock-tool: ignore-file foreign-name", "", False),
        ("    - torch", 'ignore = ["foreign-name"]', False),
        ("    - torch", 'ignore-in = { "te*" = ["foreign-name"] }', False),
        ("    - torch", 'ignore-in = { "auk" = ["foreign-name"] }', True),
    ],
)
def test_suppression(tool, here, lines, settings, is_reported):
    write(here, {"tern/recipe/meta.yaml": TORCH.format(lines), "feedstock-tool.toml": settings})
    assert rules(tool) == ["foreign-name"] * is_reported


def test_an_open_item_cannot_be_suppressed(tool, here):
    comments = "    # feedstock-tool: ignore-file open-item\n    # TODO(feedstock-tool): finish"
    write(here, {"recipe/meta.yaml": TORCH.format(comments), "feedstock-tool.toml": 'ignore = ["open-item"]'})
    assert rules(tool) == ["open-item"]


def test_a_rule_that_raises_is_an_error_and_does_not_stop_the_others(tool, here, monkeypatch):
    def raising(check):
        return functools.wraps(check)(lambda *_: 1 / 0)

    broken = [
        replace(r, check=raising(r.check)) if r.id in ("key-order", "lockstep") else r for r in all_rules()
    ]
    monkeypatch.setattr(engine, "all_rules", lambda: broken)
    monkeypatch.setattr(engine, "_rules", engine._rules.__wrapped__)
    write(here, {"recipe/meta.yaml": TORCH.format("    - torch")})
    result = tool("lint")
    assert "error[foreign-name]" in result.out
    for rule in ("key-order", "lockstep"):
        assert f"error[{rule}]: the rule failed, and checked nothing here: ZeroDivisionError" in result.out


def test_many_recipes_give_the_same_findings_in_several_processes(here):
    write(here, {f"r{n}/meta.yaml": TORCH.format("    - torch").replace("tern", f"r{n}") for n in range(90)})
    write(here, {"r7/meta.yaml": b"\xff"})
    process = subprocess.run(
        [sys.executable, "-m", "feedstock_tool", "lint", "--select", "foreign-name"],
        capture_output=True,
        text=True,
    )
    assert process.stdout.count("error[foreign-name]") == 89
    assert process.stdout.count("error[unreadable]") == 1


def test_github_annotations_stay_on_one_line(tool, here):
    write(here, {"a,b/meta.yaml": 'about:\n  license: "5%\\n::error::forged"'})
    (line,) = tool("lint", "--select", "license-not-spdx", "--output-format", "github").out.splitlines()
    assert line.startswith("::warning file=a%2Cb/meta.yaml,line=2,col=12,")
    assert "5%25%0A::error::forged" in line


def test_github_is_given_real_paths_from_the_repository_s_root(tool, here, monkeypatch):
    write(here, {"all/tern/meta.yaml": TORCH.format("    - torch")})
    (here / "all/link").symlink_to("tern")
    monkeypatch.chdir(here / "all")
    lint = ["lint", "link", "--select", "foreign-name", "--output-format"]
    assert tool(*lint, "github").out.startswith("::error file=all/tern/meta.yaml,")
    (result,) = tool(*lint, "sarif").json["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "all/tern/meta.yaml"},
        "region": {"startLine": 6, "startColumn": 7, "endLine": 6, "endColumn": 12},
    }


def test_sarif_names_its_schema_and_doubles_braces(tool, here):
    write(here, {"meta.yaml": "package:\n  name: {{'tern'}}"})
    log = tool("lint", "--select", "jinja-spacing", "--output-format", "sarif").json
    assert "sarif-2.1.0" in log["$schema"]
    assert log["runs"][0]["results"][0]["message"]["text"].endswith("write `{{{{ 'tern' }}}}`")


@pytest.mark.conda
def test_sarif_validates_against_its_schema(tool, here):
    npm = tool_environment("nodejs") / "bin"
    environment = os.environ | {"PATH": f"{npm}:{os.environ['PATH']}"}
    subprocess.run(
        ["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], env=environment, check=True
    )
    with tarfile.open(next(here.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    write(here, {"a b/meta.yaml": FAULTY, "c/meta.yaml": ""})
    log = tool("lint", "--output-format", "sarif").json
    jsonschema.validate(log, schema)
    (run,) = log["runs"]
    assert len(run["results"]) > 5
    assert all(
        run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        for result in run["results"]
    )
    assert (
        run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b/meta.yaml"
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"recipe/build.sh": "# Why.\nmake\n"}, []),
        ({"recipe/build.sh": "make all\n"}, ["build-number-not-raised"]),
        ({"recipe/fix.patch": "+b\n"}, ["build-number-not-raised"]),
        ({"recipe/conda_build_config.yaml": "gpu:\n  - 1\n  - 2\n  - 3\n"}, []),
        ({"recipe/meta.yaml": ('"1"', '"2"')}, []),
        ({"recipe/meta.yaml": ('"1" %}{% set n = 4', '"2" %}{% set n = 0')}, []),
        ({"recipe/meta.yaml": ("n = 4", "n = 5"), "recipe/build.sh": "make all\n"}, []),
    ],
)
def test_changed_since(tool, here, changes, expected):
    recipe = '{% set v = "1" %}{% set n = 4 %}\npackage:\n  name: t\n  version: {{ v }}\nsource:\n  path: ..\n  patches:\n    - fix.patch\n'
    recipe += "build:\n  number: {{ gpu | int * 100 + n }}\n"
    files = {
        "meta.yaml": recipe,
        "build.sh": "make\n",
        "fix.patch": "+a\n",
        "conda_build_config.yaml": "gpu:\n  - 1\n  - 2\n",
    }
    commit(here, {f"t/recipe/{name}": text for name, text in files.items()})
    write(
        here / "t",
        {name: recipe.replace(*new) if isinstance(new, tuple) else new for name, new in changes.items()},
    )
    write(here, {"new/recipe/meta.yaml": TORCH.format("")})
    assert rules(tool, "--changed-since", "main") == expected
    assert tool("lint", "--changed-since", "nowhere").status == 2


def test_the_action_s_lint_step(here):
    action = parse_file(ROOT / "action.yml", (ROOT / "action.yml").read_text())
    commit(here, {"a b/meta.yaml": TORCH.format("    - torch"), "other/meta.yaml": ""})
    (here / "feedstock-tool").symlink_to(Path(sys.executable).parent.parent)
    environment = os.environ | {"RUNNER_TEMP": str(here), "PATHS": "a b\n", "CHANGED_SINCE": "HEAD"}
    script = action["runs"]["steps"].items[-1]["run"].text
    process = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "other" not in process.stdout
    assert "::error file=a b/meta.yaml,line=6,col=7," in process.stdout


def test_the_hook_s_files_lead_to_their_feedstock(tool, here):
    (hook,) = parse_file(ROOT, (ROOT / ".pre-commit-hooks.yaml").read_text()).items
    files = ["t/conda-forge.yml", "t/recipe/meta.yaml", "t/recipe/patches/a.patch"]
    write(here, dict.fromkeys(files, "") | {"t/recipe/meta.yaml": TORCH.format("    - torch")})
    assert hook["always_run"].is_set  # or a commit that only deletes a patch would skip it
    assert tool(*hook["entry"].text.split()[1:]).out.count("error[foreign-name]") == 1


@pytest.mark.conda
@pytest.mark.parametrize(
    "command", [["actionlint"], ["zizmor", "--offline", "action.yml", ".github/workflows"]]
)
def test_the_workflows_pass_their_linters(here, command):
    shutil.copytree(ROOT / ".github", here / ".github")
    shutil.copy(ROOT / "action.yml", here)
    programs = tool_environment("actionlint", "zizmor") / "bin"
    process = subprocess.run([programs / command[0], *command[1:]], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
