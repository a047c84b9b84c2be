"""`render` with a network, which is a server on loopback."""

import hashlib
import shutil
from pathlib import Path

import pytest

from feedstock_tool.archives import archive_tree, nar_digest, without_root
from tests.site import CUT_OFF, tarball, wheel
from tests.support import jobs_of, pure_spec, texts, write, write_channel

RECIPE = Path("feedstocks/tern/recipe/meta.yaml")
ARCHIVE = "/birds/tern/archive/refs/tags/v1.4.0.tar.gz"
PROJECT = {
    "pyproject.toml": """
        [build-system]
        requires = ["setuptools>=61,<70", "setuptools_scm"]
        [project]
        name = "tern"
        requires-python = ">=3.12"
        dependencies = ["NumPy~=1.26", "Sea_Bird>=2", "colorama; os_name == 'nt'", "six; extra == 'old'"]
        scripts = { tern = "tern.cli:main" }
    """,
    "tern/__init__.py": "",
    "COPYING": "",
}
DIFF = "--- a/{0}\n+++ b/{0}\n@@ -1,2 +1,2 @@ def f\n--- old\n+new\n same\n"


@pytest.fixture
def render(tool, here, site, monkeypatch):
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    channel = write_channel(
        here / "channel", ["python", "pip", "setuptools", "setuptools-scm", "numpy", "sea.bird"]
    )
    write(
        here,
        {
            "feedstock-tool.toml": f'channels = ["{channel}"]\nmirrors = {{ "https://github.com" = "{site.url}" }}'
        },
    )

    def run(body="", *arguments, files=PROJECT, **parts):
        if "src" not in parts:
            site.files.clear()
            sha256 = site.release("tern", "tern-1.4.0.tar.gz", tarball(files))
            parts["src"] = f'fetchPypi {{ inherit pname version; sha256 = "{sha256}"; }}'
        write(here, {"tern.nix": pure_spec(body, **parts)})
        return tool("render", "tern.nix", "--output-format", "json", *arguments).json[0]

    return run


@pytest.fixture
def github(site, here):
    """The fetcher of a project on the forge."""
    site.files[ARCHIVE] = tarball(PROJECT)
    (here / "archive").write_bytes(site.files[ARCHIVE])
    with archive_tree(here / "archive") as tree:
        digest = nar_digest(without_root(tree))
    return (
        f'fetchFromGitHub {{ owner = "birds"; repo = "tern"; tag = "v${{version}}"; sha256 = "{digest}"; }}'
    )


def job():
    return jobs_of("feedstocks/tern")[0]


def test_the_metadata_completes_the_recipe(render):
    assert render("dependencies = [ numpy ];")["open_items"] == []
    assert texts(job(), "run") == ["python >=3.12", "numpy >=1.26,<2", "sea.bird >=2"]
    assert texts(job(), "host") == ["python 3.12.*", "pip", "setuptools >=61,<70", "setuptools-scm"]
    document = job().document
    assert document["about"]["license_file"].text == "COPYING"
    assert document["test"]["imports"].texts == ["tern"]
    assert document["build"]["entry_points"].texts == ["tern = tern.cli:main"]
    assert job().outputs[0].noarch == "python"
    assert "SETUPTOOLS_SCM_PRETEND_VERSION" in RECIPE.with_name("build.sh").read_text()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('pythonRelaxDeps = [ "numpy" ]; pythonRemoveDeps = [ "sea_bird" ];', ["numpy"]),
        ("postPatch = \"sed -i -E 's/[~>]=[0-9.]+//g' pyproject.toml\";", ["numpy", "sea.bird"]),
        ("pythonRelaxDeps = true;", ["numpy", "sea.bird"]),
        ("postPatch = \"sed -i 's/NumPy~=1.26/numpy/' pyproject.toml\";", ["numpy", "sea.bird >=2"]),
    ],
)
def test_bounds_that_the_spec_lifts_stay_lifted(render, body, expected):
    render(f"dependencies = [ numpy ]; {body}")
    assert texts(job(), "run")[1:] == expected


def test_the_metadata_is_read_as_the_spec_edits_it(render):
    render(
        "postPatch = \"substituteInPlace pyproject.toml --replace-fail cli:main cli:run --replace-fail ',<70' ''\";"
    )
    assert job().document["build"]["entry_points"].texts == ["tern = tern.cli:run"]
    assert "setuptools >=61" in texts(job(), "host")


