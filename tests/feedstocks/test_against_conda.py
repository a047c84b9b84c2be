"""Our feedstocks, and freshly rendered ones, as conda-build, conda-smithy and shellcheck see them."""

import json
import os
import re
import subprocess

import pytest

from tests.support import FEEDSTOCKS, ROOT, jobs_of, spec_text, write

pytestmark = pytest.mark.conda
ENVIRONMENT = {"PYPI_URL": "https://index.example"}
OPTIONAL_CUDA = """
    nativeBuildInputs = lib.optional config.cudaSupport cudaPackages.cuda_nvcc;
    dependencies = [ numpy ] ++ lib.optional (pythonOlder "3.13") other;
    env = lib.optionalAttrs config.cudaSupport { ARCHS = toString cudaPackages.flags.cmakeCudaArchitectures; };
"""


def conda_build_render(conda_build, folders, platform="linux-64"):
    command = [conda_build / "python", ROOT / "tests/oracles/conda_build_render.py", platform, ""]
    recipes = [folder / "recipe" for folder in folders]
    output = subprocess.run(
        [*command, *recipes], env=os.environ | ENVIRONMENT, stdout=subprocess.PIPE, check=True
    )
    return list(map(json.loads, output.stdout.splitlines()))


def assert_same_jobs(conda_build, folders, platform="linux-64"):
    def key(name, version, number, requirements):
        return name, version, number, *(tuple(requirements[section]) for section in ("build", "host", "run"))

    for folder, theirs in zip(folders, conda_build_render(conda_build, folders, platform), strict=True):
        assert isinstance(theirs, list), theirs
        jobs = jobs_of(folder, platforms=(platform,), environment=ENVIRONMENT)
        ours = [
            key(
                o.name,
                o.version,
                o.build_number,
                {s: [r.text for r in o.required(s)] for s in o.requirements},
            )
            for job in jobs
            for o in job.outputs
        ]
        assert sorted(ours) == sorted(
            key(t["name"], t["version"], t["build_number"], t["requirements"]) for t in theirs
        )
        assert len({package["file"] for package in theirs}) == len(jobs)
        assert jobs or platform != "linux-64"  # the repacked wheels are those of linux-64 alone


@pytest.mark.parametrize("platform", ["linux-64", "linux-aarch64"])
def test_conda_build_has_our_jobs(conda_build, platform):
    assert_same_jobs(conda_build, FEEDSTOCKS, platform)


def test_conda_build_has_the_jobs_of_fresh_renders(conda_build, specs, tool, here):
    matrix = ["--capabilities", "9.0a,10.3,11.0", "--python", "3.13,3.14"]
    tool("render", specs, "--set", "jaxlib.version=0.7.2", *matrix)
    folders = sorted((here / "feedstocks").iterdir())
    assert len(folders) == 5
    assert_same_jobs(conda_build, folders)


@pytest.mark.parametrize("layout", ["per-capability", "fat"])
def test_conda_build_has_the_jobs_of_an_optional_cuda_spec(conda_build, tool, here, layout):
    write(here, {"tern.nix": spec_text(OPTIONAL_CUDA)})
    assert (
        tool(
            "render", "tern.nix", "--layout", layout, "--capabilities", "7.0,9.0", "--python", "3.12,3.13"
        ).status
        == 0
    )
    for platform in ("linux-64", "osx-arm64"):
        assert_same_jobs(conda_build, [here / "feedstocks/tern"], platform)


def test_text_stays_text_in_conda_build(conda_build, tool, here):
    summary = 'a: "b" {{ 1/0 }} {% if %} {# c # d [linux] \\ é'
    write(here, {"tern.nix": spec_text(meta=f"description = {json.dumps(summary, ensure_ascii=False)};")})
    tool("render", "tern.nix", "--python", "3.12")
    code = "from conda_build.metadata import MetaData; print(MetaData('feedstocks/tern/recipe').meta['about']['summary'])"
    assert (
        subprocess.check_output([conda_build / "python", "-c", code], text=True).splitlines()[-1] == summary
    )


def test_an_unset_pypi_url_is_named(conda_build, monkeypatch, tmp_path):
    monkeypatch.delenv("PYPI_URL", raising=False)
    recipe = ROOT / "feedstocks/jax-cuda12-plugin/recipe"
    command = [conda_build / "conda-build", "--source", "--croot", tmp_path, recipe]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1
    assert "'PYPI_URL'" in process.stderr


@pytest.mark.parametrize("folder", FEEDSTOCKS, ids=lambda folder: folder.name)
def test_conda_smithy_objects_only_to_maintainers_and_wheels(conda_smithy, folder):
    code = "import json, sys; from conda_smithy.lint_recipe import main; print(json.dumps(main(sys.argv[1], feedstock_dir=sys.argv[2])))"
    output = subprocess.check_output(
        [conda_smithy / "python", "-c", code, folder / "recipe", folder], text=True
    )
    lints = json.loads(output.splitlines()[-1])
    assert [lint for lint in lints if not re.search(r"maintainer|compiled wheel", lint, re.IGNORECASE)] == []


def test_scripts_pass_shellcheck(programs, specs, tool, here):
    tool("render", specs, "--set", "withMpi=true", "--set", "withNvshmem=true")
    tool("render", specs, "--layout", "fat", "-o", "fat")
    scripts = [*here.glob("*/*/recipe/*.sh"), *ROOT.glob("feedstocks/*/recipe/*.sh")]
    assert len(scripts) > 15
    process = subprocess.run([programs / "shellcheck", *scripts], capture_output=True, text=True)
    assert process.stdout == ""
    assert process.returncode == 0
