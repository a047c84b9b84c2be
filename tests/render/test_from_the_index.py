"""`render pypi:NAME`."""

import json
import subprocess
import textwrap
from pathlib import Path

import pytest

from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.index import _remembered_files
from tests.projects import MIT, metadata, sdist, wheels
from tests.site import wheel
from tests.support import jobs_of, pure_spec, run_build_script, texts, write

RECIPE = Path("feedstocks/tern/recipe/meta.yaml")
USUAL_CACHE = str(cache_folder("tools").parent)
X86, ARM = "manylinux_2_28_x86_64", "manylinux2014_aarch64"


def job():
    return jobs_of("feedstocks/tern")[0]


def version():
    return job().outputs[0].version


def shared_library(folder, needs):
    """A real binary that is linked against libraries of these names."""
    write(folder, {"empty.c": "int f(void) { return 1; }"})
    for name in needs:
        subprocess.run(
            ["cc", "-shared", "empty.c", "-o", name, f"-Wl,-soname,{name}"], cwd=folder, check=True
        )
    command = ["cc", "-shared", "empty.c", "-o", "out.so", "-Wl,--no-as-needed", *needs]
    subprocess.run(command, cwd=folder, check=True)
    return (folder / "out.so").read_bytes()


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_pure_sdist_gives_a_noarch_recipe_that_passes_lint(online, site, tool, format):
    sha256 = sdist(site, requires=["NumPy>=1.24,<3", "torch~=2.4", "colorama; os_name == 'nt'"])
    assert online("pypi:Tern", "--recipe-format", format).status == 0
    assert job().outputs[0].noarch == "python"
    assert texts(job(), "run") == ["python >=3.12", "numpy >=1.24,<3", "pytorch >=2.4,<3"]
    assert job().sources[0]["url"].text == "https://index.example/packages/source/t/tern/tern-1.4.0.tar.gz"
    assert job().sources[0]["sha256"].text == sha256
    assert job().document["test"]["imports"].texts == ["tern"]
    assert tool("lint").status == 0


def test_an_sdist_with_kernels_gets_the_cuda_matrix(online, site):
    script = "from torch.utils.cpp_extension import *\nsetup(ext_modules=[CUDAExtension('t', ['k.cu'], extra_compile_args=['-std=c++14'])])"
    sdist(site, requires=["torch>=2", "nvidia-cufft-cu12==11.2"], files={"setup.py": script, "k.cu": ""})
    online("pypi:tern", "--cuda", "12.9,13.0", "--capabilities", "8.0,9.0")
    jobs = jobs_of("feedstocks/tern")
    assert {(job.toolkit, job.capability) for job in jobs} == {
        (t, c) for t in ("12.9", "13.0") for c in ("8.0", "9.0")
    }
    assert {"pytorch >=2", "pytorch * cuda*", "libcufft"} <= set(texts(jobs[-1], "run"))
    run_build_script(jobs[0], Path.cwd(), {"setup.py": script})
    assert "-std=c++17" in Path("work/setup.py").read_text()


