"""Pure packages, Rust, hooks and names."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import jobs_of, pure_spec, run_build_script, texts, write

RECIPE = Path("feedstocks/tern/recipe")


@pytest.fixture
def render(tool, here):
    def run(body="", arguments="", *options, **parts):
        write(here, {"tern.nix": pure_spec(body, arguments=arguments, **parts)})
        result = tool("render", "tern.nix", "--output-format", "json", *options).json[0]
        assert "error" not in result
        return result

    return run


def job():
    return jobs_of(RECIPE)[0]


@pytest.mark.parametrize(
    ("body", "run"),
    [
        ("dependencies = [ numpy ];", ["python >=3.11", "numpy"]),
        ('dependencies = lib.optional (pythonOlder "3.11") numpy;', ["python >=3.11"]),
        ('disabled = pythonOlder "3.12" || pythonAtLeast "3.14";', ["python >=3.12,<3.14"]),
        ("meta.platforms = lib.platforms.linux;", ["python >=3.11", "__linux"]),
    ],
)
def test_pure_python_is_noarch(render, body, run):
    render(body, backend="flit-core")
    (only,) = jobs_of(RECIPE)
    assert only.outputs[0].noarch == "python"
    assert texts(only, "run") == run
    assert texts(only, "build") == []
    assert "numpy" not in str(texts(only, "host"))


@pytest.mark.parametrize(
    ("body", "compiles"),
    [
        ('dependencies = lib.optional (pythonAtLeast "3.13") numpy;', False),
        ("dependencies = lib.optional stdenv.isLinux numpy;", False),
        ('meta.platforms = [ "x86_64-linux" ];', False),
        ("nativeBuildInputs = [ pkgs.cython ];", True),
        ("buildInputs = lib.optional stdenv.isDarwin pkgs.libiconv;", True),
        ('preBuild = "make -C lib";', True),
        ('env.NIX_CFLAGS_COMPILE = "-O3";', True),
    ],
)
def test_what_is_not_noarch(render, body, compiles):
    render(body, backend="flit-core")
    assert len(jobs_of(RECIPE)) == 4
    assert job().outputs[0].noarch == ""
    assert bool(job().outputs[0].toolchain) == compiles


def test_a_source_that_was_not_read_is_never_noarch_on_a_guess(render):
    assert "the source was not read" in str(render()["warnings"])
    assert job().outputs[0].noarch == ""
    assert "c_compiler" in job().outputs[0].toolchain


def test_rust(render, tool, here):
    write(here, {"Cargo.lock": "locked"})
    body = """
        cargoDeps = rustPlatform.importCargoLock { lockFile = ./Cargo.lock; };
        cargoRoot = "rust";
        postPatch = "cp ${./Cargo.lock} rust/Cargo.lock";
        nativeBuildInputs = with rustPlatform; [ cargoSetupHook maturinBuildHook ];
    """
    assert render(body, "rustPlatform")["open_items"] == []
    assert "rust_compiler" in job().outputs[0].toolchain
    assert "maturin" in texts(job(), "host")
    assert tool("lint").status == 0
    write(here, {"build/bin/cargo-bundle-licenses": '#!/bin/sh\ncat Cargo.lock >"$4"'})
    (here / "build/bin/cargo-bundle-licenses").chmod(0o755)
    run_build_script(job(), here, {"rust/a": ""})
    assert (here / "work" / job().document["about"]["license_file"].text).read_text() == "locked"


def test_relaxed_requirements_leave_the_installed_metadata(render, here):
    metadata = "Requires-Dist: Sea_Bird[x] (>=1,<2) ; os_name == 'posix'\nRequires-Dist: sea-birds<3\nRequires-Dist: auk\nRequires-Dist: auk2==1\n"
    write(here, {"old": metadata, "prefix/site-packages/other-1.dist-info/METADATA": metadata})
    os.utime(here / "prefix/site-packages/other-1.dist-info/METADATA", (0, 0))
    install = "sleep 0.05; mkdir $SP_DIR/t.dist-info; cp ../old $SP_DIR/t.dist-info/METADATA"
    for relaxed, left in (('[ "sea-bird" ]', ["sea-birds<3", "auk2==1"]), ("true", ["sea-birds", "auk2"])):
        subprocess.run(["rm", "-rf", here / "prefix/site-packages/t.dist-info"], check=True)
        render(f'pythonRelaxDeps = {relaxed}; pythonRemoveDeps = [ "auk" ]; preBuild = "{install}";')
        assert run_build_script(job(), here)[0].returncode == 0
        lines = (here / "prefix/site-packages/t.dist-info/METADATA").read_text().splitlines()
        assert [line.partition(" ")[2] for line in lines] == ["Sea_Bird[x]; os_name == 'posix'", *left]
    assert (here / "prefix/site-packages/other-1.dist-info/METADATA").read_text() == metadata


@pytest.mark.parametrize(
    "where", ['sourceRoot = "source/sub";', 'postUnpack = "sourceRoot=$sourceRoot/sub";']
)
def test_patches_follow_the_source_root(render, here, where):
    write(here, {"fix.patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\n"})
    assert render(f"{where} patches = [ ./fix.patch ];")["open_items"] == []
    _, (call,) = run_build_script(job(), here, {"sub/f": "old\n"})
    subprocess.run(
        ["patch", "-sp1", "-i", here / RECIPE / "patches/fix.patch"], cwd=here / "work", check=True
    )
    assert (Path(call["cwd"]) / "f").read_text() == "new\n"


def test_hooks_and_outputs(render, here):
    body = """
        outputs = [ "out" "doc" ];
        nativeBuildInputs = [ hatch-vcs sphinxHook ];
        nativeCheckInputs = [ versionCheckHook ];
        pythonNamespaces = [ "birds" ];
        makeWrapperArgs = [ "--prefix PATH : ${lib.makeBinPath [ pkgs.graphviz ]}" ];
        postInstall = "mkdir -p $doc/share; cp README $doc/share";
        postFixup = "find $out -name '*.so' | while read f; do addDriverRunpath $f; done";
    """
    assert render(body, "hatch-vcs, sphinxHook, versionCheckHook")["open_items"] == []
    write(here, {"prefix/site-packages/birds/__init__.py": ""})
    process, (call,) = run_build_script(job(), here)
    assert process.returncode == 0
    assert call["environment"]["SETUPTOOLS_SCM_PRETEND_VERSION"] == "1.4.0"
    assert not (here / "prefix/site-packages/birds/__init__.py").exists()
    assert texts(job(), "run")[1:] == ["graphviz"]
    assert job().document["test"]["commands"].texts[1:] == ["tern --version"]


@pytest.mark.parametrize(
    ("license", "spdx"),
    [
        ("AND [ (OR [ mit asl20 ]) bsd3 ]", "(MIT OR Apache-2.0) AND BSD-3-Clause"),
        ("[ asl20 llvm-exception ]", "Apache-2.0 WITH LLVM-exception"),
        ('"bsd-2-clause"', "BSD-2-Clause"),
    ],
)
def test_licences(tool, here, license, spdx):
    write(here, {"tern.nix": pure_spec().replace("lib.licenses.mit", f"with lib.licenses; {license}")})
    assert tool("render", "tern.nix").status == 0
    assert job().document["about"]["license"].text == spdx


def test_a_snapshot_sorts_after_its_release(tool, here):
    write(here, {"tern.nix": pure_spec().replace("1.4.0", "1.4-unstable-2025-07-21")})
    assert tool("render", "tern.nix").status == 0
    assert job().outputs[0].version == "1.4.post20250721"


def test_guessed_names_are_marked_until_they_are_mapped(render, here):
    body, arguments = (
        "dependencies = [ zope-interface graphviz auk skua hipPackages.clr ];",
        "zope-interface, graphviz, auk, skua, hipPackages",
    )
    result = render(body, arguments)
    assert [note["subject"] for note in result["warnings"] if "guessed" in note["reason"]] == ["auk", "skua"]
    assert "# Guessed names, not checked against a channel: auk, skua." in (RECIPE / "meta.yaml").read_text()
    assert "hipPackages.clr" in result["open_items"][0]["help"]
    write(here, {"feedstock-tool.toml": 'names = { auk = "py-auk", skua = "", "hipPackages.clr" = "hip" }'})
    assert "guessed" not in str(render(body, arguments)).lower()
    assert texts(job(), "run")[1:] == ["hip", "py-auk", "python-graphviz", "zope.interface"]


def test_the_source_does_not_hide_the_installed_extension(render, here):
    body = 'nativeBuildInputs = [ pkgs.cython ]; pythonImportsCheck = [ "tern.fast" ]; checkPhase = "cat tern/a";'
    render(body)
    run_build_script(job(), here, {"tern/a": "found"})
    assert not (here / "work/tern").exists()
    assert subprocess.check_output(["bash", here / RECIPE / "run_test.sh"], cwd=here / "work") == b"found"


def test_a_numbered_package_keeps_its_series(render):
    render("dependencies = [ numpy_1 sqlalchemy_1_4 ];", "numpy_1, sqlalchemy_1_4")
    assert texts(job(), "run")[1:] == ["numpy 1.*", "sqlalchemy 1.4.*"]


def test_the_suite_gets_the_environment_and_only_its_own_tests(render):
    body = 'env.A = "a b"; nativeCheckInputs = [ pkgs.pytestCheckHook ]; pythonImportsCheck = [ "tern.x" ];'
    assert render(body + 'preCheck = "cd $out";', backend="flit-core")["open_items"] == []
    lines = [line for line in (RECIPE / "run_test.sh").read_text().splitlines()[2:] if line]
    assert lines == ['export A="a b"', 'cd "${PREFIX}"', "python -m pytest --pyargs tern"]
    (item,) = render(body + 'preBuild = "B=1"; preCheck = "echo $B";')["open_items"]
    assert "which the build set" in item["message"]
