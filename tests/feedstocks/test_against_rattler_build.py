"""Freshly rendered recipe.yaml files, as rattler-build and conda-smithy see them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from feedstock_tool.upstream.channels import tool_environment
from tests.feedstocks.test_against_conda import OPTIONAL_CUDA
from tests.support import ROOT, commit, jobs_of, pure_spec, script_env, spec_text, write

pytestmark = pytest.mark.conda


def rendered_by(rattler_build, folder, platform="linux-64"):
    command = [
        rattler_build,
        "build",
        "--render-only",
        "--recipe",
        folder / "recipe",
        "--target-platform",
        platform,
    ]
    return [
        output["recipe"]
        for output in json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    ]


def described(number, requirements, variables):
    listed = (
        sorted(text.lower().replace("==", "").removesuffix(".*") for text in requirements[s])
        for s in ("host", "run")
    )
    return (
        number,
        *listed,
        sorted((name, value) for name, value in variables.items() if value and name.isupper()),
    )


def assert_same_as_meta_yaml(rattler_build, name, platform="linux-64"):
    ours = [
        described(
            job.outputs[0].build_number,
            {s: [r.node.text for r in job.outputs[0].required(s)] for s in ("host", "run")},
            script_env(job),
        )
        for job in jobs_of(f"v0/{name}", platforms=(platform,))
    ]
    recipes = rendered_by(rattler_build, Path("v1", name), platform)
    theirs = [
        described(r["build"]["number"], r["requirements"], r["build"].get("script", {}).get("env", {}))
        for r in recipes
    ]
    assert sorted(theirs) == sorted(ours) != []
    assert len({recipe["build"]["string"] for recipe in recipes}) == len(recipes)


def render_both(tool, *arguments):
    for format in ("v0", "v1"):
        assert "error" not in tool("render", *arguments, "--recipe-format", format, "-o", format).err


@pytest.mark.parametrize("layout", ["per-capability", "fat"])
def test_the_five_specs(rattler_build, specs, tool, layout):
    matrix = ["--capabilities", "7.5,9.0a,10.3", "--python", "3.13,3.14", "--layout", layout]
    render_both(tool, specs, "--set", "jaxlib.version=0.7.2", *matrix)
    for spec in specs.iterdir():
        assert_same_as_meta_yaml(rattler_build, spec.stem)


@pytest.mark.parametrize("layout", ["per-capability", "fat"])
def test_optional_cuda(rattler_build, tool, here, layout):
    write(here, {"tern.nix": spec_text(OPTIONAL_CUDA)})
    render_both(tool, "tern.nix", "--layout", layout, "--capabilities", "7.0,9.0", "--python", "3.12,3.13")
    for platform in ("linux-64", "osx-arm64"):
        assert_same_as_meta_yaml(rattler_build, "tern", platform)


@pytest.mark.parametrize("condition", ["true", "stdenv.isLinux"])
def test_text_stays_text(rattler_build, tool, here, condition):
    summary = "a: \"b\" ${{ 1/0 }} {% if %} #{{ c }} # d 'e' \\ é"
    quoted = json.dumps(summary, ensure_ascii=False).replace("$", "\\$")
    write(here, {"tern.nix": spec_text(meta=f'description = if {condition} then {quoted} else "other";')})
    tool("render", "tern.nix", "--python", "3.12", "--recipe-format", "v1")
    assert rendered_by(rattler_build, Path("feedstocks/tern"))[0]["about"]["summary"] == summary


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_conda_smithy_lints_and_rerenders(conda_smithy, tool, here, format):
    pinning = tool_environment("conda-forge-pinning") / "conda_build_config.yaml"
    meta = 'description = "A bird"; homepage = "https://example.org";'
    pure = pure_spec(
        'pythonImportsCheck = [ "auk" ]; meta.description = "A bird"; meta.homepage = "https://example.org";',
        "auk",
        src="./source",
    )
    optional = spec_text(OPTIONAL_CUDA + 'pythonImportsCheck = [ "tern" ];', meta, override="src = ./source;")
    write(here, {"tern.nix": optional, "auk.nix": pure, "source/LICENSE": ""})
    matrix = ["--cuda", "12.9", "--capabilities", "8.0,9.0", "--python", "3.12"]
    tool(
        "render",
        "tern.nix",
        "auk.nix",
        ROOT / "examples",
        "--recipe-format",
        format,
        "--maintainer",
        "conda-forge/cuda",
        *matrix,
    )
    environment = os.environ | {"PATH": f"{conda_smithy}:{os.environ['PATH']}", "HOME": str(here)}
    environment |= dict.fromkeys(["https_proxy", "HTTPS_PROXY"], "http://127.0.0.1:9")  # it looks up a badge
    for name in ("auk", "tern", "tiny-saxpy"):
        folder = here / "feedstocks" / name
        code = "from conda_smithy.lint_recipe import main; print(main('recipe', feedstock_dir='.'))"
        assert (
            subprocess.check_output(
                [conda_smithy / "python", "-c", code], cwd=folder, text=True
            ).splitlines()[-1]
            == "[]"
        )
        before = sorted((str(job.toolkit), str(job.capability)) for job in jobs_of(folder))
        commit(folder, {})
        command = [
            conda_smithy / "conda-smithy",
            "rerender",
            "--no-check-uptodate",
            "--exclusive-config-file",
            pinning,
        ]
        subprocess.run(command, cwd=folder, env=environment, check=True)
        assert list(folder.glob(".ci_support/linux_64*.yaml"))
        assert (
            sorted(
                (str(job.toolkit), str(job.capability)) for job in jobs_of(folder, platforms=("linux-64",))
            )
            == before
        )
