"""The five nixpkgs specs, renamed and with other numbers, so that nothing can follow from a name."""

import re

import pytest

from tests.support import jobs_of, script_env, texts, write

RENAMED = {
    "jax-cuda12-plugin": "auk-plugin",
    "jax_cuda12_plugin": "auk_plugin",
    "jaxlib": "auklib",
    "flashinfer": "quickinfer",
    "transformer-engine": "motor",
    "cuda-tile": "mosaic",
    '"9.1"': '"9.4"',
    '"10.3"': '"8.6"',
}
SOURCE = 'fetchFromGitHub { owner = "o"; repo = "r"; tag = "v3.1.4"; }'


def renamed(text):
    return re.sub("|".join(map(re.escape, RENAMED)), lambda match: RENAMED[match[0]], text)


@pytest.fixture
def render(specs, tool, here):
    write(here / "specs", {renamed(path.name): renamed(path.read_text()) for path in specs.iterdir()})

    def run(name, *arguments):
        (result,) = tool("render", f"specs/{name}.nix", "--output-format", "json", *arguments).json
        return result

    return run


def test_the_folder(specs, tool, here):
    result = tool("render", specs, "--offline", "--set", "jaxlib.version=0.7.2")
    assert result.status == 1
    assert result.out.count("toolkit × capability") == 5
    assert re.findall(r"(\d+) jobs on", result.out) == ["4", "48", "48", "3", "48"]
    assert "cuda-tile.nix:68:5" in result.out
    for path in here.glob("feedstocks/*/recipe/*"):
        code = re.sub(r"(?m)^\s*#.*", "", path.read_text())
        assert not re.search(r"/nix/|\$\{?out\b|NIX_|substituteInPlace|nixLog|sha256-", code), path
        assert ("sha256:" in code) == (path == here / "feedstocks/jax-cuda12-plugin/recipe/meta.yaml")


def test_wheels(render):
    assert (
        render("auk-plugin", "--set", "auklib.version=2.5", "--python", "3.10,3.11,3.12,3.13,3.14")[
            "open_items"
        ]
        == []
    )
    jobs = jobs_of(
        "feedstocks/auk-plugin", platforms=("linux-64", "linux-aarch64", "linux-ppc64le", "osx-64", "win-64")
    )
    assert len(jobs) == len({job.sources[0]["sha256"].text for job in jobs}) == 6
    for job in jobs:
        tag, machine = "cp" + job.python.replace(".", ""), job.platform.replace("-64", "-x86_64")[6:]
        assert job.sources[0]["url"].text.endswith(
            f"/auk_plugin-2.5-{tag}-{tag}-manylinux_2_27_{machine}.whl"
        )
        assert job.capability is None
        assert {"libcudnn >=9.4", "cuda-nvcc-tools"} <= set(texts(job, "run"))
        assert not any(text.startswith("auklib") for text in texts(job, "run"))
    assert (
        jobs[1].sources[0]["sha256"].text
        == "8284e7cf7f544906604f111702a6f0011a96df7f0113878b381bec0905172536"
    )


def test_a_borrowed_version_is_open_until_it_is_given(render):
    def open_lines(*arguments):
        return {item["line"] for item in render("quickinfer-jit-cache", *arguments)["open_items"]}

    assert 35 in open_lines()
    assert 35 in open_lines("--set", "quickinfer-python.version=3.1.4")
    assert 35 not in open_lines("--set", f"quickinfer-python.src=({SOURCE})")
    job = jobs_of("feedstocks/quickinfer-jit-cache")[0]
    assert "quickinfer-python ==3.1.4" in texts(job, "run")
    assert "git_rev: v{{ version }}" in job.feedstock.recipe.read_text()


def test_a_sibling_gives_version_source_and_toolkit(render, here):
    sibling = f"""{{ buildPythonPackage, fetchFromGitHub, symlinkJoin, cudaPackages }}: buildPythonPackage {{
        pname = "quickinfer-python"; version = "3.1.4"; src = {SOURCE};
        passthru.cudaHome = symlinkJoin {{ paths = [ cudaPackages.nccl ]; }};
    }}"""
    write(here, {"specs/quickinfer-python/default.nix": sibling})
    assert [item["line"] for item in render("quickinfer-jit-cache")["open_items"]] == [43]
    job = jobs_of("feedstocks/quickinfer-jit-cache")[0]
    assert "quickinfer-python ==3.1.4" in texts(job, "run")
    assert "nccl" in texts(job, "host")


def test_capabilities_that_the_spec_takes_out_get_no_job(render):
    render("motor", "--capabilities", "8.0,8.6,10.3,12.1", "--cuda", "12.9", "--python", "3.12")
    assert [script_env(job)["NVTE_CUDA_ARCHS"] for job in jobs_of("feedstocks/motor")] == ["80", "103"]


@pytest.mark.parametrize(
    ("option", "gained", "lost", "exported"),
    [
        ("withJax=false", set(), {"jax", "flax"}, 'NVTE_FRAMEWORK="pytorch"'),
        ("withPytorch=false", set(), {"pytorch", "pytorch * cuda*", "cuda-cccl"}, 'NVTE_FRAMEWORK="jax"'),
        ("withMpi=true", {"openmpi"}, set(), 'MPI_HOME="${PREFIX}"'),
        ("withNvshmem=true", {"libnvshmem-dev"}, set(), 'NVSHMEM_HOME="${PREFIX}"'),
    ],
)
def test_options(render, here, option, gained, lost, exported):
    render("motor", "-o", "plain")
    render("motor", "--set", option)
    before, after = (set(texts(jobs_of(f"{folder}/motor")[0], "host")) for folder in ("plain", "feedstocks"))
    assert after - before == gained
    assert before - after == lost
    assert f"export {exported}" in (here / "feedstocks/motor/recipe/build.sh").read_text()


def test_a_second_source_and_cuda_pytorch(render):
    assert render("quickinfer")["open_items"] == []
    for job in jobs_of("feedstocks/quickinfer"):
        assert job.sources[1]["git_rev"].text == "df8a550d3917b0e97f416b2ed8c2d786f7f686a3"
        assert script_env(job)["TORCH_CUDA_ARCH_LIST"] == job.capability
        assert "pytorch * cuda*" in set(texts(job, "host")) & set(texts(job, "run"))


def test_dependencies_in_env_and_tests_that_need_a_gpu(render, here):
    render("mosaic", "--cuda", "13.2")
    job = jobs_of("feedstocks/mosaic")[0]
    assert job.capability is None
    assert "dlpack" in texts(job, "host")
    assert "cuda-tileiras" in texts(job, "run")
    assert job.sources[1]["git_url"].text.endswith("/openxla/xla.git")
    assert texts(job, "test") == ["pip", "cuda-driver-dev"]
    assert not re.search("libcuda|tileiras", (here / "feedstocks/mosaic/recipe/build.sh").read_text())
