"""`render` of a folder, an archive and a git address."""

import json
import subprocess
from pathlib import Path

import pytest
from rattler import PathsJson

from feedstock_tool.upstream.working_trees import WorkingTree
from tests.convert.support import KERNEL
from tests.repositories import PASSWORD, USER, git, git_server, store_git_login
from tests.site import tarball
from tests.support import commit, jobs_of, texts, write, write_channel

LICENSE = {"LICENSE": "Ours.\n"}
TABLE = '[project]\nname = "tern"\nlicense = "MIT"\ndependencies = []\n'
PLAIN = LICENSE | {"pyproject.toml": f'{TABLE}version = "1.4"\n', "tern/__init__.py": ""}
TAGGED = PLAIN | {
    "pyproject.toml": f'{TABLE}dynamic = ["version"]\n[tool.setuptools_scm]\n'
    '[tool.setuptools]\npackages = ["tern"]\n'
    '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\nbuild-backend = "setuptools.build_meta"\n'
}


def made():
    return jobs_of("feedstocks/tern")[0].outputs[0]


def source():
    return jobs_of("feedstocks/tern")[0].sources[0]


@pytest.fixture
def server(here, monkeypatch):
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    with git_server(here / "served") as address:
        store_git_login(monkeypatch, here, address)
        yield address


@pytest.fixture
def render(tool, here):
    return lambda *arguments: tool("render", "-c", write_channel(here / "empty", []), *arguments)


@pytest.mark.parametrize("given", ["project", "project/pyproject.toml", "tern.tar.gz"])
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_folder_or_an_archive_gives_a_recipe_that_passes_lint(tool, here, given, format):
    files = PLAIN | {"pyproject.toml": PLAIN["pyproject.toml"].replace("[]", '["numpy>=2"]')}
    write(here / "project", files)
    write(here, {"tern.tar.gz": tarball(files)})
    assert tool("render", given, "--recipe-format", format, "--maintainer", "someone").status == 0
    assert (made().version, made().noarch) == ("1.4", "python")
    assert "numpy >=2" in texts(jobs_of("feedstocks/tern")[0], "run")
    assert tool("lint").status == 0
    assert tool("render", given, "--check").status == 0
    assert "Nix" not in "".join(path.read_text() for path in Path("feedstocks/tern/recipe").iterdir())


def test_a_project_that_keeps_its_feedstock_has_the_version_of_its_tags(tool, here):
    commit(here, TAGGED)
    git(here, "tag", "v1.4")
    git(here, "tag", "v1.4rc1")
    git(here, "tag", "auk-9")
    assert tool("render", ".").status == 0
    commit(here, {})
    assert (made().version, tool("render", ".", "--check").status) == ("1.4", 0)
    commit(here, {"tern/more.py": ""})
    assert "is at version 1.5.dev1+g" in tool("build", "--dry-run").err
    tool("render", ".")
    assert made().version == f"1.5.dev1+g{git(here, 'rev-parse', 'HEAD')[:9]}"


def test_a_shallow_clone_does_not_guess_its_version(tool, here):
    commit(here / "whole", TAGGED)
    git(here / "whole", "tag", "v1.4")
    commit(here / "whole", {"tern/more.py": ""})
    git(here, "clone", "--depth=1", (here / "whole").as_uri(), "shallow")
    assert "settle its version" in tool("render", "shallow").out
    assert tool("render", "shallow", "--set", "version=2").status == 0
    assert made().version == "2"


def test_a_private_repository_is_pinned_and_its_tags_are_followed(render, tool, here, server):
    repository = here / "served/tern"
    commit(repository, {f"python/{name}": text for name, text in TAGGED.items()})
    git(repository, "tag", "-am", "Release", "v1.4")
    first = git(repository, "rev-parse", "HEAD")
    commit(repository, {"python/tern/more.py": ""})
    assert render(f"git+{server}/tern").status == 0
    assert made().version.startswith("1.5.dev1+g")
    assert render(f"git+{server}/tern@v1.4#subdirectory=python").status == 0
    assert (made().version, source()["git_rev"].text) == ("1.4", first)
    render(f"git+{server}/tern@main")
    needing = TAGGED["pyproject.toml"].replace("dependencies = []", 'dependencies = ["numpy"]')
    commit(repository, {"python/pyproject.toml": needing})
    git(repository, "tag", "v2.0")
    assert tool("bump", "-c", write_channel(here / "numpy", ["numpy 2"])).status == 0
    assert (made().version, source()["git_rev"].text) == ("2.0", git(repository, "rev-parse", "HEAD"))
    assert "numpy" in texts(jobs_of("feedstocks/tern")[0], "run")