@pytest.mark.parametrize(
    ("files", "section", "requirement"),
    [
        (
            {"pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"'},
            "build",
            "rust",
        ),
        (
            {
                "pyproject.toml": '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"',
                "a.f90": "",
            },
            "build",
            "gfortran",
        ),
        ({"setup.py": "import pkg_resources"}, "host", "setuptools <81"),
    ],
)
def test_the_build_gets_the_tools_that_its_source_needs(online, site, files, section, requirement):
    sdist(site, files=files)
    online("pypi:tern")
    assert [text for text in texts(job(), section) if text.startswith(requirement)]


def test_upstream_s_wheels_show_that_an_sdist_compiles(online, site):
    sdist(site)
    wheels(site, f"cp312-cp312-{X86}")
    online("pypi:tern")
    assert "c_compiler" in job().outputs[0].toolchain


def test_wheels_are_repacked_for_each_platform_and_python(online, site):
    tags = [f"cp312-cp312-{X86}", f"cp311-abi3-{X86}", f"cp312-cp312-{ARM}"]
    hashes = wheels(
        site, *tags, "cp312-cp312-musllinux_1_2_x86_64", f"cp313-cp313t-{X86}", "cp312-cp312-win_amd64"
    )
    result = online("pypi:tern", "--python", "3.10,3.12,3.13", "--platform", "linux-64,linux-aarch64")
    assert result.status == 0
    jobs = {(job.platform, job.python): job for job in jobs_of("feedstocks/tern")}
    assert {key: job.sources[0]["sha256"].text for key, job in jobs.items()} == {
        ("linux-64", "3.12"): hashes[0],
        ("linux-64", "3.13"): hashes[1],
        ("linux-aarch64", "3.12"): hashes[2],
    }
    assert texts(jobs["linux-aarch64", "3.12"], "run") == ["python", "__glibc >=2.17"]
    assert job().document["about"]["license_file"].text == "tern-1.4.0.dist-info/licenses/LICENSE"


def test_a_wheel_can_be_chosen_over_the_sdist(online, site):
    sdist(site)
    (sha256,) = wheels(site, "py3-none-any")
    online("pypi:tern", "--set", "wheel=true")
    online("pypi:tern")
    assert job().sources[0]["sha256"].text == sha256


def test_an_sdist_that_only_downloads_a_wheel_is_passed_over(online, site):
    sdist(site, files={"pyproject.toml": '[build-system]\nrequires = ["wheel-stub"]'})
    assert "is a stub, and there is no wheel" in online("pypi:tern").err
    sdist(site, "auk", files={"pyproject.toml": '[build-system]\nrequires = ["wheel-stub"]'})
    wheels(site, "py3-none-any", name="auk")
    online("pypi:auk")
    assert jobs_of("feedstocks/auk")[0].sources[0]["url"].text.endswith(".whl")


@pytest.mark.parametrize(
    ("requires", "run"),
    [
        (
            ["nvidia-cublas-cu12>=12.1", "nvidia-nccl-cu12==2.21.5"],
            {"cuda-version >=12,<13", "libcublas >=12.1", "nccl 2.21.5.*"},
        ),
        (
            ["nvidia-cuda-runtime~=13.0", "nvidia-cudnn-cu13"],
            {"cuda-version >=13,<14", "cuda-cudart >=13.0,<14", "cudnn"},
        ),
        (["cuda-toolkit[cufft,nvcc]==13.0.2"], {"cuda-version 13.0.*", "libcufft", "cuda-nvcc"}),
        (["nvidia-ml-py"], {"nvidia-ml-py"}),
    ],
)
def test_nvidia_s_wheels_become_conda_s_libraries(online, site, requires, run):
    wheels(site, f"py3-none-{X86}", requires=requires)
    online("pypi:tern")
    assert set(texts(job(), "run")) == {"python", "__glibc >=2.28", *run}


def test_cuda_11_is_an_open_item(online, site):
    wheels(site, f"py3-none-{X86}", requires=["nvidia-cublas-cu11"])
    assert "nvidia-cublas-cu11 is of CUDA 11" in online("pypi:tern").out


def test_a_wheel_gets_the_libraries_that_it_is_linked_against(online, site, tmp_path):
    binary = shared_library(
        tmp_path / "c",
        ["libcudart.so.12", "libcufft.so.11", "libgomp.so.1", "libcuda.so.1", "libcurand.so.10"],
    )
    wheels(site, f"py3-none-{X86}", files={"tern/fast.so": binary, "tern.libs/libcurand.so.10": b""})
    online("pypi:tern")
    assert set(texts(job(), "run")[1:]) == {
        "cuda-version >=12,<13",
        "__glibc >=2.28",
        "cuda-cudart >=12,<13",
        "libcufft >=11,<12",
        "libgomp",
    }
    assert "stubs/libcuda.so" in job().document["test"]["commands"].texts[0]


def test_markers_become_selectors(online, site):
    sdist(site, requires=["auk<2; python_version < '3.13'", "auk>=2; python_version >= '3.13'"])
    online("pypi:tern", "--python", "3.12,3.13")
    assert [texts(job, "run")[1:] for job in jobs_of("feedstocks/tern")] == [["auk <2"], ["auk >=2"]]


def test_an_extra_of_the_project_is_required_on_request_and_from_then_on(online, site):
    sdist(
        site,
        requires=[
            "auk>=1",
            "auk<3; extra == 'sea'",
            "skua; extra == 'ice'",
            "tern[ice]; extra == 'sea'",
            "gull; extra == 'dev'",
        ],
    )
    online("pypi:tern[sea]")
    online("pypi:tern")
    assert texts(job(), "run")[1:] == ["auk >=1,<3", "skua"]
    assert "did you mean `sea`?" in online("pypi:tern[seas]").err


def test_an_extra_of_a_dependency_is_that_of_a_release_that_fits(online, site):
    sdist(site, requires=["auk[fast]", "auk<2"])
    sdist(site, "auk", "1.0", ["skua>=3; extra == 'fast'"])
    sdist(site, "auk", "2.0", ["gull; extra == 'fast'"])
    online("pypi:tern")
    assert texts(job(), "run")[1:] == ["auk <2", "skua >=3"]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("tern", "1.4.0"),
        ("tern>=1", "1.4.0"),
        ("tern<1.4", "1.3"),
        ("tern==2.0rc1", "2.0rc1"),
        ("tern==1.5", "1.5.0"),
    ],
)
def test_pre_releases_and_yanked_files_are_taken_only_by_their_version(online, site, request_, expected):
    for number in ("1.3", "1.4.0", "2.0rc1"):
        sdist(site, version=number)
    sdist(site, version="1.5.0", yanked=True)
    sdist(site, version="1.6.0", python=">=3.13")
    online(f"pypi:{request_}")
    assert version() == expected


