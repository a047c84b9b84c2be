import hashlib

import pytest

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.runner import gpu_test
from feedstock_tool.runner.resources import GIB, Resources
from feedstock_tool.runner.sources import prefetch
from tests.cards import conda_forge_definition
from tests.support import ROOT, jobs_of, write, write_channel

EXAMPLE = ["render", ROOT / "examples", "--cuda", "12.9", "--capabilities", "8.0,9.0", "--python", "3.12"]


def test_an_open_item_stops_the_build(tool, here):
    write(
        here, {"recipe/meta.yaml": "package:\n  name: a", "recipe/build.sh": "# TODO(feedstock-tool): finish"}
    )
    result = tool("build")
    assert result.status == 1
    assert "error[open-item]" in result.err
    assert not (here / "output").exists()


def test_a_filter_outside_the_matrix_lists_the_valid_values(tool):
    tool(*EXAMPLE)
    outside = tool("build", "--capabilities", "8.6")
    assert outside.status == 2
    assert "the matrix has 8.0, 9.0" in outside.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["--job", "none"],
        ["--timeout", "5"],
        ["--timeout", "0s"],
        ["--source", "tiny=."],
        ["--source", "tiny-saxpy=gone"],
        ["--source", "x"],
        ["--jobs", "0"],
    ],
)
def test_wrong_usage(tool, here, arguments):
    tool(*EXAMPLE)
    assert tool("build", *arguments).status == 2
    assert not (here / "output").exists()


def recipe(name, **sections):
    listed = "".join(
        f"  {section}:\n" + "".join(f"    - {spec}\n" for spec in specs)
        for section, specs in sections.items()
    )
    return f"package:\n  name: {name}\n  version: 1\nrequirements:\n{listed}"


def test_a_dry_run_solves_with_what_earlier_jobs_will_make(tool, here):
    channel = write_channel(here / "channel", ["base"])
    recipes = {
        "a": recipe("a", host=["b"]),
        "b": recipe("b", run=["base", "__cuda >=12"]),
        "c": recipe("c", run=["b", "base >=2"]),
        "d": recipe("d", build=["gone"]),
    }
    write(here, {f"feedstocks/{name}/meta.yaml": text for name, text in recipes.items()})
    result = tool("build", "--dry-run", "-c", channel, "--output-format", "json")
    found = {job["feedstock"]: job for job in result.json}
    assert [(name, job["failure"]) for name, job in found.items()] == [
        ("b", None),
        ("d", "solve"),
        ("a", None),
        ("c", "solve"),
    ]
    assert "test environment" in found["c"]["problem"]
    assert "base >=2" in found["c"]["problem"]
    assert result.status == 1
    assert "build environment" in found["d"]["problem"]
    assert not (here / "output").exists()
    assert (
        "needs the packages of b-linux-64"
        in tool("build", "--dry-run", "-c", channel, "--job", "a-linux-64").out
    )
    statuses = [job["status"] for job in tool("build", "-c", channel, "--output-format", "json").json]
    assert statuses == ["not run", "failed", "not run", "failed"]


def test_a_dry_run_shows_the_solved_versions(tool, here):
    channel = write_channel(here / "channel", ["base", "tool"])
    write(here, {"feedstocks/a/meta.yaml": recipe("a", build=["tool"], host=["base"], run=["base"])})
    (job,) = tool("build", "--dry-run", "-c", channel, "--output-format", "json").json
    assert job["solved"] == {"a": {"build": {"tool": "1"}, "host": {"base": "1"}, "test": {"base": "1"}}}
    assert "host: base 1" in tool("build", "--dry-run", "-c", channel).out


@pytest.mark.parametrize(
    "line",
    [
        'compile-cache-size = "0GB"',
        "compile-cache-size = 20",
        'compile-cache-remote = "file:relative"',
        'compile-cache-remote = "file:///a folder"',
        'compile-cache-remote = "redis://:sesame@cache:port"',
        'compile-cache-remote = "redis://:sesame@cache',
    ],
)
def test_a_wrong_setting_of_the_cache_is_refused_without_its_password(tool, here, line):
    write(here, {"feedstock-tool.toml": line + "\n"})
    result = tool("build")
    assert result.status == 2
    assert "feedstock-tool.toml:1" in result.err
    assert "sesame" not in result.err


