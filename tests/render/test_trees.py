"""Specs among others: siblings, dependencies, and what lies outside their tree."""

import pytest

from feedstock_tool.nix import evaluator
from tests.support import jobs_of, pure_spec, spec_text, texts, write, write_channel

MODULES = "nixpkgs/pkgs/development/python-modules"
NATIVE = '{ stdenv }: stdenv.mkDerivation { pname = "tern"; version = "7.1"; }'


@pytest.mark.parametrize(
    ("reference", "files"),
    [
        ("auk", {f"{MODULES}/auk/default.nix": NATIVE}),
        ("auk", {f"{MODULES}/skua/bin.nix": NATIVE}),
        ("pkgs.tern", {"nixpkgs/pkgs/by-name/te/tern/package.nix": NATIVE}),
    ],
)
def test_siblings_in_nixpkgs_are_found_unasked(tool, here, reference, files):
    listing = (
        "{\n  auk = skua-bin;\n  skua-bin = callPackage ../development/python-modules/skua/bin.nix { };\n}"
    )
    spec = pure_spec(arguments="auk").replace('"1.4.0"', f"{reference}.version")
    write(
        here,
        {**files, "nixpkgs/pkgs/top-level/python-packages.nix": listing, f"{MODULES}/tern/default.nix": spec},
    )
    assert tool("render", f"{MODULES}/tern").status == 0
    assert jobs_of("feedstocks")[0].outputs[0].version == "7.1"


def test_a_broken_sibling_leaves_its_value_open(tool, here):
    write(here, {"auk.nix": "{ oops", "tern.nix": pure_spec("env.A = auk.version;", arguments="auk")})
    assert "--set auk.version" in tool("render", "tern.nix").out


def test_dependencies_that_the_channel_lacks_come_along(tool, here):
    specs = {
        "tern": pure_spec(
            "dependencies = [ auk numpy gull ]; nativeCheckInputs = [ petrel pkgs.pytestCheckHook ];",
            arguments="auk, gull, petrel",
        ),
        "auk": pure_spec("dependencies = [ skua ];", "auk", "skua"),
        "skua": pure_spec("dependencies = [ tern ];", "Skua", "tern").replace(
            "dependencies", "passthru.users"
        ),
        "numpy": pure_spec(name="numpy"),
        "petrel": pure_spec(name="petrel"),
    }
    write(here, {f"specs/{name}/default.nix": text for name, text in specs.items()})
    channel = write_channel(here / "channel", ["python", "pip", "pytest", "setuptools", "numpy"])
    result = tool("render", "specs/tern", "--with-dependencies", "--channel", channel)
    assert result.status == 0
    assert "gull, petrel: not in the channel" in result.out
    assert [
        job["feedstock"] for job in tool("matrix", "--python", "3.12", "--output-format", "json").json
    ] == [
        "skua",
        "auk",
        "tern",
    ]
    assert tool("render", "specs/tern", "--check", "--channel", channel).status == 0


def test_a_dependency_has_the_name_of_its_feedstock(tool, here):
    write(here, {"a/sea-bird.nix": pure_spec(name="Python-Auk"), "a/tzdata.nix": pure_spec(name="tzdata")})
    write(
        here, {"a/tern.nix": pure_spec("dependencies = [ sea-bird tzdata ];", arguments="sea-bird, tzdata")}
    )
    tool("render", "a")
    assert texts(jobs_of("feedstocks/tern")[0], "run")[1:] == ["python-auk", "python-tzdata"]
    assert (here / "feedstocks/python-tzdata").is_dir()


@pytest.mark.parametrize(
    "body",
    [
        "patches = [ ../secret ];",
        'postPatch = "cp ${../secret} .";',
        "patches = [ ./link ];",
        "patches = [ (pkgs.replaceVars ../secret { a = 1; }) ];",
    ],
)
def test_no_file_from_outside_the_tree_comes_along(tool, here, body):
    write(here, {"secret": "", "tree/.git": "", "tree/tern.nix": pure_spec(body)})
    (here / "tree/link").symlink_to(here / "secret")
    result = tool("render", "tree/tern.nix")
    assert result.status == 1
    assert "outside the spec's tree" in result.err
    assert "tern.nix:7:" in result.err


@pytest.mark.parametrize(
    "value",
    [
        'builtins.match "(a*)*b" "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"',
        "lib.unique (lib.range 1 100000)",
        "let f = n: if n == 0 then [ ] else let l = f (n - 1); in [ l l ]; in lib.flatten (f 60)",
    ],
)
def test_work_that_no_count_catches_is_ended_at_its_line(tool, here, monkeypatch, value):
    monkeypatch.setattr(evaluator, "MAX_SECONDS", 0.5)
    write(here, {"tern.nix": spec_text(f"env.A = {value};")})
    result = tool("render", "tern.nix")
    assert result.status == 1
    assert "seconds" in result.err
    assert "tern.nix:9:" in result.err
