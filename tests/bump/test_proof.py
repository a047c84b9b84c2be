"""`bump` converts what `render` made, deletes only on proof, and reports what it does not follow."""

from pathlib import Path

import pytest

from feedstock_tool.upstream.index import _remembered_files
from tests.bump.test_following import follow  # noqa: F401 (a fixture)
from tests.projects import BUILD_TOOLS, metadata, sdist, wheels
from tests.support import commit, jobs_of, texts, write, write_channel

RECIPE = Path("feedstocks/tern/recipe/meta.yaml")
PATCHED = "  patches:\n    - a.patch\n"
BODY = "one\ntwo\nthree\n{}\nfour\nfive\nsix\n"
MEND = "--- a/a\n+++ b/a\n@@ -1,7 +1,7 @@\n one\n two\n three\n-bug\n+fix\n four\n five\n six\n"
CUT = "--- a/a\n+++ b/a\n@@ -1,4 +1,3 @@\n one\n two\n three\n-report()\n"


@pytest.mark.parametrize(
    ("patch", "old", "new", "stays"),
    [
        (MEND, BODY.format("bug"), BODY.format("fix"), False),
        (MEND, BODY.format("fix"), BODY.format("fix"), True),
        (MEND, BODY.format("bug") + BODY.format("fix"), "uno\nbug\n" + BODY.format("fix"), True),
        (
            "diff --git a/a b/a\nold mode 100644\nnew mode 100755\n" + MEND,
            BODY.format("bug"),
            BODY.format("fix"),
            True,
        ),
        (MEND.replace("+fix", "+\tfix"), BODY.format("bug"), BODY.format(" fix"), True),
        (MEND, BODY.format("bug"), BODY.format("bug").replace("one", "uno") + BODY.format("fix"), True),
        ("--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n", "", "", True),
        (CUT, "one\ntwo\nthree\nreport()\n", "one\ntwo\nthree\nreport(1)\n", True),
    ],
)
def test_a_patch_goes_only_if_the_old_source_lacked_its_change(follow, patch, old, new, stays):  # noqa: F811
    write("tern/recipe", {"a.patch": patch})
    assert follow(PATCHED, files=({"a": old}, {"a": new}))[0] == PATCHED * stays
    assert Path("tern/recipe/a.patch").exists() == stays


@pytest.mark.parametrize(
    ("run", "old", "new", "after"),
    [
        (["wren >=2", "wren-core >=2"], ["wren>=2"], ["wren>=3"], ["wren >=3", "wren-core >=2"]),
        (["wren-core >=2"], ["wren>=2"], ["wren>=3"], ["wren-core >=3"]),
        (["wren_core"], ["wren", "lark"], ["lark"], ["wren_core"]),
        (["wren"], ["wren", "lark"], ["lark", 'wren; extra == "fast"'], ["wren"]),
        (["wren"], ["wren", "lark"], ["lark", 'wren; extra == "tests"'], []),
        (["wren"], ["wren", "lark"], ["lark", "auk >>> 1"], ["wren"]),
    ],
)
def test_only_the_project_that_the_evidence_names_is_edited(follow, run, old, new, after):  # noqa: F811
    def body(listed):
        return "requirements:\n  run:\n    - python\n" + "".join(f"    - {text}\n" for text in listed)

    assert follow(body(run), old, new)[0] == body(after)


def test_a_package_stays_while_another_of_its_projects_is_needed(follow):  # noqa: F811
    body = "requirements:\n  host:\n    - python\n    - numpy\n"
    files = [
        {"pyproject.toml": f'[build-system]\nrequires = ["{name}"]'}
        for name in ("oldest-supported-numpy", "numpy")
    ]
    assert follow(body, files=files)[0] == body


def test_other_changes_of_upstream_are_followed_or_reported(follow, bump):  # noqa: F811
    def script(function, more=""):
        return {"setup.py": f"setup(entry_points={{'console_scripts': ['tern = {function}']}}{more})"}

    files = script("tern:main"), script("tern.cli:run", ", ext_modules=[]") | {"k.cu": ""}
    body = "build:\n  entry_points:\n    - tern = tern:main\n"
    after, *said = follow(body, ["nvidia-cublas-cu12"], ["nvidia-cublas-cu13"], files=files)
    assert after == body.replace("tern:main", "tern.cli:run")
    assert all(words in str(said) for words in ("begun to compile", "CUDA kernels", "CUDA 13 (was 12)"))


@pytest.fixture
def rendered(tool, here, site, monkeypatch):
    """Renders the newest release on the site."""
    monkeypatch.delenv("FEEDSTOCK_TOOL_OFFLINE")
    channel = write_channel(here / "channel", [*BUILD_TOOLS, "wren 9", "lark 9"])
    settings = f'python = ["3.12"]\npypi-url = "https://index.example"\nchannels = ["{channel}"]\n'
    write(here, {"feedstock-tool.toml": settings})

    def run():
        _remembered_files.cache_clear()
        result = tool("render", "pypi:tern")
        _remembered_files.cache_clear()
        assert result.status == 0
        return result.out

    return run


def needs():
    return texts(jobs_of("feedstocks/tern")[0], "run")