def test_a_login_in_the_address_serves_the_submodules_and_is_written_nowhere(
    render, here, server, monkeypatch
):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("FEEDSTOCK_TOOL_CACHE", str(here / "cache"))
    commit(here / "served/tiles", {"tiles.h": "", **LICENSE})
    commit(here / "served/tern", PLAIN)
    git(here / "served/tern", "submodule", "add", "../tiles", "third_party/tiles")
    commit(here / "served/tern", {})
    assert "cannot fetch" in render(f"git+{server}/tern").err
    outcome = render(f"git+{server.replace('://', f'://{USER}:{PASSWORD}@')}/tern")
    assert outcome.status == 0
    assert "third_party/tiles/LICENSE" in made().node["about"]["license_file"].texts
    found = subprocess.run(["grep", "-rl", PASSWORD, "feedstocks", "cache"], capture_output=True, text=True)
    assert (found.stdout, PASSWORD in outcome.out + outcome.err) == ("", False)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("notes", "is no Python project"),
        ("damaged", "pyproject.toml cannot be read"),
        ("notes.tar.gz", "is no Python project"),
        ("bad.tar.gz", "no whole tar or zip archive"),
        ("git+{repository}@v9", "has no tag, branch or commit `v9`"),
        ("git+{repository}#subdirectory=tern", "tern in project is no Python project"),
        ("git+{repository}-not", "cannot fetch"),
        ("git+project", "no git address"),
        ("project --layout fat", "--layout has no effect"),
        ("project --set wheel=true", "no such setting"),
        ("project --set cudaSupport=yes", "neither true nor false"),
        ("project --source tern=project", "no spec or project on the index has that name"),
    ],
)
def test_what_is_refused_writes_nothing(tool, here, given, said):
    commit(here / "project", PLAIN)
    notes = {"pyproject.toml": "[tool.ruff]"}
    write(here, {"notes.tar.gz": tarball(notes), "bad.tar.gz": tarball(PLAIN)[:90]})
    write(here / "notes", notes)
    write(here / "damaged", {"pyproject.toml": "[project"})
    outcome = tool("render", *given.format(repository=(here / "project").as_uri()).split())
    assert outcome.status != 0
    assert said in outcome.err
    assert not Path("feedstocks").exists()


def test_dependencies_that_a_script_computes_are_an_open_item(tool, here):
    write(
        here / "project", LICENSE | {"setup.py": "setup(name='tern', version='1', install_requires=needs())"}
    )
    (result,) = tool("render", "project", "--output-format", "json").json
    assert "setup.py:1 computes `install_requires`" in result["open_items"][0]["message"]


@pytest.mark.parametrize(
    ("options", "files"),
    [("--set cudaSupport=true", {}), ("--layout per-capability", {"tern/k.cu": KERNEL})],
)
def test_the_user_overrules_the_survey(tool, here, options, files):
    write(here / "project", PLAIN | files)
    assert tool("render", "project", *options.split(), "--capabilities", "8.0,9.0").status == 0
    jobs = jobs_of("feedstocks/tern")
    assert {job.capability for job in jobs} == {"8.0", "9.0"}
    assert any("nvcc" in text for text in texts(jobs[0], "build"))


def test_a_project_that_reaches_above_its_folder_is_built_from_its_repository(tool, here):
    commit(here / "both", LICENSE | {f"python/{name}": PLAIN[name] for name in PLAIN.keys() - LICENSE})
    tool("render", "both/python")
    assert source()["path"].text == "../../../both"
    assert "pip install ./python" in Path("feedstocks/tern/recipe/build.sh").read_text()


