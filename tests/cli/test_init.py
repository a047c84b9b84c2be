"""`init`, and the workflows that it writes."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from feedstock_tool import scaffold
from feedstock_tool.settings import DEFAULT_MATRIX, Matrix, load_settings
from feedstock_tool.upstream.channels import tool_environment
from tests.support import ROOT, commit, write


def steps(name):
    jobs = YAML(typ="safe").load(Path(".github/workflows", name))["jobs"]
    return [step for job in jobs.values() for step in job.get("steps", ()) if "run" in step]


def installs():
    return {
        step["run"] for name in scaffold.WORKFLOWS for step in steps(name) if "pipx install" in step["run"]
    }


def test_the_settings_hold_the_options(tool, here):
    assert tool("init", "--capabilities", "9.0,8.0", "--maintainer", "@tern,birds/team").status == 0
    settings = load_settings(here)
    assert settings.matrix == Matrix(capabilities=("8.0", "9.0")).over(DEFAULT_MATRIX)
    assert settings.maintainers == ("tern", "birds/team")


def test_nothing_of_the_user_s_is_overwritten(tool, here):
    own = {
        "pyproject.toml": '[tool.feedstock-tool]\ncuda = ["13.0"]\n',
        ".github/workflows/lint.yml": "name: Ruff",
        ".github/workflows/build-jobs.yml": "name: Docs",
    }
    write(here, {**own, ".gitignore": "*.pyc\r\n*.log"})
    first = tool("init", "--cuda", "12.9", "--output-format", "json")
    assert [entry["path"] for entry in first.json if entry["status"] == "kept"] == ["pyproject.toml"]
    assert "put the matrix and maintainers there" in first.err
    assert (
        "uses: ./.github/workflows/feedstock-tool-build-jobs.yml"
        in Path(".github/workflows/build.yml").read_text()
    )
    assert len(steps("feedstock-tool-lint.yml")) == 3
    assert "written" not in tool("init").out
    assert tool("init", "--force").out.count("written") == len(scaffold.WORKFLOWS)
    assert {name: Path(name).read_text() for name in own} == own
    assert Path(".gitignore").read_bytes() == b"*.pyc\r\n*.log\r\n/output/\r\n"


@pytest.mark.parametrize("option", [["--cuda", "11.8"], ["--platform", "win-64"]])
def test_a_matrix_that_render_would_refuse(tool, here, option):
    assert tool("init", *option).status == 2
    assert not (here / "feedstock-tool.toml").exists()


@pytest.mark.parametrize(
    "requirement", ["./tool[s3]", "feedstock-tool @ git+ssh://git@git.example/t.git@v1 #a&b"]
)
def test_the_requirement_stays_text_and_is_remembered(tool, monkeypatch, requirement):
    monkeypatch.setattr(scaffold, "own_origin", str)
    assert tool("init", "--install", requirement).err == ""
    assert "add --force" in tool("init", "--install", "other").err
    assert tool("init", "--force").err == ""
    assert [shlex.split(command) for command in installs()] == [["pipx", "install", requirement]]


@pytest.mark.parametrize(
    "requirement", ["", "--pre", "a\nb", "${{ secrets.A }}", "git+https://me:hush@git.example/t"]
)
def test_a_requirement_that_is_refused(tool, here, requirement):
    outcome = tool("init", "--install", requirement)
    assert outcome.status == 2
    assert "hush" not in outcome.err
    assert [path.name for path in Path().iterdir()] == [".git"]


@pytest.mark.parametrize(
    ("installer", "record", "argument"),
    [
        ("pip", None, "${FEEDSTOCK_TOOL:?"),
        (
            "pip",
            {"url": "https://git.example/t", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://git.example/t@abc",
        ),
        ("pip", {"url": "https://files.example/t.whl", "archive_info": {}}, "https://files.example/t.whl"),
        ("pip", {"url": "file:///t", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, "${FEEDSTOCK_TOOL:?"),
        ("conda", None, "${FEEDSTOCK_TOOL:?"),
    ],
)
def test_the_workflows_install_this_copy(tool, here, monkeypatch, installer, record, argument):
    files = {"METADATA": "Name: feedstock-tool\nVersion: 1.2\n", "INSTALLER": installer}
    write(here / "info", files | ({"direct_url.json": json.dumps(record)} if record else {}))
    monkeypatch.setattr(scaffold, "distribution", lambda _: PathDistribution(here / "info"))
    assert ("FEEDSTOCK_TOOL" in tool("init").err) == argument.startswith("$")
    assert [shlex.split(command)[2][: len(argument)] for command in installs()] == [argument]


def test_the_lint_workflow_on_a_pull_request(tool, here):
    tool("init", "--python", "3.12", "--cuda", "12.9", "--capabilities", "9.0")
    tool("render", ROOT / "examples")
    commit(here, {})
    write(here / "feedstocks/tiny-saxpy", {"recipe/build.sh": "make\n"})
    environment = os.environ | {"BASE": "HEAD", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    lint, derived = (
        subprocess.run(["bash", "-ec", step["run"]], env=environment, capture_output=True, text=True)
        for step in steps("lint.yml")[1:]
    )
    assert lint.returncode == 1
    assert "title=build-number-not-raised" in lint.stdout
    assert derived.returncode == 0


@pytest.mark.conda
@pytest.mark.parametrize(
    "options", [[], ["--only", "lint"], ["--install", "git+https://git.example/tool@v1"]]
)
def test_the_workflows_pass_their_linters(tool, options):
    tool("init", *options)
    programs = tool_environment("actionlint", "zizmor") / "bin"
    for command in (["actionlint"], ["zizmor", "--offline", ".github/workflows"]):
        process = subprocess.run([programs / command[0], *command[1:]], capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr


def test_a_name_on_an_index_is_not_carried_into_new_workflows(tool, monkeypatch):
    monkeypatch.setattr(scaffold, "own_origin", str)
    tool("init", "--install", "feedstock-tool==0.1.0")
    tool("init", "--force")
    assert all("FEEDSTOCK_TOOL" in command for command in installs())


def test_in_a_conda_forge_feedstock(tool, here):
    commit(here, {".gitignore": "*\n!/conda-forge.yml\n!.gitignore\n!.ci_support\n", "conda-forge.yml": "{}"})
    write(here, {".ci_support/linux_64_.yaml": "{}"})
    outcome = tool("init", "--only", "lint", "--output-format", "json")
    assert [entry["path"] for entry in outcome.json] == [".github/workflows/lint.yml"]
    assert "git add --force .github/workflows/lint.yml" in outcome.err
    assert [step["name"] for step in steps("lint.yml")] == ["Install feedstock-tool", "Lint"]
    assert "init --only lint" in tool("init").err
