"""What specs ask of nixpkgs' CUDA packages, and the matrix that they get."""

import subprocess

import pytest

from tests.convert.support import job_for, jobs, open_messages, pip_environment
from tests.support import jobs_of, pure_spec, spec_text, texts, write

NVCC = "nativeBuildInputs = [ cudaPackages.cuda_nvcc ];"
BY_CAPABILITY = NVCC + 'env.ARCHS = lib.concatStringsSep ";" cudaPackages.backendStdenv.cudaCapabilities;'


@pytest.fixture
def render(tool, here):
    def run(body="", *options, **parts):
        write(here, {"tern.nix": spec_text(body, **parts)})
        python = [] if "--python" in options else ["--python", "3.12"]
        return tool("render", "tern.nix", "--output-format", "json", *python, *options).json[0]

    return run


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("toString cudaPackages.backendStdenv.hasJetsonCudaCapability", ""),
        ("toString cudaPackages.flags.archNames", "Hopper"),
        ("cudaPackages.cudaNamePrefix", "cuda12.9"),
        ("cudaPackages.cudaMajorMinorPatchVersion", "12.9.0"),
        ("torch.gpuTargetString", "9.0"),
        ("system", "x86_64-linux"),
        ('cudaPackages.cuda_nvcc.__spliced.hostHost or "plain"', "plain"),
    ],
)
def test_nixpkgs_answers(render, here, expression, value):
    result = render(
        f"{NVCC} env.A = {expression};", "--cuda", "12.9", "--capabilities", "9.0", arguments="system"
    )
    assert result["open_items"] == []
    assert pip_environment(jobs()[0], here)["A"] == value


def test_a_pinned_toolkit_is_the_recipe_s(tool, here):
    body = "nativeBuildInputs = [ cudaPackages_12_6.cuda_nvcc ];"
    write(here, {"tern.nix": pure_spec(body, arguments="cudaPackages_12_6")})
    tool("render", "tern.nix")
    assert {job.toolkit for job in jobs()} == {"12.6"}
    assert "the spec pins CUDA 12.6" in tool("render", "tern.nix", "--cuda", "13.0").out


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_jetson_code_is_for_that_module_alone(render, tool, format):
    matrix = ["--capabilities", "8.6,8.7,10.0,10.1", "--cuda", "12.9", "--platform", "linux-64,linux-aarch64"]
    render(BY_CAPABILITY, *matrix, "--recipe-format", format)
    bounds = {
        (job.platform, job.capability): [text for text in texts(job, "run") if text.startswith("cuda-arch")]
        for job in jobs()
    }
    assert [capability for platform, capability in bounds if platform == "linux-64"] == ["8.6", "10.0"]
    assert bounds["linux-aarch64", "8.7"] == ["cuda-arch 8.7.*"]
    assert bounds["linux-aarch64", "10.0"] == ["cuda-arch >=10.0,<11", "cuda-arch !=10.1"]
    assert "arm-variant * tegra" in texts(job_for("8.7"), "host")
    assert tool("lint").status == 0


def test_a_new_toolkit_is_described_in_the_settings(render, tool, here):
    assert "`toolkits` setting" in tool("render", "--cuda", "13.5").err
    write(
        here,
        {
            "feedstock-tool.toml": 'cuda = ["13.5"]\ntoolkits = { "13.5" = { adds = ["13.0"], drops = ["7.5"] } }'
        },
    )
    render(BY_CAPABILITY, "--capabilities", "7.5,13.0")
    assert [(job.toolkit, job.capability) for job in jobs()] == [("13.5", "13.0")]
    assert tool("lint").status == 0


def test_free_threaded_python(render):
    render("", "--python", "3.14,3.14t")
    assert [job.variant["python"] for job in jobs()] == ["3.14.* *_cp314", "3.14.* *_cp314t"]
    assert jobs()[1].id == "tern-linux-64-py3.14t"


def test_a_platform_that_the_spec_rules_out_is_reported(render):
    result = render("", "--platform", "linux-64,linux-aarch64", meta='platforms = [ "x86_64-linux" ];')
    assert "platform linux-aarch64" in [warning["subject"] for warning in result["warnings"]]


def test_unknowns_come_at_once_and_take_only_their_own_edit(render, here):
    body = """postPatch = ''
        substituteInPlace a --replace-fail 1 ${lib.toUpper other.first} --replace-fail 2 two
        echo ${lib.toUpper other.second} ${lib.toUpper other.third}
        touch kept
    '';"""
    messages = " ".join(open_messages(render(body)))
    assert [name for name in ("first", "second", "third") if f"other.{name}" not in messages] == []
    pip_environment(jobs()[0], here, {"a": "1 2"})
    assert (here / "work/a").read_text() == "1 two"
    assert (here / "work/kept").exists()


