"""Small specs of our own, each through `render` and back through the reader."""

import pytest

from feedstock_tool.convert.spec.hashes import to_hex
from tests.support import jobs_of, run_build_script, script_env, spec_text, texts, write

EMPTY_SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
CUDA = "nativeBuildInputs = [ cudaPackages.cuda_nvcc ];"
ARCHS = CUDA + 'env.ARCHS = lib.concatStringsSep ";" config.cudaCapabilities;'
EVERYWHERE = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")


@pytest.fixture
def render(tool, here):
    def run(body="", *arguments, **parts):
        write(here, {"tern.nix": spec_text(body, **parts)})
        (result,) = tool("render", "tern.nix", "--output-format", "json", *arguments).json
        return result

    return run


def jobs(**options):
    return jobs_of("feedstocks/tern", **options)


@pytest.mark.parametrize(
    "text",
    [
        EMPTY_SHA256.upper(),
        "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
        "sha256:0mdqa9w1p6cmli6976v4wi0sw9r4p5prkj7lzfd1877wk11c9c73",
        "0mdqa9w1p6cmli6976v4wi0sw9r4p5prkj7lzfd1877wk11c9c73",
    ],
)
def test_every_spelling_of_a_hash(text):
    assert to_hex(text, "sha256") == ("sha256", EMPTY_SHA256)


def test_a_tree_hash_is_never_a_sha256(render):
    result = render(
        override=f'src = fetchzip {{ url = "https://example.org/t.zip"; sha256 = "{EMPTY_SHA256}"; }};'
    )
    assert "unpacked tree" in result["open_items"][0]["message"]
    assert not jobs()[0].sources[0]["sha256"]


def test_urls_follow_the_version(tool, here):
    url = 'https://example.org/${lib.replaceStrings [ "." ] [ "_" ] version}/t-${version}.tgz'
    source = f'= fetchurl {{ url = "{url}"; sha256 = "{EMPTY_SHA256}"; }}; #'
    write(here, {"tern.nix": spec_text().replace("= fetchFromGitHub", source)})
    tool("render", "tern.nix")
    recipe = here / "feedstocks/tern/recipe/meta.yaml"
    recipe.write_text(recipe.read_text().replace('"1.4.0"', '"2.10"'))
    assert jobs()[0].sources[0]["url"].text == "https://example.org/2_10/t-2.10.tgz"


@pytest.mark.parametrize(
    ("condition", "selector"),
    [
        ("stdenv.hostPlatform.isLinux", "linux"),
        ("stdenv.isDarwin && stdenv.isAarch64", "arm64"),
        ("stdenv.hostPlatform.isx86_64", "x86_64"),
        ('pythonOlder "3.11"', "py<311"),
        ('stdenv.isLinux && !pythonOlder "3.13"', "linux and py>=313"),
        ('stdenv.isDarwin || python.pythonVersion == "3.12"', "osx or py==312"),
        ("config.cudaSupport", 'cuda_compiler_version != "None"'),
    ],
)
def test_the_simplest_selector(render, here, condition, selector):
    render(f"dependencies = lib.optional ({condition}) other;")
    assert f"- other  # [{selector}]\n" in (here / "feedstocks/tern/recipe/meta.yaml").read_text()


def test_disabled_and_unlisted_platforms_are_skipped(render):
    render('disabled = pythonOlder "3.13";', meta="platforms = lib.platforms.linux;")
    assert {(job.platform[:5], job.python) for job in jobs(platforms=EVERYWHERE)} == {
        ("linux", "3.13"),
        ("linux", "3.14"),
    }


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        ('lib.versionOlder other.version "2"', "other >=2"),
        ('lib.versionOlder other.version "2" || lib.versionAtLeast other.version "3.1"', "other >=2,<3.1"),
        ('builtins.compareVersions other.version "2" > 0', "other <=2"),
    ],
)
def test_a_compared_version_becomes_a_constraint(render, broken, expected):
    render("dependencies = [ other ];", meta=f"broken = {broken};")
    assert expected in texts(jobs()[0], "run")


