"""`render --for conda-forge`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from feedstock_tool.recipe.reader import load_pinning
from feedstock_tool.upstream.channels import tool_environment
from tests.projects import MIT, sdist
from tests.render.support import snapshot
from tests.support import ROOT, commit, jobs_of, run_build_script, spec_text, texts, write

FOR_IT = ("--for", "conda-forge", "--maintainer", "conda-forge/cuda")
RECIPE = Path("feedstocks/tern/recipe/recipe.yaml")
# What the activation script of conda-forge's nvcc 12.9 sets.
CUDAARCHS = "50-real;52-real;60-real;61-real;70-real;75-real;80-real;86-real;89-real;90a-real;100f-real;121f-real;121-virtual"
NVCC = "nativeBuildInputs = [ cudaPackages.cuda_nvcc ];\n"


def variables_of(scratch, **given):
    job = next(job for job in jobs_of("feedstocks/tern") if job.toolkit)
    process, calls = run_build_script(job, scratch, **given)
    assert process.returncode == 0, process.stderr
    return calls[0]["environment"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("cudaPackages.flags.cmakeCudaArchitecturesString", "75;90;121"),
        ('lib.concatStringsSep " " cudaPackages.flags.cudaCapabilities', "7.5 9.0 12.1"),
        (
            '"--for=" + lib.concatStringsSep "," cudaPackages.flags.realArches + "!"',
            "--for=sm_75,sm_90,sm_121!",
        ),
        (
            "cudaPackages.flags.gencodeString",
            " ".join(f"-gencode=arch=compute_{n},code=sm_{n}" for n in (75, 90, 121)),
        ),
    ],
)
def test_a_spec_gets_conda_forges_targets_in_its_own_spelling(render, here, value, expected):
    render(body=f"{NVCC}env.TARGETS = {value};", arguments=FOR_IT, python=())
    variables = variables_of(here / "run", CUDAARCHS="75-real;90a-real;121f-real;121-virtual")
    assert variables["TARGETS"] == expected
    assert "code=compute_121" in variables["NVCC_APPEND_FLAGS"]


def test_targets_that_a_spec_leaves_out_are_taken_off_the_list(render, here):
    kept = 'lib.filter (c: lib.versionAtLeast c "8.0" && c != "8.9") cudaPackages.flags.cudaCapabilities'
    result = render(
        body=f'{NVCC}env.TARGETS = lib.concatStringsSep ";" ({kept});', arguments=FOR_IT, python=()
    )
    assert "leaves out some of conda-forge's targets" in " ".join(result.out.split())
    variables = variables_of(here / "run", CUDAARCHS=CUDAARCHS)
    assert variables["TARGETS"] == "8.0;8.6;9.0;10.0;12.1"
    assert variables["CUDAARCHS"] == "80-real;86-real;90a-real;100f-real;121f-real;121-virtual"


def test_targets_that_are_no_plain_list_are_an_open_item(render):
    each = 'map (c: if c == "9.0" then c + "a" else c) cudaPackages.flags.cudaCapabilities'
    result = render(
        body=f'{NVCC}env.TARGETS = lib.concatStringsSep ";" ({each});', arguments=FOR_IT, python=()
    )
    assert "not as a plain list" in result.out


def test_a_torch_extension_takes_pytorchs_targets(render, here):
    body = f"{NVCC}buildInputs = [ torch ]; env.TORCH_CUDA_ARCH_LIST = toString torch.cudaCapabilities;"
    render(body=body, arguments=FOR_IT, python=())
    variables = variables_of(here / "run", CF_TORCH_CUDA_ARCH_LIST="7.5;12.0+PTX", CUDAARCHS=CUDAARCHS)
    assert variables["TORCH_CUDA_ARCH_LIST"] == "7.5 12.0"


def test_conditions_follow_the_pinning_to_a_later_release(render, here):
    body = f'{NVCC}dependencies = lib.optional (cudaPackages.cudaAtLeast "13") numpy;'
    render(body=body, arguments=FOR_IT, python=())
    write(here, {"pinning.yaml": "python:\n  - 3.13\ncuda_compiler_version:\n  - None\n  - 12.9\n  - 13.4\n"})
    jobs = jobs_of("feedstocks/tern", pinning=load_pinning(Path("pinning.yaml")))
    assert {job.toolkit: "numpy" in texts(job, "run") for job in jobs} == {"12.9": False, "13.4": True}
    assert [job.outputs[0].build_number for job in jobs] == [0, 0]
    assert not RECIPE.with_name("conda_build_config.yaml").exists()


def test_the_checklist_leaves_open_items(tool, here):
    write(here, {"tern.nix": spec_text()})
    result = tool("render", "tern.nix", "--for", "conda-forge", "--output-format", "json")
    assert {item["message"] for item in result.json[0]["open_items"]} == {
        *(f"conda-forge needs {what}" for what in ("a maintainer", "a summary", "the licence's text")),
        "conda-forge builds from an archive, and not from git",
    }


def project(site, version, more=None):
    pyproject = f'[project]\nname = "tern"\nversion = "{version}"\n'
    about = "License-Expression: MIT\nSummary: A bird\nHome-page: https://example.org\n"
    metadata = f"Metadata-Version: 2.4\nName: tern\nVersion: {version}\n{about}"
    sdist(
        site,
        version=version,
        files={"pyproject.toml": pyproject, "PKG-INFO": metadata, "LICENSE": MIT, **(more or {})},
    )


def test_vendored_code_needs_its_licence(online, site):
    project(
        site, "1.4.0", {"third_party/cub/a.h": "", "third_party/fmt/a.h": "", "third_party/fmt/LICENSE": MIT}
    )
    result = online("pypi:tern", *FOR_IT, "--output-format", "json")
    assert [i["message"] for i in result.json[0]["open_items"]] == [
        "third_party/cub is another project's code, with no licence file"
    ]
    assert "third_party/fmt/LICENSE" in RECIPE.read_text()


def test_the_choice_is_kept_by_later_renders_and_by_bump(online, tool, site):
    project(site, "1.4.0")
    assert online("pypi:tern", *FOR_IT).status == 0
    text = RECIPE.read_text()
    assert "index.example" not in text
    assert "python_min:" not in text
    assert "script: ${{ PYTHON }} -m pip install" in text
    before = snapshot(Path("feedstocks"))
    assert (online("pypi:tern").status, tool("render", "feedstocks").status) == (0, 0)
    assert snapshot(Path("feedstocks")) == before
    assert "--python has no effect" in online("pypi:tern", "--python", "3.13").err

    project(site, "1.5.0")
    result = tool("bump", "-c", Path("channel").absolute())
    assert result.status == 0, result.out + result.err
    assert RECIPE.read_text().splitlines()[:9] == text.replace("1.4.0", "1.5.0").splitlines()[:9]
    assert "python_min:" not in RECIPE.read_text()

    assert online("pypi:tern", "--for", "channel").status == 0
    assert "python_min:" in "".join(path.read_text() for path in RECIPE.parent.glob("*.yaml"))


def test_an_edited_matrix_is_not_left_to_override_the_pinning(render):
    assert render().status == 0
    variants = RECIPE.with_name("conda_build_config.yaml")
    variants.write_text(variants.read_text() + "zlib:\n  - 1.2\n")
    before = snapshot(Path("feedstocks"))
    result = render(arguments=FOR_IT, python=())
    assert (result.status, "this variant file has edits" in result.err) == (1, True)
    assert snapshot(Path("feedstocks")) == before


@pytest.mark.parametrize("option", [("--cuda", "12.9"), ("--layout", "fat"), ("--recipe-format", "v0")])
def test_options_that_conda_forge_settles_are_refused(render, option):
    result = render(arguments=[*FOR_IT, *option], python=())
    assert (result.status, option[0] in result.err, RECIPE.exists()) == (2, True, False)


@pytest.mark.conda
def test_conda_smithy_lints_and_rerenders_it(online, site, conda_smithy, here):
    script = "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
    script += "setup(ext_modules=[CUDAExtension('tern._c', ['k.cu'])])\n"
    project(site, "1.4.0", {"setup.py": script, "k.cu": "__global__ void k() {}", "tern/__init__.py": ""})
    assert online("pypi:tern", *FOR_IT, channel=["pytorch 2.10"]).status == 0
    folder = here / "feedstocks/tern"
    commit(folder, {})
    environment = os.environ | {"PATH": f"{conda_smithy}:{os.environ['PATH']}", "HOME": str(here)}
    environment |= dict.fromkeys(["https_proxy", "HTTPS_PROXY"], "http://127.0.0.1:9")  # it looks up a badge
    pinning = tool_environment("conda-forge-pinning") / "conda_build_config.yaml"
    for command in (["recipe-lint", "recipe"], ["rerender", "--no-check-uptodate", "-e", pinning]):
        subprocess.run([conda_smithy / "conda-smithy", *command], cwd=folder, env=environment, check=True)
    jobs = jobs_of(folder)
    assert len({job.python for job in jobs}) == len(jobs) > 2
    assert all(job.toolkit and job.pytorch for job in jobs)


@pytest.mark.conda
def test_a_build_for_one_capability_is_never_published(tool, here, with_cuda_arch):
    tool("render", shutil.copytree(ROOT / "examples", "specs"), *FOR_IT)
    recipe = Path("feedstocks/tiny-saxpy/recipe/recipe.yaml")
    recipe.write_text(recipe.read_text().replace("TODO(feedstock-tool):", ""))
    result = tool("build", "--capabilities", "8.6")
    assert result.status == 0, result.out + result.err
    assert "device code: sm_86, compute_86\n" in result.out
    result = tool("publish", "--to", "team")
    assert (result.status, "compiled for sm_86 alone" in result.out + result.err) == (1, True)
    assert not list(Path().glob("team/*/tiny-saxpy*"))
    assert "planned" in tool("build", "--dry-run").out