def test_another_repository_s_feedstock_gets_that_one_s_settings(tool, here):
    write(here / "project", PLAIN | {"setup.py": "setup(ext_modules=[x])"})
    tool("render", "project", "-o", "other/feedstocks")
    write(here, {"feedstock-tool.toml": 'python = ["3.14", "3.15"]', "other/feedstock-tool.toml": ""})
    assert tool("render", "other/feedstocks", "--check").status == 0


def files_of(package_name):
    (record,) = json.loads(Path("output/noarch/repodata.json").read_text())["packages.conda"]
    assert record.startswith(package_name)
    return [str(p.relative_path) for p in PathsJson.from_package_archive(Path("output/noarch", record)).paths]


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_folder_is_built_as_git_sees_it_and_published_once_committed(
    tool, here, format, conda_build, rattler_build
):
    commit(here, TAGGED | {".gitignore": "secret.py\nkept.py\n", "tern/secret.py": "", "tern/kept.py": ""})
    git(here, "add", "-f", "tern/kept.py")
    commit(here, {})
    git(here, "tag", "v1.4")
    write(here, {"tern/new.py": ""})
    tool("render", ".", "--recipe-format", format, "--python", "3.12")
    outcome = tool("build")
    assert outcome.status == 0, outcome.out
    files = files_of("tern-1.4-")
    assert {Path(name).name for name in files if name.endswith(".py")} == {"__init__.py", "kept.py", "new.py"}
    assert "site-packages/tern-1.4.dist-info/METADATA" in files
    assert "uncommitted changes" in tool("publish", "--to", "team").out
    git(here, "add", "tern")
    git(here, "commit", "-m", "More")
    git(here, "tag", "--force", "v1.4")
    assert tool("build").status == 0
    (outcome,) = tool("publish", "--to", "team", "--output-format", "json").json
    assert (outcome["status"], outcome["commit"]) == ("published", git(here, "rev-parse", "HEAD"))
    assert "skipped" in tool("build").out


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_an_archive_is_built(tool, here, format, conda_build, rattler_build):
    write(here, {"tern.tar.gz": tarball(PLAIN)})
    tool("render", "tern.tar.gz", "--recipe-format", format, "--python", "3.12")
    outcome = tool("build")
    assert outcome.status == 0, outcome.out
    assert "site-packages/tern/__init__.py" in files_of("tern-1.4-")


@pytest.mark.conda
def test_a_script_that_asks_git_gets_the_tag_of_a_private_repository(
    render, tool, here, server, rattler_build
):
    script = """
        from subprocess import check_output
        from setuptools import setup
        version = check_output(["git", "describe", "--dirty"], text=True).strip().removeprefix("release-")
        setup(name="tern", version=version, license="MIT", packages=["tern"])
    """
    commit(here / "served/tern", LICENSE | {"setup.py": script, "tern/__init__.py": ""})
    git(here / "served/tern", "tag", "release-1.4")
    render(f"git+{server}/tern@release-1.4", "--recipe-format", "v1", "--python", "3.12")
    outcome = tool("build")
    assert outcome.status == 0, outcome.out
    assert "site-packages/tern-1.4.dist-info/METADATA" in files_of("tern-1.4-")


def with_scm(settings):
    text = TAGGED["pyproject.toml"].replace("[tool.setuptools_scm]\n", f"[tool.setuptools_scm]\n{settings}\n")
    return TAGGED | {"pyproject.toml": text}


