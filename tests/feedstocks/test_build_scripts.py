"""The build scripts of feedstocks/, run on stand-in source trees that record what they are given."""

import subprocess
from pathlib import Path

import pytest

from feedstock_tool.render.origin import project_of
from tests.support import FEEDSTOCKS, ROOT, jobs_of, run_build_script, write

PIP_INSTALL = ["-m", "pip", "install", ".", "-vv", "--no-deps", "--no-build-isolation"]
CUDA_TILE = {
    "pyproject.toml": 'requires = ["setuptools==84.0.0"]\n',
    "cext/CMakeLists.txt": "set(flags -nostdlib -fno-builtin)\n",
    "CMakeLists.txt": 'option(X "Do not treat warnings as errors" OFF)\n',
    "cmake/FindCUDAToolkit.cmake": "",
    "src/cuda/tile/_load_libcuda.py": '_dll = CDLL("libcuda.so.1")\n',
}
TRANSFORMER_ENGINE = {
    "pyproject.toml": '["pybind11[global]", "pip", "torch>=2.1", "jax>=0.5.0", "flax>=0.7.1"]\n'
}


def job(name, capability=None, folder=ROOT / "feedstocks"):
    return next(job for job in jobs_of(folder / name) if job.capability == capability)


def test_they_are_lint_clean_and_their_derived_files_are_current(tool):
    assert tool("render", ROOT / "feedstocks", "--check").status == 0
    findings = tool("lint", ROOT / "feedstocks", "--output-format", "json")
    assert findings.status == 0
    assert {finding["rule"] for finding in findings.json} == {
        "missing-maintainer",
        "compiled-wheel",
        "pure-wheel",
    }


def test_they_hold_what_the_converter_gives_today(specs, tool, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = tool("render", specs, "--check")
    assert result.status == 0, result.out


@pytest.mark.parametrize(("capability", "sm90"), [("8.0", "0"), ("9.0", "1")])
def test_flashinfer(tmp_path, capability, sm90):
    files = {"3rdparty/cutlass/from-the-submodule": "", "_sources/cutlass/pinned": ""}
    process, (call,) = run_build_script(job("flashinfer", capability), tmp_path, files)
    assert process.returncode == 0
    assert call["arguments"] == PIP_INSTALL
    expected = {
        "TORCH_CUDA_ARCH_LIST": capability,
        "FLASHINFER_ENABLE_AOT": "1",
        "FLASHINFER_ENABLE_SM90": sm90,
    }
    assert expected.items() <= call["environment"].items()
    assert [path.name for path in (tmp_path / "work/3rdparty/cutlass").iterdir()] == ["pinned"]


def test_flashinfer_jit_cache(tmp_path):
    toolkit = ["build/bin/nvcc", "prefix/targets/x86_64-linux/include/cublas_v2.h", "prefix/include/nccl.h"]
    write(tmp_path, dict.fromkeys([*toolkit, "prefix/targets/x86_64-linux/lib/libcudart.so"], ""))
    leftover = "flashinfer-jit-cache-provider/build/object.o"
    process, (provider, shim, install) = run_build_script(
        job("flashinfer-jit-cache", "9.0"), tmp_path, {leftover: ""}
    )
    assert process.returncode == 0
    assert [provider["arguments"][-1], shim["arguments"][-1]] == [
        "flashinfer-jit-cache-provider",
        "flashinfer-jit-cache",
    ]
    assert install["arguments"][:4] == ["-m", "pip", "install", "dist/*.whl"]
    environment = provider["environment"]
    assert environment["FLASHINFER_JIT_CACHE_PROVIDER_ARCH"] == "9.0"
    assert shim["environment"]["FLASHINFER_JIT_CACHE_PROVIDER_ARCHS"] == "9.0"
    assert environment["MAX_JOBS"] == "3"
    assert "now" not in environment["LDFLAGS"]
    assert "-fno-plt" not in environment["CFLAGS"] + environment["CXXFLAGS"]
    for name in ("bin/nvcc", "include/cublas_v2.h", "include/nccl.h", "lib64/libcudart.so"):
        assert Path(environment["CUDA_HOME"], name).exists()
    assert not (tmp_path / "work" / leftover).exists()


def test_cuda_tile(tmp_path):
    process, (call,) = run_build_script(job("cuda-tile"), tmp_path, CUDA_TILE)
    work = tmp_path / "work"
    assert process.returncode == 0
    assert call["environment"]["CUDA_TILE_CMAKE_DLPACK_PATH"] == str(tmp_path / "prefix")
    assert call["environment"]["CUDA_TILE_CMAKE_XLA_PATH"] == str(work / "_sources/xla")
    assert (work / "cext/CMakeLists.txt").read_text() == "set(flags -fno-builtin)\n"
    assert (work / "CMakeLists.txt").read_text().endswith('errors" ON)\n')
    assert (work / "src/cuda/tile/VERSION").read_text() == "1.7.0\n"
    assert (work / "src/cuda/tile/_load_libcuda.py").read_text() == CUDA_TILE[
        "src/cuda/tile/_load_libcuda.py"
    ]


@pytest.mark.parametrize("name", ["pyproject.toml", "cext/CMakeLists.txt", "CMakeLists.txt"])
def test_cuda_tile_fails_where_an_edit_finds_nothing(tmp_path, name):
    process, calls = run_build_script(job("cuda-tile"), tmp_path, CUDA_TILE | {name: "changed upstream\n"})
    assert process.returncode == 1
    assert calls == []
    assert f"{name} does not hold the text" in process.stderr


def test_transformer_engine(tmp_path):
    process, (call,) = run_build_script(job("transformer-engine", "9.0"), tmp_path, TRANSFORMER_ENGINE)
    assert process.returncode == 0
    expected = {"NVTE_CUDA_ARCHS": "90", "NVTE_FRAMEWORK": "jax,pytorch", "NVTE_BUILD_MAX_JOBS": "3"}
    assert expected.items() <= call["environment"].items()
    assert call["environment"]["NVTE_CMAKE_EXTRA_ARGS"].endswith(
        f"={tmp_path}/work/3rdparty/cudnn-frontend/include"
    )
    assert (tmp_path / "work/pyproject.toml").read_text() == '["pybind11", ]\n'


def test_transformer_engine_takes_the_cmake_commit_from_10_0_on(tmp_path):
    subprocess.run(["cp", "-r", ROOT / "feedstocks/transformer-engine", tmp_path], check=True)
    variants = tmp_path / "transformer-engine/recipe/conda_build_config.yaml"
    variants.write_text(variants.read_text().replace('"8.0"', '"10.0"').replace('"9.0"', '"10.3"'))
    assert {job.capability for job in jobs_of(tmp_path / "transformer-engine")} == {"10.0"}
    write(tmp_path, {"build/bin/git": '#!/bin/sh\nexec "$PYTHON" "$@"\n'})
    (tmp_path / "build/bin/git").chmod(0o755)
    _, (git, _) = run_build_script(job("transformer-engine", "10.0", tmp_path), tmp_path, TRANSFORMER_ENGINE)
    assert git["arguments"] == ["cherry-pick", "--no-commit", "fca261ecd09c318d22e7eeebda79632eed8cb9e4"]


@pytest.mark.parametrize(
    "folder", [folder for folder in FEEDSTOCKS if project_of(folder)], ids=lambda f: f.name
)
def test_those_from_the_index_hold_what_the_converter_gives_today(tool, monkeypatch, folder):
    monkeypatch.chdir(ROOT)
    result = tool("render", f"pypi:{project_of(folder)}", "--check")
    assert result.status == 0, result.out
