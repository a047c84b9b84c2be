"""Extensions that pytorch compiles."""

import pytest

from tests.convert.support import KERNEL, capabilities, job_for, jobs, open_messages, pip_environment
from tests.support import pure_spec, script_env, texts, write

TORCH = "dependencies = [ torch ];"
OPTIONAL = {
    "setup.py": """
        import os, torch
        from torch.utils.cpp_extension import CppExtension, CUDAExtension
        if torch.cuda.is_available() or os.getenv("FORCE_CUDA", "0") == "1":
            extension = CUDAExtension("tern._C", ["csrc/k.cu"])
        else:
            extension = CppExtension("tern._C", ["csrc/k.cpp"])
    """,
    "csrc/k.cu": "#include <curand.h>\n#ifdef WITH_NCCL\n#include <nccl.h>\n#endif\n" + KERNEL,
}


def fixed(*lines):
    script = (
        "import os\nfrom torch.utils.cpp_extension import CUDAExtension\n%s\nCUDAExtension('t', ['k.cu'])\n"
    )
    return {"setup.py": script % "\n".join(lines), "k.cu": KERNEL}


def test_kernels_that_the_spec_does_not_mention_get_cuda_builds_beside_the_cpu_one(surveyed, tool, here):
    assert surveyed(OPTIONAL, TORCH)["open_items"] == []
    assert sorted(capabilities(), key=str) == ["8.0", "9.0", None]
    assert pip_environment(job_for("9.0"), here)["FORCE_CUDA"] == "1"
    assert script_env(job_for("9.0"))["TORCH_CUDA_ARCH_LIST"] == "9.0"
    assert "FORCE_CUDA" not in pip_environment(job_for(None), here)
    assert tool("lint").status == 0


def test_host_gets_the_headers_of_pytorch_and_those_that_the_kernels_include(surveyed):
    surveyed(OPTIONAL, TORCH)
    host = texts(job_for("9.0"), "host")
    assert {"libcublas-dev", "libcusolver-dev", "libcusparse-dev", "libcurand-dev"} <= set(host)
    assert "nccl" not in host
    assert not [name for name in texts(job_for(None), "host") if "cu" in name]


def test_cxxdev_brings_the_headers_without_the_source(tool, here):
    body = "nativeBuildInputs = [ cudaPackages.cuda_nvcc ]; buildInputs = [ torch.cxxdev ];"
    write(here, {"tern.nix": pure_spec(body, arguments="torch, cudaPackages")})
    tool("render", "tern.nix")
    assert "libcusparse-dev" in texts(jobs()[0], "host")


def test_the_user_can_ask_for_cuda_where_the_source_cannot_be_read(tool, here):
    write(here, {"tern.nix": pure_spec(TORCH, arguments="torch")})
    assert "--set cudaSupport=true" in " ".join(tool("render", "tern.nix").out.split())
    tool("render", "tern.nix", "--set", "cudaSupport=true", "--capabilities", "9.0")
    assert pip_environment(job_for("9.0"), here)["FORCE_CUDA"] == "1"


def test_a_spec_that_switches_the_kernels_off_is_followed_with_a_warning(surveyed):
    result = surveyed(OPTIONAL, TORCH + 'env.FORCE_CUDA = "0";')
    assert capabilities() == [None]
    assert "FORCE_CUDA switches off the kernels that setup.py:4 compiles" in str(result["warnings"])


def test_a_source_that_needs_cuda_gets_no_cpu_job_and_downloads_no_wheel(surveyed, here):
    surveyed(fixed('BUILD = os.getenv("TERN_FORCE_BUILD", "FALSE") == "TRUE"'), TORCH)
    assert capabilities() == ["8.0", "9.0"]
    assert pip_environment(job_for("8.0"), here)["TERN_FORCE_BUILD"] == "TRUE"