def test_a_compared_version_adds_no_dependency(render):
    render(meta='broken = lib.versionOlder other.version "2";')
    assert texts(jobs()[0], "run") == ["python"]
    assert texts(jobs()[0], "run_constrained") == ["other >=2"]


def cards_of(job):
    """The bound on `cuda-arch`, once `__cuda_arch` is found to have the same, and a driver to be required."""
    *_, bound, driver = texts(job, "run")
    assert (driver, texts(job, "run_constrained")) == ("__cuda", [bound.replace("cuda-arch", "__cuda_arch")])
    return bound


def test_each_capability_is_bounded_and_ranked(render):
    render(ARCHS, "--capabilities", "7.0,8.6,9.0a,10.0f", "--python", "3.12")
    found = {(j.toolkit, j.capability): (j.outputs[0].build_number, cards_of(j)) for j in jobs()}
    assert found["12.9", "8.6"] == (8600, "cuda-arch >=8.6,<9")
    assert found["12.9", "9.0a"] == (9000, "cuda-arch 9.0.*")
    assert found["13.0", "10.0f"] == (10000, "cuda-arch >=10.0,<11")
    assert len(found) == 7
    assert ("13.0", "7.0") not in found


def test_a_fat_build_gets_what_each_toolkit_compiles(render):
    render(ARCHS, "--layout", "fat", "--capabilities", "7.0,8.0,9.0a,12.0", "--python", "3.12")
    assert [(job.toolkit, script_env(job)["CUDAARCHS"], cards_of(job)) for job in jobs()] == [
        ("12.9", "70;80;90a;120", "cuda-arch >=7.0,<9.1|>=12.0,<13"),
        ("13.0", "80;90a;120", "cuda-arch >=8.0,<9.1|>=12.0,<13"),
    ]


def test_the_layout_forces_the_capability_key(render):
    assert "never reads the capability list" in str(render(CUDA)["warnings"])
    assert jobs()[0].capability is None
    render(CUDA, "--layout", "per-capability")
    assert all(script_env(job)["CUDAARCHS"] == job.capability.replace(".", "") for job in jobs())


def test_optional_cuda_gives_one_cpu_build(render):
    body = """
        nativeBuildInputs = lib.optional config.cudaSupport cudaPackages.cuda_nvcc;
        env.ARCHS = toString config.cudaCapabilities;
    """
    render(body, "--cuda", "12.9", "--capabilities", "8.0,9.0", "--python", "3.12")
    found = [(job.platform, job.capability) for job in jobs(platforms=("linux-64", "osx-arm64"))]
    assert found == [("linux-64", None), ("linux-64", "8.0"), ("linux-64", "9.0"), ("osx-arm64", None)]


def test_each_job_runs_its_own_steps_in_order(render, here):
    body = """
        preBuild = "echo a >>log\\n"
          + lib.optionalString stdenv.isAarch64 "echo arm >>log\\n"
          + lib.optionalString (pythonOlder "3.13") "cat >>log <<EOF\\nold\\nEOF\\n"
          + "echo a >>log\\n"
          + lib.optionalString (lib.elem "9.0" config.cudaCapabilities) "echo hopper >>log\\n";
    """
    render(body, "--capabilities", "8.0,9.0", "--python", "3.12,3.13")
    found = jobs(platforms=EVERYWHERE)
    assert len(found) == 8
    for job in found:
        run_build_script(job, here / job.id)
        steps = ["a", job.platform == "linux-aarch64" and "arm", job.python == "3.12" and "old", "a"]
        assert (here / job.id / "work/log").read_text().split() == [
            *filter(None, steps),
            *["hopper"] * (job.capability == "9.0"),
        ]