def test_a_project_that_builds_itself_has_its_dependencies_in_host(render):
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbackend-path = ["."]\n[project]\ndependencies = ["sea.bird"]'
    }
    render(files=files)
    assert "sea.bird" in texts(job(), "host")


def test_markers_become_selectors_and_an_extension_gets_compilers(render):
    script = "setup(ext_modules=[], install_requires=['numpy>=2; python_version>=\"3.13\"', 'numpy>=1; python_version<\"3.13\"'])"
    render("dependencies = [ numpy ];", files={"setup.py": script})
    assert {j.python: texts(j, "run")[1] for j in jobs_of(RECIPE)} == {
        "3.11": "numpy >=1",
        "3.12": "numpy >=1",
        "3.13": "numpy >=2",
        "3.14": "numpy >=2",
    }
    assert "c_compiler" in job().outputs[0].toolchain


def test_an_archive_is_checked_against_the_tree_hash(render, site, github):
    render(src=github)
    assert job().sources[0]["sha256"].text == hashlib.sha256(site.files[ARCHIVE]).hexdigest()
    assert "url: https://github.com/birds/tern/archive/refs/tags/v{{ version }}.tar.gz" in RECIPE.read_text()


def test_another_tree_is_an_open_item(render, site, github):
    site.files[ARCHIVE] = tarball(PROJECT | {"more": ""})
    assert "does not have the spec's hash" in render(src=github)["open_items"][0]["message"]
    assert job().sources[0]["sha256"].text == ""
    assert job().document["about"]["license_file"].text == ""
    assert render("", "--offline", src=github)["changed"] == []


def test_submodules_keep_the_git_source(render, github):
    render(src=github.replace("owner", "fetchSubmodules = true; owner"))
    assert job().sources[0]["git_rev"].text == "v1.4.0"
    assert job().document["about"]["license_file"].text == "COPYING"


def test_downloads_are_retried_and_cached(render, site, github):
    site.faults[ARCHIVE] = [503, CUT_OFF]
    render(src=github)
    first = RECIPE.read_text()
    shutil.rmtree("feedstocks")
    render(src=github)
    assert "sha256" in first
    assert RECIPE.read_text() == first
    assert site.requests == [ARCHIVE] * 3


@pytest.mark.parametrize(("arguments", "cause"), [([], "(404)"), (["--offline"], "--offline")])
def test_what_could_not_be_filled_in_is_said(render, site, github, arguments, cause):
    del site.files[ARCHIVE]
    result = render("", *arguments, src=github)
    missing = {note["subject"] for note in result["warnings"] if cause in note["reason"]}
    assert {"version bounds", "about.license_file", "the sha256 of v1.4.0.tar.gz"} <= missing
    assert job().sources[0]["git_rev"].text == "v1.4.0"
    assert len(site.requests) == (not arguments)


def test_rendering_offline_keeps_what_was_found(render, site, github):
    site.files["/fix.patch"] = DIFF.format("a.py").encode()
    body = 'patches = [ (fetchpatch { url = "https://github.com/fix.patch"; hash = ""; }) ];'
    render(body, src=github)
    assert render(body, "--offline", "--channel", "unasked", src=github)["changed"] == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ('includes = [ "*.py" ];', DIFF.format("sub/a.py")),
        ('excludes = [ "sub/*" ];', DIFF.format("NEWS")),
        ('relative = "sub";', DIFF.format("a.py")),
        ('stripLen = 1; extraPrefix = "lib/"; includes = [ "lib/NEWS" ];', DIFF.format("lib/NEWS")),
        (
            'includes = [ "NEWS" ]; revert = true;',
            "--- b/NEWS\n+++ a/NEWS\n@@ -1,2 +1,2 @@ def f\n+-- old\n-new\n same\n",
        ),
    ],
)
def test_a_patch_is_vendored(render, site, github, options, expected):
    site.files["/c/1.patch?x=1"] = (
        f"Subject: Fix\n---\n{DIFF.format('sub/a.py')}{DIFF.format('NEWS')}-- \n2.4\n".encode()
    )
    sha256 = hashlib.sha256(expected.replace(" def f", "").encode()).hexdigest()
    result = render(
        f'patches = [ (fetchpatch {{ url = "https://github.com/c/1.patch?x=1"; sha256 = "{sha256}"; {options} }}) ];',
        src=github,
    )
    assert result["open_items"] == []
    assert "does not confirm" not in str(result)
    assert (RECIPE.parent / job().sources[0]["patches"].texts[0]).read_text() == expected