@pytest.mark.parametrize(
    ("line", "edited"),
    [
        (
            'flags = ["arch=compute_53,code=sm_53", "arch=compute_80,code=compute_80"]',
            '["arch=compute_90,code=sm_90", "arch=compute_90,code=compute_90"]',
        ),
        ('flags = [f"-arch=sm_{n}" for n in (70, 80)]', 'f"-arch=sm_90"'),
        ('flags = ["-Ikernels/sm_80", f"-arch=sm_{a[0]}{a[1]}"]', '["-Ikernels/sm_80", f"-arch=sm_90"]'),
        ('flags = ["-arch", "native", "-code=sm_70,sm_80"]', '"sm_90", "-code=sm_90,sm_90"'),
        ('flags = ["-arch=native"]', '"-arch=sm_90"'),
        ('flags = ["-arch=compute_50"]', '"-arch=sm_90"'),
        ('flags = ["-arch=compute_50",\n"-code=sm_50"]', '"-arch=compute_90"'),
        ('os.environ["TORCH_CUDA_ARCH_LIST"] = "6.0;7.5+PTX"', '_LIST"] = "9.0"'),
    ],
)
def test_fixed_targets_follow_the_capability(surveyed, here, line, edited):
    files = fixed(line)
    assert surveyed(files, TORCH)["open_items"] == []
    pip_environment(job_for("9.0"), here, files)
    assert edited in (here / "work/setup.py").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('flags = ["arch=compute_90a,code=sm_90a"]', "setup.py:3 compiles some kernels for compute_90a"),
        ('if "--cuda_ext" not in sys.argv: raise SystemExit', "the test `'--cuda_ext' not in sys.argv`"),
        ("card = torch.cuda.get_device_capability()", "setup.py:3: it asks the builder's own card"),
    ],
)
def test_targets_that_no_edit_can_follow_are_open(surveyed, line, cause):
    (message,) = open_messages(surveyed(fixed(line), TORCH))
    assert cause in message


def test_a_capability_below_the_source_s_own_list_gets_no_job(surveyed):
    result = surveyed(fixed('flags = ["-gencode=arch=compute_86,code=sm_86", "-arch=sm_90"]'), TORCH)
    assert capabilities() == ["9.0"]
    assert "setup.py:3 lists no capability below 8.6" in str(result["warnings"])


def test_a_source_s_own_variable_gets_the_capability_in_its_spelling(surveyed, here):
    surveyed(fixed('archs = os.getenv("TERN_CUDA_ARCHS", "80;90").split(";")'), TORCH)
    assert pip_environment(job_for("8.0"), here)["TERN_CUDA_ARCHS"] == "80"


@pytest.mark.parametrize(
    "lines",
    [
        "if not torch.cuda.is_available():\n    raise RuntimeError\nCUDAExtension('t', ['k.cu'])",
        "if torch.cuda.is_available() and CUDA_HOME:\n    CUDAExtension('t', ['k.cu'])",
    ],
)
def test_a_script_that_wants_a_card_gets_past_that_check(surveyed, here, lines):
    files = {"setup.py": f"from torch.utils.cpp_extension import *\n{lines}", "k.cu": KERNEL}
    assert surveyed(files, TORCH)["open_items"] == []
    pip_environment(job_for("9.0"), here, files)
    assert "is_available" not in (here / "work/setup.py").read_text()


def test_a_switch_of_any_name_is_found_by_what_it_decides(surveyed, here):
    script = """
        from torch.utils import cpp_extension
        def extensions():
            if os.environ.get("TERN_LEGACY", "0").lower() not in ("1", "true"):
                return []
            return [cpp_extension.CUDAExtension("t", ["k.cu"])]
        setup(ext_modules=extensions())
    """
    surveyed({"setup.py": script, "k.cu": KERNEL}, TORCH)
    assert pip_environment(job_for("9.0"), here)["TERN_LEGACY"] == "1"
    assert None in capabilities()


