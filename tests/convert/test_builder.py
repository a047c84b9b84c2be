"""What stdenv, buildPythonPackage and their hooks do with a spec's attributes."""

import pytest

from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.package import Slot, Toolchain
from feedstock_tool.convert.spec.diffs import Selection, selected
from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.names import names_for_specs
from feedstock_tool.policy import load_policy
from feedstock_tool.settings import Matrix
from tests.support import pure_spec, spec_text, write

NAMES = names_for_specs({})
INSTALL = '"${PYTHON}" -m pip install . -vv --no-deps --no-build-isolation'
PYTEST = "nativeCheckInputs = [ pytestCheckHook ];"


@pytest.fixture
def convert(here):
    def run(body="", platform="linux-64", **parts):
        write(here, {"tern.nix": spec_text(body, arguments="pkgs", **parts)})
        converter = Converter([], NAMES, load_policy(here), Matrix(platform=(platform,)), built_in_toolkits())
        package, _ = converter.convert(SpecFile(here / "tern.nix"), Options())
        assert package.open_items == []
        return package

    return run


def steps(package, slot=Slot.SCRIPT):
    """Without the removal of top-level tests, which every script of an unread source ends with."""
    return [
        entry.item.code for entry in package.contents[slot] if not entry.item.code.startswith('rm -rf "${SP')
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('dontBuild = true; buildPhase = "a"; installPhase = "b";', ["b"]),
        ('dontPatch = true; patches = [ ./gone.patch ]; postPatch = "a";', [INSTALL]),
        ('nativeBuildInputs = [ cmake ]; configurePhase = "a";', ["a", INSTALL]),
        ('setupPyBuildFlags = [ "-DA" ];', [INSTALL]),
        (
            'cmakeFlags = [ "-DA=1 -DB=${zlib}" ];',
            ['export CMAKE_ARGS="${CMAKE_ARGS} -DA=1 -DB=${PREFIX}"', INSTALL],
        ),
        ("env.A = lib.getExe pkgs.gnused;", ['export A="${BUILD_PREFIX}/bin/sed"', INSTALL]),
    ],
)
def test_the_build(convert, body, expected):
    assert steps(convert(body)) == expected


def test_cmake_configures_from_the_build_system_too(convert):
    assert steps(convert("build-system = [ cmake ];"))[:2] == ["mkdir -p build", "cd build"]


def test_a_configure_phase_keeps_cmake_in_place(convert):
    package = convert('nativeBuildInputs = [ cmake ]; configurePhase = "a";')
    assert "cmake" not in [note.subject for note in package.notes]


def test_setup_py_build_flags_go_to_build_ext(convert):
    build, _ = steps(convert('setupPyBuildFlags = [ "-DA" ];', override="pyproject = null;"))
    assert build.endswith("--config-setting=--build-option=build_ext --config-setting=--build-option=-DA")


def test_setuptools_scm_keeps_the_specs_version_and_the_data_files(convert):
    body = 'build-system = [ pkgs.setuptools-scm ]; preBuild = "export SETUPTOOLS_SCM_PRETEND_VERSION=9";'
    version, manifest, _ = steps(convert(body))
    assert version == "export SETUPTOOLS_SCM_PRETEND_VERSION=9"
    assert "global-include **" in manifest
    assert "MANIFEST" not in str(steps(convert(body + "dontIncludeSetuptoolsSCMTrackedFiles = true;")))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (PYTEST + 'preCheck = "b"; postInstallCheck = "a";', ["a", "b", "python -m pytest"]),
        (PYTEST + 'installCheckPhase = "a";', ["a"]),
        (PYTEST + 'checkPhase = "a"; installCheckPhase = "b"; preInstallCheck = "c";', ["a"]),
        (PYTEST + "dontUsePytestCheck = true;", []),
        (PYTEST + 'pytestFlags = [ "-p no:x" ];', ["python -m pytest -p no:x"]),
        (
            PYTEST + """pytestFlagsArray = [ "-k 'a b'" "-n $NIX_BUILD_CORES" "${placeholder "out"}/t" ];""",
            ["""python -m pytest -k 'a b' -n "${CPU_COUNT}" "${PREFIX}"/t"""],
        ),
        (
            "nativeCheckInputs = [ pytestCheckHook pkgs.unittestCheckHook ];",
            ["python -m pytest", "python -m unittest discover"],
        ),
    ],
)
def test_the_checks(convert, body, expected):
    package = convert(body)
    assert steps(package, Slot.TEST_SCRIPT) == expected
    assert bool(package.contents[Slot.TEST_FILES]) == bool(expected)


def test_the_import_check_can_be_off(convert):
    package = convert('pythonImportsCheck = [ "tern" ]; dontUsePythonImportsCheck = true;')
    assert package.contents[Slot.IMPORTS] == ()


@pytest.mark.parametrize(
    ("meta", "skipped"),
    [
        ("platforms = with lib; with platforms; all;", {"win"}),
        ("platforms = lib.platforms.aarch ++ lib.platforms.linux;", {"win", "osx", "x86_64"}),
        ("badPlatforms = [ lib.systems.inspect.patterns.isDarwin ];", {"linux"}),
    ],
)
def test_platforms(convert, meta, skipped):
    assert {test.value for clause in convert(meta=meta).skip for test in clause} == skipped


def test_the_processor_is_that_of_uname(convert):
    package = convert("env.A = stdenv.hostPlatform.uname.processor;", platform="osx-arm64")
    assert {step[10:-1] for step in steps(package)[:-1]} == {"x86_64", "aarch64", "arm64", "ppc64le"}


def test_lib_reads_files_beside_the_spec(convert, here):
    write(here, {"a.json": '{"a": 1}', "b.toml": "b = 2", "c": "3\n"})
    values = "(lib.importJSON ./a.json).a (lib.importTOML ./b.toml).b (lib.fileContents ./c)"
    assert steps(convert(f"env.A = toString [ {values} ];"))[0] == 'export A="1 2 3"'


def test_a_fetchers_empty_options_change_nothing(convert):
    source = 'fetchFromGitHub { owner = "a"; repo = "b"; rev = "c"; postFetch = ""; rootDir = ""; }'
    assert convert(override=f"src = {source};").questions[0].of_tree


def test_an_overridden_package_keeps_its_stdenv(here):
    text = pure_spec().replace("buildPythonPackage (", "(buildPythonPackage.override { inherit stdenv; } (")
    write(here, {"tern.nix": text + ").overrideAttrs { doCheck = false; }"})
    package, _ = Converter([], NAMES, load_policy(here), Matrix(), built_in_toolkits()).convert(
        SpecFile(here / "tern.nix"), Options()
    )
    assert Toolchain("compiler", "c") in [entry.item for entry in package.contents[Slot.BUILD]]


def test_a_relative_patch_is_stripped_further():
    diff = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-old\n+new\n"
    assert selected(diff.format("x/y/f"), Selection(relative="x", strip=1)) == diff.format("f")