def test_values_reach_the_build_as_text(render, here):
    render(
        r"""env = { A = "$(touch x) `id` \"q\" 'r' \\ \${HOME}\n"; B = true; C = "${zlib}/lib:${version}"; };"""
    )
    _, (call,) = run_build_script(jobs()[0], here)
    assert call["environment"]["A"] == "$(touch x) `id` \"q\" 'r' \\ ${HOME}\n"
    assert call["environment"]["B"] == "1"
    assert call["environment"]["C"] == f"{here}/prefix/lib:1.4.0"
    assert "zlib" in texts(jobs()[0], "host")


def test_source_edits(render, here):
    body = """
        postPatch = ''
          substituteInPlace a.py b.py --replace-fail 'x&*' "$version & \\\\1" --replace-warn absent y
          substituteInPlace run.py --replace-fail '"ffmpeg"' '"${lib.getExe ffmpeg}"'
          for file in setup.py; do
            substituteInPlace $file --replace-fail one two --replace-fail two three
          done
          substituteInPlace setup.py --replace-fail /usr/include ${zlib}/include
        '';
    """
    result = render(body)
    files = {"a.py": "x&* xyz x&*\n\n", "b.py": "x&*", "run.py": '"ffmpeg"', "setup.py": "one /usr/include"}
    process, _ = run_build_script(jobs()[0], here, files)
    assert process.returncode == 0, process.stderr
    assert {name: (here / "work" / name).read_text() for name in files} == {
        "a.py": "1.4.0 & \\1 xyz 1.4.0 & \\1\n\n",
        "b.py": "1.4.0 & \\1",
        "run.py": '"ffmpeg"',
        "setup.py": f"three {here}/prefix/include",
    }
    assert [(note["subject"], note["line"]) for note in result["dropped"][1:]] == [("an edit of run.py", 11)]
    assert "ffmpeg" in texts(jobs()[0], "run")
    assert "zlib" in texts(jobs()[0], "host")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('postInstall = "rm -r $out/bin";', "other packages' files"),
        ('postInstall = "find $out -name a -delete";', "other packages' files"),
        ('postInstall = "rm -r $out/${python.sitePackages}/*/tests";', "other packages' files"),
        ('postInstall = "mv $out/lib/*.so $out/tern/";', "other packages' files"),
        ('postInstall = "for f in $out/bin/*; do strip $f; done";', "other packages' files"),
        (CUDA + 'env = { A = toString config.cudaCapabilities; CUDAARCHS = "80;90"; };', "is fixed"),
        ('postInstall = "makeWrapper a b";', "only in Nix's builder"),
        ('postInstall = "wrapProgram $out/bin/t --set A b";', "wrapped"),
        ('postPatch = "echo ${zlib} > where";', "path of `zlib`"),
        ('preBuild = "echo $NIX_CC";', "NIX_CC"),
        ('preBuild = "cmakeFlags+=x";', "cmakeFlags"),
        ("patches = [ ./gone.patch ];", "gone.patch"),
        ("env.A = other.setting;", "other.setting"),
        ("dependencies = lib.optional other.flag numpy;", "other.flag"),
        ("dependencies = [ numpy ] ++ other.extras;", "other.extras"),
        ("dependencies = lib.noSuchFunction 1;", "lib.noSuchFunction"),
        ("buildInputs = [ cudaPackages.libnew ];", "libnew"),
        ("npmDeps = other;", "npmDeps"),
        ("buildAndTestSubdir = other.folder;", "other.folder"),
        ('buildCommand = "make";', "buildCommand"),
        ("patches = [ ./fix.patch.gz ];", "compressed"),
        ("dependencies = lib.optional (other ? extra) numpy;", "other.extra"),
    ],
)
def test_what_cannot_be_translated_is_open_at_its_line(render, tool, body, message):
    (item,) = render(body, "--python", "3.12", "--capabilities", "8.0")["open_items"]
    assert message in item["message"]
    assert item["line"] == 9
    assert [
        finding["rule"] for finding in tool("lint", "--select", "open-item", "--output-format", "json").json
    ] == ["open-item"]