def test_a_path_of_headers_is_written_into_the_package(render, here):
    library = "cudaPackages.libcurand"
    render(
        f"""postPatch = "substituteInPlace a --replace-fail HERE ${{lib.getOutput {library}.outputInclude {library}}}/include";"""
    )
    pip_environment(jobs()[0], here, {"a": "HERE", "../prefix/targets/x86_64-linux/include/curand.h": ""})
    assert (here / "work/a").read_text() == f"{here}/prefix/targets/x86_64-linux/include"
    assert "libcurand-dev" in texts(jobs()[0], "run")


def test_boost_python_links_with_one_command_for_every_python(render, here):
    body = 'buildInputs = [ boost ]; preConfigure = with lib.versions; "echo boost_python${major python.version}${minor python.version} >name";'
    render(body, "--python", "3.12,3.13", arguments="boost")
    assert "libboost-python-devel" in texts(jobs()[0], "host")
    assert jobs()[0].folder.text("build.sh").count("boost_python") == 1
    pip_environment(jobs()[1], here)
    assert (here / "work/name").read_text() == "boost_python313\n"


def test_a_gpu_test_among_the_passthru_tests(render):
    render(
        NVCC
        + 'passthru.tests = { other = throw "no"; gpu = cudaPackages.writeGpuTestPython { } "import tern"; };'
    )
    assert jobs()[0].folder.text("files/gpu_test.py") == "import tern"


def test_comments_change_nothing_and_an_export_counts(surveyed, render):
    comments = "postPatch = ''\n# numpy needs this\n# once CUDAARCHS=80\ntrue\n'';"
    files = {"PKG-INFO": "Name: tern\nRequires-Dist: numpy>=2\n"}
    assert surveyed(files, BY_CAPABILITY + comments)["open_items"] == []
    assert "numpy >=2" in texts(jobs()[0], "run")
    result = surveyed(files, BY_CAPABILITY + 'postPatch = "export NVTE_CUDA_ARCHS=80";')
    assert "NVTE_CUDA_ARCHS is fixed" in open_messages(result)[0]


def test_a_patch_at_level_zero_moves_with_the_source_root(render, here):
    write(here, {"p.patch": "--- m/x.py\n+++ m/x.py\n@@ -1 +1 @@\n-a\n+b\n", "tree/python/m/x.py": "a\n"})
    render('sourceRoot = "source/python"; patches = [ ./p.patch ]; patchFlags = [ "-p0" ];')
    subprocess.run(
        ["patch", "-p1", "-i", here / "feedstocks/tern/recipe/patches/p.patch"], cwd=here / "tree", check=True
    )
    assert (here / "tree/python/m/x.py").read_text() == "b\n"


def test_a_fetcher_s_plain_edits_become_steps_and_any_other_is_open(render, here):
    source = 'src = fetchFromGitHub { owner = "o"; repo = "r"; tag = "v1"; postFetch = "%s"; };'
    assert render(override=source % "sed -i s/a/b/ $out/v.py; rm -r $out/data")["open_items"] == []
    pip_environment(jobs()[0], here, {"v.py": "a", "data/big": ""})
    assert [path.read_text() for path in (here / "work").rglob("*")] == ["b"]
    assert "postFetch" in open_messages(render(override=source % "cd $out; git describe >v"))[0]


def test_large_files_are_fetched_in_recipe_yaml(render):
    source = 'src = fetchFromGitHub { owner = "o"; repo = "r"; tag = "v1"; fetchLFS = true; };'
    render("", "--recipe-format", "v1", override=source)
    assert jobs()[0].native["source"]["lfs"].text == "true"


def test_a_local_source_is_found_through_a_linked_output_folder(render, here):
    write(here, {"source/setup.py": "", "deep/er/still/.keep": ""})
    (here / "feedstocks").symlink_to("deep/er/still")
    render("", override="src = ./source;")
    assert (jobs()[0].feedstock.recipe_folder / jobs()[0].sources[0]["path"].text / "setup.py").exists()


def test_a_package_takes_its_source_from_its_namesake_outside_python(tool, here):
    inner = (
        '{ stdenv, fetchurl, python3Packages }: stdenv.mkDerivation { pname = "onnx"; version = "1.2"; src = fetchurl { url = "https://example.org/o.tgz"; sha256 = "%s"; }; }'
        % ("1" * 64)
    )
    outer = "{ buildPythonPackage, onnx }: buildPythonPackage { inherit (onnx) pname src version; }"
    write(here, {"pkgs/development/python-modules/onnx/default.nix": outer})
    write(
        here,
        {
            "pkgs/development/python-modules/user/default.nix": outer.replace(
                "(onnx) pname", "(onnx)"
            ).replace("inherit", 'pname = "user"; inherit')
        },
    )
    result = tool("render", "pkgs/development/python-modules")
    assert "recursion" not in result.err
    assert "onnx.src" in result.out
    write(here, {"pkgs/by-name/on/onnx/package.nix": inner})
    tool("render", "pkgs/development/python-modules", "-o", "again")
    assert [jobs_of(f"again/{name}")[0].outputs[0].version for name in ("onnx", "user")] == ["1.2", "1.2"]