@pytest.mark.parametrize(
    ("argument", "status", "message"),
    [
        ("pypi:auk", 1, "the package index has no project auk"),
        ("pypi:tern==9", 1, "the package index has no release of tern==9"),
        ("pypi:", 2, "names no project"),
        ("pypi:tern@https://index.example/a.zip", 2, "names no project"),
    ],
)
def test_a_wrong_request_writes_nothing(online, site, argument, status, message):
    sdist(site)
    result = online(argument)
    assert result.status == status
    assert message in result.err
    assert not Path("feedstocks").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [(503, "cannot get tern-1.4.0.tar.gz (503)"), ((200, b"other"), "the hash that the index gives")],
)
def test_a_source_that_cannot_be_read_writes_nothing(online, site, fault, message):
    sdist(site)
    site.faults["/files/tern-1.4.0.tar.gz"] = [fault] * 9
    assert message in online("pypi:tern").err
    assert not Path("feedstocks").exists()


@pytest.mark.parametrize(
    ("more", "text", "expected"),
    [
        ("License: Apache 2.0\n", "", "Apache-2.0"),
        ("Classifier: License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)\n", "", "MPL-2.0"),
        (
            "License: BSD\n",
            "Redistribution and use in source and binary forms. Not to endorse or promote.",
            "BSD-3-Clause",
        ),
        ("", MIT, "MIT"),
        ("", MIT + " But not for profit." * 100, "LicenseRef-tern"),
    ],
)
def test_the_licence_is_the_one_that_the_project_names_or_ships(online, site, more, text, expected):
    sdist(site, files={"PKG-INFO": metadata("tern", "1.4.0", more=more), "LICENSE": text})
    assert online("pypi:tern").status == 0
    assert job().document["about"]["license"].text == expected


def test_a_project_without_a_licence_is_open(online, site):
    sdist(site, files={"PKG-INFO": metadata("tern", "1.4.0", more=""), "LICENSE": None})
    assert "the project names no licence" in online("pypi:tern").out


def test_a_newer_release_is_merged_with_the_edits(online, site):
    sdist(site, requires=["auk>=1"])
    online("pypi:tern")
    RECIPE.write_text(RECIPE.read_text().replace("  run:\n", "  run:\n    - gull  # ours\n"))
    sha256 = sdist(site, version="1.5.0", requires=["auk>=2"])
    _remembered_files.cache_clear()  # as in a new process
    assert online("pypi:tern").status == 0
    assert version() == "1.5.0"
    assert job().sources[0]["sha256"].text == sha256
    assert texts(job(), "run") == ["gull", "python >=3.12", "auk >=2"]


def test_a_feedstock_renders_the_same_without_a_network(online, site):
    assert "leave out --offline" in online("pypi:tern", "--offline").err
    wheels(site, f"cp312-cp312-{X86}", requires=["auk"])
    online("pypi:tern")
    site.requests.clear()
    assert online("pypi:tern", "--offline", "--check").status == 0
    assert site.requests == []
    assert json.loads(Path("feedstocks/tern/.feedstock-tool/origin.json").read_text())["project"] == {
        "name": "tern"
    }


def test_bump_moves_a_repacked_wheel(online, site, tool):
    wheels(site, f"cp312-cp312-{X86}")
    online("pypi:tern")
    (sha256,) = wheels(site, f"cp312-cp312-{X86}", version="1.5.0")
    assert tool("bump").status == 0
    assert version() == "1.5.0"
    assert job().sources[0]["sha256"].text == sha256
    assert job().document["about"]["license_file"].text == "tern-1.5.0.dist-info/licenses/LICENSE"


def test_a_project_does_not_take_over_a_spec_s_feedstock(online, site, here):
    write(here, {"tern.nix": pure_spec()})
    online("tern.nix", "--offline")
    before = RECIPE.read_text()
    sdist(site)
    assert "was rendered from a spec, and not from pypi:tern" in online("pypi:tern").err
    assert RECIPE.read_text() == before


@pytest.mark.conda
def test_a_repacked_wheel_loads_conda_s_library_from_nvidia_s_folder(online, site, tool, monkeypatch):
    loader = """
        import ctypes, nvidia.cuda_runtime
        ctypes.CDLL(nvidia.cuda_runtime.__path__[0] + "/lib/libcudart.so.12")
    """
    files = {"tern/__init__.py": textwrap.dedent(loader)}
    wheels(site, f"py3-none-{X86}", requires=["nvidia-cuda-runtime-cu12"], files=files)
    online("pypi:tern")
    assert job().document["test"]["imports"].texts == ["tern"]
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", USUAL_CACHE)  # which has the build tools
    (result,) = tool("build", "--output-format", "json").json
    assert result["problem"] == ""
    assert result["status"] == "built"