def test_a_star_ignores_every_run_export(tool, here):
    conda_forge_definition(here / "channel")
    clashing = {"host": ["cuda-arch 9.0"], "run": ["cuda-arch 8.0"]}
    ignoring = recipe("b", **clashing) + "build:\n  ignore_run_exports:\n    - '*'\n"
    write(here, {"feedstocks/a/meta.yaml": recipe("a", **clashing), "feedstocks/b/meta.yaml": ignoring})
    result = tool("build", "--dry-run", "-c", here / "channel", "--output-format", "json")
    assert [job["failure"] for job in result.json] == ["solve", None]


def test_two_feedstocks_with_one_file_name_are_refused(tool, here):
    write(here, {f"feedstocks/{name}/meta.yaml": recipe("same") for name in "ab"})
    assert "the same file name" in tool("build", "--dry-run").err


@pytest.mark.parametrize(
    ("cores", "gibibytes", "at_once", "alone", "shared"),
    [(64, 16, 2, 4, 2), (4, 256, 4, 4, 1), (2, 3, 1, 1, 1)],
)
def test_compilers_are_sized_from_cores_and_memory(monkeypatch, cores, gibibytes, at_once, alone, shared):
    monkeypatch.delenv("MAX_JOBS", raising=False)
    machine = Resources(cores, gibibytes * GIB)
    assert machine.jobs_at_once == at_once
    assert machine.compilers(1, True) == alone
    assert machine.compilers(at_once, True) == shared


@pytest.fixture
def index(site):
    """A package index that has one file, and not at the address that recipes use."""
    site.release("tern", "tern-1.tar.gz", b"data")


def fetch(here, sha256):
    url = "http://127.0.0.1:9/packages/source/t/tern/tern-1.tar.gz"
    write(here, {"recipe/meta.yaml": f"source:\n  url: {url}\n  sha256: {sha256}"})
    prefetch(jobs_of(here)[0], here / "cache")


@pytest.mark.usefixtures("index")
def test_pypi_files_come_through_the_index(here):
    sha256 = hashlib.sha256(b"data").hexdigest()
    fetch(here, sha256)
    assert (here / f"cache/tern-1_{sha256[:10]}.tar.gz").read_text() == "data"


@pytest.mark.usefixtures("index")
def test_a_file_with_another_hash_is_not_kept(here):
    with pytest.raises(ToolError, match="sha256") as raised:
        fetch(here, "a" * 64)
    assert raised.value.location.line == 3
    assert list((here / "cache").iterdir()) == []


def test_a_gpu_test_has_requirements_with_selectors(here):
    listed = "# For the kernels.\r\ncupy >=13  # [linux64]\r\n\r\nllvm  # [osx]\r\npytest  # the runner\r\n"
    write(
        here, {"recipe/meta.yaml": "package: {name: a, version: 1}", "recipe/gpu_test_requires.txt": listed}
    )
    assert gpu_test.requirements(jobs_of(here)[0]) == ["cupy >=13", "pytest"]


def test_a_gpu_test_keeps_the_requirements_of_an_older_feedstock(here):
    write(
        here,
        {
            "recipe/meta.yaml": "package: {name: a, version: 1}\nextra:\n  gpu-test-requires:\n    - cupy >=13\n"
        },
    )
    assert gpu_test.requirements(jobs_of(here)[0]) == ["cupy >=13"]


def test_a_folder_that_conda_would_misread_is_refused_at_once(tool, here):
    write(here, {"a/meta.yaml": "package:\n  name: a\n  version: 1\n"})
    outcome = tool("build", "-o", "t/channel")
    assert outcome.status == 2
    assert "a folder called `t`" in outcome.err


def test_a_platform_that_is_skipped_is_a_warning(tool):
    tool(*EXAMPLE)
    assert "no job matches --platform osx-arm64" in tool("matrix", "--platform", "osx-arm64").err