def test_what_is_open_only_outside_the_matrix_is_skipped_there(render):
    assert render("patches = lib.optional stdenv.isDarwin ./gone.patch;")["open_items"] == []
    assert {job.platform for job in jobs(platforms=EVERYWHERE)} == {"linux-64", "linux-aarch64"}


def test_a_patch_beside_the_spec_comes_along(render, here):
    write(here, {"fix.patch": b"\xff\r\n"})
    render("patches = [ ./fix.patch ];")
    assert jobs()[0].sources[0]["patches"].texts == ["patches/fix.patch"]
    assert (here / "feedstocks/tern/recipe/patches/fix.patch").read_bytes() == b"\xff\r\n"


def test_a_test_suite_that_nix_runs(render, here):
    render(
        'nativeCheckInputs = [ pytestCheckHook numpy ]; disabledTests = [ "slow" ]; preCheck = "cd tests";'
    )
    assert texts(jobs()[0], "test") == ["pip", "numpy", "pytest"]
    assert (
        (here / "feedstocks/tern/recipe/run_test.sh")
        .read_text()
        .endswith("cd tests\n\npython -m pytest -k 'not (slow)'\n")
    )


def test_an_edit_that_does_more_than_add_a_path_is_kept(render, here):
    body = """
        postPatch = ''
          substituteInPlace a.py --replace-fail @DATA@ $out/share/tern --replace-fail /usr/bin/nvcc ${cudaPackages.cuda_nvcc}/bin/nvcc
          substituteInPlace a.py --replace-fail 'ffmpeg -old' '${lib.getExe ffmpeg} -new'
        '';
        postInstall = "rm -rf $out/${python.sitePackages}/tern/tests";
        __structuredAttrs = true;
        cmakeFlags = [ "-DA=b c" "-DD=${zlib}" ];
    """
    assert render(body)["open_items"] == []
    _, (call,) = run_build_script(jobs()[0], here, {"a.py": "@DATA@ /usr/bin/nvcc ffmpeg -old"})
    assert (here / "work/a.py").read_text() == "{0}/share/tern {0}/bin/nvcc {0}/bin/ffmpeg -new".format(
        here / "prefix"
    )
    assert texts(jobs()[0], "run") == ["python", "cuda-nvcc", "ffmpeg"]
    assert call["environment"]["CMAKE_ARGS"] == f" '-DA=b c' -DD={here}/prefix"


def test_capabilities_that_the_spec_leaves_out_are_never_claimed(render):
    body = CUDA + 'env.ARCHS = toString (lib.remove "10.3" config.cudaCapabilities);'
    assert "leaves out 10.3" in render(body, "--capabilities", "10.3")["error"]["message"]
    render(body, "--capabilities", "8.0,10.3", "--layout", "fat")
    assert script_env(jobs()[0])["CUDAARCHS"] == "80"
    assert cards_of(jobs()[0]) == "cuda-arch >=8.0,<9"


@pytest.mark.parametrize(("tags", "pythons"), [("cp312-cp312", ["3.12"]), ("cp313-abi3", ["3.13", "3.14"])])
def test_a_wheel_is_built_only_where_it_fits(render, tags, pythons):
    url = f"https://example.org/tern-1.4.0-{tags}-manylinux_2_28_x86_64.whl"
    render(override=f'src = fetchurl {{ url = "{url}"; sha256 = "{EMPTY_SHA256}"; }};')
    assert [(job.platform, job.python) for job in jobs(platforms=EVERYWHERE)] == [
        ("linux-64", p) for p in pythons
    ]


def test_a_sibling_of_another_version_gives_no_source(render, here):
    write(here, {"other.nix": spec_text()})
    borrowed = {"override": "inherit (other) version src;"}
    assert render(**borrowed)["open_items"] == []
    assert "other.src" in render("", "--set", "other.version=2", **borrowed)["open_items"][0]["message"]