@pytest.mark.parametrize("folder", ["tern", "tern-feedstock"])
def test_a_wheel_s_facts_follow(rendered, tool, site, folder):
    wheels(site, "py3-none-manylinux_2_17_x86_64", version="1.0")
    rendered()
    Path("feedstocks/tern").rename(f"feedstocks/{folder}")
    wheels(site, "py3-none-manylinux_2_34_x86_64", version="1.1")
    assert "moved `__glibc >=2.17` to `__glibc >=2.34`" in tool("bump").out
    job = jobs_of(f"feedstocks/{folder}")[0]
    assert (job.outputs[0].name, "__glibc >=2.34" in texts(job, "run")) == ("tern", True)
    assert [path.name for path in Path("feedstocks").iterdir()] == [folder]


def test_a_padded_version_is_bumped(rendered, tool, site):
    sdist(site, version="2024.01.05")
    rendered()
    sha256 = sdist(site, version="2024.02.01")
    assert (tool("bump").status, sha256 in RECIPE.read_text()) == (0, True)
    assert tool("render", "pypi:tern", "--check").status == 0


def test_a_new_file_reaches_the_branch(rendered, tool, site, here):
    sdist(site, version="1.0")
    rendered()
    commit(here, {})
    files = {"setup.py": "setup(name='tern', ext_modules=[Extension('tern.c', ['c.c'])])", "c.c": ""}
    sdist(site, version="1.1", files=files)
    (entry,) = tool("bump", "--commit", "--output-format", "json").json
    assert (entry["status"], "--- /dev/null" in entry["diff"]) == ("bumped", True)
    assert "-  noarch: python" in entry["diff"]


@pytest.mark.parametrize("command", ["bump", "render"])
def test_a_requirement_that_a_computed_list_lacks_stays(rendered, tool, site, command):
    def release(version, listed):
        info = metadata("tern", version, listed, "License-Expression: MIT\nDynamic: requires-dist\n")
        sdist(site, version=version, files={"PKG-INFO": info, "setup.py": "setup(install_requires=needs())"})
        _remembered_files.cache_clear()

    release("1.0", ["lark", "wren"])
    rendered()
    for version in ("1.1", "1.2"):
        release(version, ["wren"])
        said = tool("bump").out if command == "bump" else rendered()
        assert ("lark" in needs(), "lark: it stays" in said) == (True, version == "1.1")


def test_a_clash_is_left_to_a_person(rendered, tool, site):
    sdist(site, version="1.0", requires=["wren>=1"])
    rendered()
    RECIPE.write_text(RECIPE.read_text().replace("wren >=1", "wren >=1.5"))
    sdist(site, version="1.1", requires=["wren>=2"])
    assert "run feedstock-tool render 'pypi:tern==1.1'" in tool("bump").out
    assert ("wren >=1.5" in needs(), 'version = "1.1"' in RECIPE.read_text()) == (True, True)


def replace(old, new):
    assert old in RECIPE.read_text()
    RECIPE.write_text(RECIPE.read_text().replace(old, new))


def test_a_requirement_follows_wherever_its_line_was_moved(rendered, site):
    sdist(site, version="1.0", requires=["lark>=1", "wren"])
    rendered()
    replace("    - lark >=1\n    - wren\n", "    - wren\n    - lark >=1\n  run_constrained:\n    - auk\n")
    sdist(site, version="1.1", requires=["lark>=2", "zlib"])
    rendered()
    assert sorted(needs()) == ["lark >=2", "python >=3.12", "zlib"]


def test_a_condition_is_not_lost_to_noarch(rendered, tool, site):
    sdist(site, version="1.0", requires=["lark; sys_platform == 'linux'"])
    rendered()
    replace("  run:\n", "  run:\n    - wren  # [osx]\n")
    sdist(site, version="1.1")
    assert "would become noarch" in tool("bump").out
    assert "noarch" not in RECIPE.read_text()


def test_what_a_script_now_computes_stays(rendered, tool, site):
    literal = "setup_requires=['lark'], entry_points={'console_scripts': ['tern = tern:main']}"
    sdist(site, version="1.0", files={"setup.py": f"setup({literal})"})
    rendered()
    sdist(site, version="1.1", files={"setup.py": "setup(setup_requires=f(), entry_points=g())"})
    assert "lark: it stays" in tool("bump").out
    assert all(
        text in RECIPE.read_text() for text in ('"1.1"', "- lark", "tern = tern:main", "command -v tern")
    )


def test_wheels_stay_wheels_when_an_sdist_appears(rendered, tool, site):
    wheels(site, "py3-none-any", version="1.0")
    rendered()
    (sha256,) = wheels(site, "py3-none-any", version="1.1")
    sdist(site, version="1.1")
    assert (tool("bump").status, sha256 in RECIPE.read_text()) == (0, True)


def test_the_build_number_rises_for_an_output_that_keeps_its_version(rendered, tool, site):
    sdist(site, version="1.0")
    rendered()
    replace("build = 0", "build = 3")
    replace(
        "about:",
        "outputs:\n  - name: tern\n  - name: data\n    version: 7\n    build:\n      number: {{ build }}\n\nabout:",
    )
    sdist(site, version="1.1")
    rendered()
    assert "build = 4" in RECIPE.read_text()