def test_a_page_in_place_of_a_patch_is_open(render, site, github):
    site.files["/1.patch"] = b"<html>"
    result = render(
        'patches = [ (fetchpatch { url = "https://github.com/1.patch"; hash = ""; }) ];', src=github
    )
    assert "no patch" in result["open_items"][0]["message"]


def test_names_are_checked_against_the_channel(render):
    result = render(
        "dependencies = [ sea-bird land-bird ];", arguments="sea-bird, land-bird", files={"a": ""}
    )
    assert texts(job(), "run")[1:] == ["land-bird", "sea.bird"]
    assert [note["subject"] for note in result["warnings"] if "channel" in note["reason"]] == ["land-bird"]
    assert "# Not in the channel: land-bird." in RECIPE.read_text()


@pytest.fixture
def borrowing(site, here, tool, render):
    """Renders a spec that takes its version from `auk`, with the hash of one version's wheel."""
    hashes = {
        version: site.release(
            "tern",
            f"tern-{version}-py3-none-any.whl",
            wheel({"tern.py": version, f"tern-{version}.dist-info/LICENSE": ""}),
        )
        for version in ("1.0", "2.0")
    }

    def run(version, *arguments):
        source = f'fetchPypi {{ inherit pname version; format = "wheel"; dist = "py3"; python = "py3"; sha256 = "{hashes[version]}"; }}'
        write(here, {"tern.nix": pure_spec(arguments="auk", src=source).replace('"1.4.0"', "auk.version")})
        return tool("render", "tern.nix", *arguments)

    return run


def test_a_version_is_found_from_the_hash(borrowing):
    assert borrowing("2.0").status == 0
    assert job().outputs[0].version == "2.0"
    assert "tern-{{ version }}.dist-info/LICENSE" in RECIPE.read_text()


def test_a_given_version_must_fit_the_hash(borrowing):
    result = borrowing("2.0", "--set", "auk.version=1.0")
    assert result.status == 1
    assert "that of version 2.0, and not of 1.0" in result.out


def test_a_stored_version_is_not_paired_with_newer_hashes(borrowing):
    borrowing("1.0", "--offline", "--set", "auk.version=1.0")
    before = RECIPE.read_text()
    refused = borrowing("2.0", "--offline")
    assert refused.status == 1
    assert "--set auk.version" in refused.err
    assert RECIPE.read_text() == before
    assert borrowing("2.0").status == 0
    assert job().outputs[0].version == "2.0"


def test_an_extra_brings_its_requirements_from_the_index(render, site):
    metadata = (
        'Name: sea-bird\nRequires-Dist: numpy>=2; extra == "fast"\nRequires-Dist: six; extra == "old"\n'
    )
    sha256 = site.release("tern", "tern-1.4.0.tar.gz", tarball({"PKG-INFO": "Requires-Dist: sea-bird[fast]"}))
    site.release(
        "sea-bird",
        "sea_bird-2-py3-none-any.whl",
        wheel({"sea_bird-2.dist-info/METADATA": metadata, "a.py": ""}),
    )
    assert render(src=f'fetchPypi {{ inherit pname version; sha256 = "{sha256}"; }}')["open_items"] == []
    assert texts(jobs_of(RECIPE)[0], "run")[1:] == ["numpy >=2", "sea.bird"]


def test_a_short_name_that_the_channel_uses_gives_way_to_the_project_s(render, tool, here):
    write_channel(here / "channel", ["python", "pip", "setuptools", "tern"])
    assert render(files={"PKG-INFO": "Name: tern_ssm\n"})["feedstock"] == "feedstocks/tern-ssm"
    assert tool("render", "tern.nix", "--offline", "--check").status == 0


def test_a_name_that_the_channel_has_for_other_software_is_open(render, here):
    listing = here / "channel/noarch/repodata.json"
    write_channel(here / "channel", ["tern"])
    listing.write_text(listing.read_text().replace('"depends": []', '"depends": ["libgcc"]'))
    (item,) = render()["open_items"]
    assert "the channel's tern is software that is no Python package" in item["message"]
