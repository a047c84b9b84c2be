"""The tool as users install it: from a wheel, from git, and as a conda package."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from feedstock_tool.upstream.channels import install
from tests.support import COMMANDS, ROOT, commit, jobs_of, texts, write, write_channel

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def use_every_command(program, folder):
    used = set()

    def run(*arguments, status=0):
        used.add(arguments[0])
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        process = subprocess.run(
            [program, *arguments], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout

    shutil.copytree(ROOT / "examples", folder / "examples")
    assert run("--version") == f"feedstock-tool, version {PROJECT['version']}\n"
    written = run("init", "--cuda", "12.9", "--capabilities", "9.0", "--python", "3.12")
    assert written.count("written") == 7
    assert "1 job" in run("render", "examples")
    assert run("matrix") == "tiny-saxpy-linux-64-cuda12.9-sm90-py3.12\n"
    assert "skipped" in run("bump")
    assert "Bad, in" in run("rule", "exact-pin")
    write(folder, {"a/meta.yaml": "package:\n  name: a\n  version: 1\n"})
    assert "1 planned" in run("build", "a", "--dry-run", "--channel", write_channel(folder / "empty", []))
    assert run("index", "empty") == "empty: 0 packages\n"
    assert "the compile cache" in run("clean", "--dry-run")
    run("debug", "a-linux-64", status=2)  # nothing has failed
    assert "nothing to publish" in run("publish", "empty", "--to", "team")
    run("withdraw", "a", "--from", "team", "--reason", "It is wrong", status=1)  # it has no such package
    write(folder, {"b/meta.yaml": "package:\n  name: flashinfer-jit-cache\n  version: 1\n"})
    assert "error[exact-pin]" in run("lint", "b", status=1)  # a rule of lint_rules/
    assert used >= {name for name, command in COMMANDS.items() if not command.hidden}


@pytest.mark.conda
def test_from_a_wheel_and_from_git(tmp_path):
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listed, cwd=ROOT, text=True).split("\0")
    commit(
        source := tmp_path / "source",
        {name: (ROOT / name).read_bytes() for name in names if (ROOT / name).is_file()},
    )
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip, program = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/feedstock-tool"

    # By way of the sdist, which must therefore hold all that the wheel needs.
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "sdist"], cwd=source, check=True)
    subprocess.run([pip, "wheel", "-q", "--no-deps", "-w", tmp_path, *source.glob("dist/*")], check=True)
    subprocess.run([pip, "install", "-q", *tmp_path.glob("*.whl")], check=True)
    use_every_command(program, tmp_path / "with-wheel")

    subprocess.run([pip, "uninstall", "-qy", "feedstock-tool"], check=True)
    subprocess.run([pip, "install", "-q", f"git+{source.as_uri()}"], check=True)
    shutil.rmtree(source)
    use_every_command(program, tmp_path / "with-git")


def test_the_conda_recipe_follows_pyproject(tool):
    (job,) = jobs_of(ROOT / "conda/feedstock-tool")
    required = [text.replace(" ", "").replace("_", "-") for text in texts(job, "run")]
    assert required == [
        f"python{PROJECT['requires-python']}",
        "git",
        *PROJECT["optional-dependencies"]["s3"],
        *PROJECT["dependencies"],
    ]
    assert job.outputs[0].version == PROJECT["version"]
    assert tool("lint", ROOT / "conda").status == 0


@pytest.mark.conda
def test_as_a_conda_package(tool, here):
    outcome = tool("build", ROOT / "conda", "--output-format", "json")
    assert [job["status"] for job in outcome.json] == ["built"] * 4, json.dumps(outcome.json, indent=1)
    install([Path("output").absolute().as_uri(), "conda-forge"], ["feedstock-tool"], here / "prefix")
    use_every_command(here / "prefix/bin/feedstock-tool", here / "with-conda")