@pytest.mark.parametrize(
    ("settings", "tags", "version", "warning"),
    [
        ("", ["python-v1.4"], "1.4", ""),
        ("", ["tern-0.1", "v2.0"], "2.0", ""),
        ("", ["v1.0", "team-v2.0"], "1.1.dev1", "the tag team-v2.0 is nearer"),
        ("tag_regex = '^prod/(?P<version>.*)$'", ["prod/2.3", "v7"], "2.4.dev1", ""),
        ("git_describe_command = 'git describe --match py-v*'", ["py-v0.3", "v7"], "0.4.dev1", ""),
        ("fallback_version = '3.0'", ["latest"], "3.1.dev2", ""),
        ("# no post-release here", ["v1.0", "latest"], "1.1.dev1", ""),
        ("version_scheme = 'post-release'", ["v1.0", "latest"], "1.0.post1", ""),
        ("version_scheme = 'calver-by-date'", ["v1.0", "latest"], "1.1.dev1", "its scheme is calver-by-date"),
    ],
)
def test_the_version_follows_the_plugin_s_settings(tool, here, settings, tags, version, warning):
    commit(here / "project", with_scm(settings))
    for number, tag in enumerate(tags):
        commit(here / "project", {f"tern/m{number}.py": ""})
        git(here / "project", "tag", tag)
    out = " ".join(tool("render", "project").out.split())
    assert made().version.partition("+")[0] == version
    assert warning in out if warning else "likeliest" not in out


def test_a_version_that_was_set_holds_until_the_project_s_own_changes(tool, here):
    commit(here / "project", TAGGED)
    git(here / "project", "tag", "v1.4")
    assert tool("render", "project", "--set", "version=7").status == 0
    assert (tool("render", "project").status, made().version) == (0, "7")
    assert "is at version" not in tool("build", "--dry-run").err
    commit(here / "project", {"tern/more.py": ""})
    git(here / "project", "tag", "v1.5")
    assert "is at version 1.5" in tool("build", "--dry-run").err
    assert (tool("render", "project").status, made().version) == (0, "1.5")


def test_a_forge_s_tarball_has_its_version_from_git_archive(tool, here):
    archival = {".git_archival.txt": "describe-name: $Format:%(describe:tags=true)$\n"}
    commit(here / "project", TAGGED | archival | {".gitattributes": ".git_archival.txt export-subst\n"})
    git(here / "project", "tag", "v1.4")
    git(here / "project", "archive", "--prefix=tern/", "-o", "../tern.tar.gz", "HEAD")
    assert (tool("render", "tern.tar.gz").status, made().version) == (0, "1.4")


def test_only_setuptools_own_leftovers_are_no_part_of_a_folder(here):
    kept = ["tern/build/library/a.py", "tern/build/lib/b.py", "build/templates/c.j2"]
    write(here / "project", PLAIN | dict.fromkeys([*kept, "build/lib/old.py", "build/temp.linux/a.o"], ""))
    assert WorkingTree(here / "project").names == sorted([*PLAIN, *kept])


def test_a_project_that_was_never_committed_has_changes(here):
    commit(here / "all", {"README": ""})
    write(here / "all/project", PLAIN)
    assert WorkingTree(here / "all/project").changes() == sorted(PLAIN)


def test_a_submodule_that_is_not_checked_out_is_an_error(tool, here):
    commit(here / "tiles", {"tiles.h": ""})
    commit(here / "tern", PLAIN)
    git(here / "tern", "submodule", "add", "../tiles", "tern/tiles")
    commit(here / "tern", {})
    git(here, "clone", "tern", "clone")
    result = tool("render", "clone")
    assert (result.status, "git submodule update --init" in result.out + result.err) == (1, True)


def test_a_token_in_a_query_or_in_the_home_page_is_not_kept(tool, here):
    text = (
        PLAIN["pyproject.toml"]
        + f'urls.Repository = "https://u:{PASSWORD}@example.org/t?private_token=hidden"\n'
    )
    write(here / "project", PLAIN | {"pyproject.toml": text})
    tool("render", "project")
    assert made().node["about"]["home"].text == "https://example.org/t"


def test_bump_follows_the_tags_that_render_did(render, tool, here, server):
    repository = here / "served/tern"
    commit(repository, with_scm("tag_regex = '^prod/(?P<version>.*)$'"))
    git(repository, "tag", "prod/1.4")
    render(f"tern @ git+{server}/tern")
    commit(repository, {"tern/more.py": ""})
    git(repository, "tag", "prod/1.5")
    git(repository, "tag", "v9")
    assert (tool("bump", "-c", here / "empty").status, made().version) == (0, "1.5")