@pytest.mark.parametrize(
    "changed",
    [
        {
            "setup.py": """
                from torch.utils.cpp_extension import *
                CPU_ONLY = False
                def main():
                    kind = CppExtension if CPU_ONLY else CUDAExtension
                if __name__ == "__main__":
                    main()
            """
        },
        {"csrc/k.cpp": '#include "k.h"', "csrc/k.h": "#include <cuda_runtime.h>"},
    ],
    ids=["a constant", "a header"],
)
def test_a_cpu_build_that_cannot_work_gets_no_job(surveyed, changed):
    surveyed(OPTIONAL | changed, TORCH)
    assert capabilities() == ["8.0", "9.0"]


def test_an_sdist_without_its_kernels_is_open(surveyed):
    (message,) = open_messages(
        surveyed({"setup.py": fixed()["setup.py"].replace("k.cu", "src/scan.cu")}, TORCH)
    )
    assert "needs src/scan.cu, which the source lacks" in message


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_the_pytorch_axis_has_only_pairs_that_exist(surveyed, tool, format):
    matrix = [
        "--cuda",
        "12.9,13.0",
        "--python",
        "3.13,3.14",
        "--capabilities",
        "9.0",
        "--recipe-format",
        format,
    ]
    surveyed(fixed(), TORCH, "--pytorch", "2.9,2.10", *matrix)
    assert sorted((job.pytorch, job.toolkit, job.python) for job in jobs()) == [
        ("2.10", "12.9", "3.13"),
        ("2.10", "12.9", "3.14"),
        ("2.10", "13.0", "3.13"),
        ("2.10", "13.0", "3.14"),
        ("2.9", "12.9", "3.13"),
    ]
    assert all(f"_torch{job.pytorch.replace('.', '')}_py" in job.outputs[0].build_string for job in jobs())
    assert len(tool("matrix", "--pytorch", "2.9", "--output-format", "json").json) == 1
    assert tool("lint").status == 0


def test_the_project_s_bound_leaves_a_pytorch_out(surveyed):
    files = fixed() | {"PKG-INFO": "Name: tern\nRequires-Dist: torch>=2.10\n"}
    surveyed(files, TORCH, "--pytorch", "2.9,2.10")
    assert {job.pytorch for job in jobs()} == {"2.10"}


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([], {("10.0", "3.14"), ("10.7", "3.14")}),
        (["--pytorch", "2.13"], {("10.0", "3.14")}),
        (["--pytorch", "2.14"], {(c, p) for c in ("10.0", "10.7") for p in ("3.14", "3.14t")}),
    ],
)
def test_no_job_asks_pytorch_for_what_it_lacks(surveyed, versions, expected):
    surveyed(
        fixed(),
        TORCH,
        "--cuda",
        "13.4",
        "--capabilities",
        "10.0,10.0f,10.7",
        "--python",
        "3.14,3.14t",
        *versions,
    )
    assert {(job.capability, job.id.rpartition("py")[2].partition("-")[0]) for job in jobs()} == expected


@pytest.mark.parametrize(("version", "standard"), [("2.9.1", 17), ("2.14.0", 20)])
def test_the_standard_follows_the_installed_pytorch(surveyed, here, version, standard):
    files = fixed('flags = ["-std=c++17"]')
    surveyed(files, TORCH)
    pip_environment(job_for("9.0"), here, files | {f"../prefix/conda-meta/pytorch-{version}-0.json": ""})
    assert f"-std=c++{standard}" in (here / "work/setup.py").read_text()


def test_pure_python_has_no_pytorch_axis(surveyed):
    surveyed({"setup.py": "setup()"}, TORCH, "--pytorch", "2.9,2.10")
    assert [job.outputs[0].noarch for job in jobs()] == ["python"]


@pytest.mark.parametrize(("flag", "has_ptx"), [("-O3", True), ("-dlto", False), ("--cubin", False)])
def test_ptx_is_added_unless_nvcc_would_refuse_it(surveyed, here, flag, has_ptx):
    result = surveyed(fixed(f'flags = ["{flag}"]'), TORCH)
    assert (
        "code=compute_90" in pip_environment(job_for("9.0"), here).get("NVCC_APPEND_FLAGS", "")
    ) == has_ptx
    assert ("no PTX is added" in str(result["warnings"])) != has_ptx