def test_pdm_gets_the_setuptools_that_it_runs(online, site):
    settings = '[build-system]\nrequires = ["pdm-backend"]\n[tool.pdm.build]\nrun-setuptools = true\n'
    sdist(site, files={"pyproject.toml": settings})
    online("pypi:tern", channel=["pdm-backend"])
    assert "setuptools" in texts(job(), "host")


def test_no_bound_is_lost_while_a_download_fails(online, site, here):
    sha256 = sdist(site, requires=["numpy>=1.24,<2"])
    spec = pure_spec("dependencies = [ numpy ];").replace("1" * 64, sha256)
    write(here, {"tern.nix": spec})
    online("tern.nix", channel=["numpy"])
    write(here, {"tern.nix": spec.replace("1.4.0", "1.5.0").replace(sha256, "2" * 64)})
    assert "kept from the last source" in online("tern.nix", channel=["numpy"]).out
    assert "numpy >=1.24,<2" in texts(job(), "run")


def test_a_named_older_release_replaces_an_edited_feedstock_whole(online, site):
    old = sdist(site, version="1.3.0")
    sdist(site, version="1.4.0")
    online("pypi:tern")
    RECIPE.write_text(RECIPE.read_text().replace("build = 0", "build = 1"))
    online("pypi:tern==1.3.0")
    assert job().outputs[0].version == "1.3.0"
    assert job().sources[0]["sha256"].text == old


def test_a_requirement_that_cannot_be_read_is_an_open_item(online, site):
    wheels(site, "py3-none-any", requires=["six >=1.0.*foo ("])
    assert online("pypi:tern").status == 1
    assert "six >=1.0.*foo (" in RECIPE.read_text()


@pytest.mark.parametrize(
    ("tag", "requires", "needed"),
    [
        ("py3-none-any", ["cupy-cuda12x>=13"], {"cupy >=13", "cuda-version >=12,<13"}),
        (f"py3-none-{X86}", ["nvidia-cudnn-cu12==9.1.0.70"], {"cudnn 9.1.0.70.*"}),
        (f"py3-none-{X86}", ["cutensor-cu12>=2"], {"cutensor >=2", "cuda-version >=12,<13"}),
        ("py3-none-macosx_14_0_arm64", [], {"__osx >=14.0"}),
    ],
)
def test_a_wheel_gets_the_bounds_that_its_names_hold(online, site, tag, requires, needed):
    wheels(site, tag, requires=requires)
    platform = "osx-arm64" if "macosx" in tag else "linux-64"
    online("pypi:tern", "--platform", platform)
    assert needed <= set(texts(jobs_of("feedstocks/tern")[0], "run"))


def test_a_library_whose_number_is_not_its_version_gets_no_bound(online, site, tmp_path):
    linked = ["libcufile.so.0", "libnvToolsExt.so.1", "libcusparseLt.so.0", "libcudss.so.0", "libnppc.so.12"]
    wheels(site, f"py3-none-{X86}", files={"tern/fast.so": shared_library(tmp_path / "c", linked)})
    online("pypi:tern")
    assert {"libcufile", "cuda-nvtx", "cusparselt", "libcudss", "libnpp >=12,<13"} <= set(texts(job(), "run"))


def test_a_cuda_13_wheel_beside_a_pure_one_has_no_toolkit_of_the_matrix(online, site, tmp_path):
    binary = shared_library(tmp_path / "c", ["libcudart.so.13", "libc10.so"])
    wheels(site, "py3-none-any")
    wheels(site, f"py3-none-{X86}", files={"tern/fast.so": binary}, requires=["torch"])
    assert "linked against one release of pytorch" in online("pypi:tern").out
    assert (job().toolkit, "cuda-version >=13,<14" in texts(job(), "run")) == (None, True)
    assert "--set cudaSupport has no effect" in online("pypi:tern", "--set", "cudaSupport=true").err


def test_a_module_in_a_wheel_s_data_folder_is_imported(online, site):
    content = {"tern-1.dist-info/METADATA": "Name: tern\nVersion: 1\n", "tern-1.dist-info/WHEEL": ""}
    site.release(
        "tern", "tern-1-py3-none-any.whl", wheel(content | {"tern-1.data/purelib/gull/__init__.py": ""})
    )
    online("pypi:tern")
    assert job().document["test"]["imports"].texts == ["gull"]


def test_a_login_page_is_no_missing_project(online, site):
    site.files["/simple/tern/"] = b"<html><form>Log in</form></html>"
    assert "login page" in online("pypi:tern").err
