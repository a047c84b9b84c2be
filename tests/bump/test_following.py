"""The edits that follow upstream's changed requirements and merged patches."""

from pathlib import Path

import pytest

from tests.bump.test_releases import git
from tests.bump.upstreams import OLD, sdists, snapshot
from tests.support import commit, write, write_channel

HEAD = {
    "meta.yaml": '{% set version = "1.4.0" %}\npackage:\n  name: tern\n  version: {{ version }}\n',
    "recipe.yaml": 'context:\n  version: "1.4.0"\npackage:\n  name: tern\n  version: ${{ version }}\n',
}
NOARCH = "build:\n  noarch: python\n"


def patch(name):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n"


@pytest.fixture
def follow(bump, site, here):
    """Bumps a recipe that ends in `body`, between releases with these requirements. Gives the new ending."""
    write_channel(here / "channel", ["wren 9", "lark 9", "sea_swift 1"])

    def run(body, old=(), new=(), name="meta.yaml", files=({}, {}), pythons=("", ""), arguments=()):
        version = "${{ version }}" if name == "recipe.yaml" else "{{ version }}"
        source = (
            f"source:\n  url: https://index.example/packages/source/t/tern/tern-{version}.tar.gz\n  sha256: "
        )
        write("tern/recipe", {name: f"{HEAD[name]}{source}{OLD}\n{body}"})
        for version, requires, more, python in zip(
            ("1.4.0", "1.5.0"), (old, new), files, pythons, strict=True
        ):
            info = f"Name: tern\nRequires-Python: {python}\n" + "".join(
                f"Requires-Dist: {r}\n" for r in requires
            )
            sha256 = sdists(site, version, files={"PKG-INFO": info, **more})
        entry = bump("tern", *arguments)["tern"]
        return Path("tern/recipe", name).read_text().partition(f"{sha256}\n")[2], entry

    return run


def run_list(*items, section="run"):
    return f"requirements:\n  {section}:\n    - python\n" + "".join(f"    - {item}\n" for item in items)


@pytest.mark.parametrize(
    ("written", "old", "new", "expected"),
    [
        ("wren >=1.2", ">=1.2.0", ">=1.4", "wren >=1.4"),
        ("wren >=1.2  # keeps up", ">=1.2", ">=1.4,<3", "wren >=1.4,<3  # keeps up"),
        ("wren", "", ">=2", "wren >=2"),
        ("wren <2", "<2", "", "wren"),
        ("wren >=1.2,<2.0a0", "~=1.2", "~=2.1", "wren >=2.1,<3.0a0"),
        ("wren 1.2.0", "==1.2.0", "==1.3.0", "wren 1.3.0"),
        ("wren >=1,!=1.5", ">=1,!=1.5", ">=1,!=1.7", "wren >=1,!=1.7"),
        ("wren >=1.2 cuda*", ">=1.2", ">=1.4", "wren >=1.4 cuda*"),
        ("wren-base >=1.2", ">=1.2", ">=1.4", "wren-base >=1.4"),
        ("wren >=1.2,<1.9", ">=1.2", ">=1.4", "wren >=1.4,<1.9"),
    ],
)
@pytest.mark.parametrize("name", HEAD)
def test_a_bound_that_followed_upstream_moves(follow, name, written, old, new, expected):
    body, entry = follow(run_list(written), [f"wren{old}"], [f"wren{new}"], name)
    assert body == run_list(expected)
    (edit,) = entry["edits"]
    assert edit["evidence"].startswith("upstream needs wren ")


@pytest.mark.parametrize(
    ("written", "old", "new"),
    [
        ("wren >=1.3", ["wren>=1.2"], ["wren>=1.4"]),
        ("wren", ["wren>=1.2"], ["wren>=1.4"]),
        ("wren 1.2.5", ["wren"], ["wren>=1.1"]),
        ("wren >=1.2,<1.4", ["wren>=1.2"], ["wren>=1.4"]),
        ("wren  # for the plugins", ["wren", "lark"], ["lark"]),
        ("wren >=1", ["wren>=1"], ['wren>=1,<2; python_version<"3.12"']),
        ("wren  # [linux]", ['wren; sys_platform=="linux"'], ["wren"]),
        ("wren", ["wren"], []),  # a source that lists nothing may compute its requirements
        ("wren", ["wren"], ["wren", "unheard-of"]),
        ("wren", ["wren", "lark>=1"], ["wren", "lark>=2"]),
        ("wren >=1", ["wren>=1"], ['wren>=2; python_version<"3.12"', 'wren>=3; python_version>="3.12"']),
    ],
)
def test_what_is_in_doubt_is_said_and_stays(follow, written, old, new):
    body, entry = follow(run_list(written), old, new)
    assert body == run_list(written)
    assert entry["edits"] == []
    assert len(entry["notes"]) == 1


def test_a_package_that_another_project_has_taken_over_stays(follow):
    assert follow(run_list("py-opencv"), ["opencv-python"], ["opencv-python-headless"])[0] == run_list(
        "py-opencv"
    )


@pytest.mark.parametrize("hunk", ["+++ /dev/null\n@@ -1 +0,0 @@\n-old\n", "+++ b/a\n@@ -3 +2,0 @@\n-other\n"])
def test_a_patch_that_only_deletes_is_never_taken_for_merged(follow, hunk):
    write("tern/recipe", {"a.patch": f"--- a/a\n{hunk}"})
    assert follow("  patches:\n    - a.patch\n", files=[{"a": "old\nmore\n"}] * 2)[1]["edits"] == []


def test_merged_patches_that_build_on_each_other(follow):
    write(
        "tern/recipe",
        {"a.patch": patch("a"), "b.patch": patch("a").replace("new", "newer").replace("old", "new")},
    )
    assert (
        follow("  patches:\n    - a.patch\n    - b.patch\n", files=({"a": "old\n"}, {"a": "newer\n"}))[0]
        == ""
    )


def test_a_bound_in_a_variable(follow):
    text = '{{% set least = "{}" %}}\n' + run_list("wren >={{{{ least }}}}")
    assert follow(text.format("1.2"), ["wren>=1.2"], ["wren>=1.10"])[0] == text.format("1.10")


def test_requirements_are_added_in_order_and_dropped(follow):
    old, new = ["attrs", "six", "zipp"], ["attrs", "Sea.Swift>=1", "zipp", 'lark; extra == "test"']
    body, entry = follow(run_list(*old), old, new)
    assert body == run_list("attrs", "sea_swift >=1", "zipp")
    assert entry["edits"] == [
        {"edit": "added `sea_swift >=1` to run", "evidence": "upstream needs sea-swift >=1 (new)"},
        {"edit": "dropped `six` from run", "evidence": "upstream no longer needs six"},
    ]


@pytest.mark.parametrize(
    ("name", "build", "marker", "added"),
    [
        ("meta.yaml", "", 'python_version < "3.11"', ["wren  # [py<311]"]),
        ("meta.yaml", "", 'sys_platform != "win32"', ["wren  # [unix]"]),
        ("recipe.yaml", "", 'sys_platform == "linux"', ["if: linux\n      then: wren"]),
        ("meta.yaml", NOARCH, 'python_version < "3.11"', ["wren"]),
        ("meta.yaml", NOARCH, 'python_version < "3.9"', []),
        ("meta.yaml", NOARCH, 'sys_platform == "win32"', []),
    ],
)
def test_a_marker_becomes_a_condition(follow, name, build, marker, added):
    body, _ = follow(
        build + run_list("lark"), ["lark"], ["lark", f"wren; {marker}"], name, pythons=[">=3.9"] * 2
    )
    assert body == build + run_list("lark", *added)


def test_a_conditional_requirement_goes_with_its_condition(follow):
    before = run_list("if: linux\n      then: wren", "if: osx\n      then:\n        - wren", "lark")
    assert follow(before, ["wren", "lark"], ["lark"], "recipe.yaml")[0] == run_list("lark")


def test_a_new_build_backend(follow):
    files = [
        {"pyproject.toml": f"[build-system]\nrequires = {names}"}
        for names in (["setuptools"], ["hatchling>=1"])
    ]
    body, _ = follow(run_list("pip", "setuptools", section="host"), files=files)
    assert body == run_list("pip", "hatchling >=1", section="host")


def test_a_dropped_python(follow):
    text = "build:\n  skip: true  # [py<{}]\nrequirements:\n  run:\n    - python >={}\n"
    assert follow(text.format(39, "3.9"), pythons=[">=3.9", ">=3.10"])[0] == text.format(310, "3.10")


def test_a_noarch_recipe_gets_its_own_python_min(follow):
    follow(NOARCH + "requirements:\n  run:\n    - python >={{ python_min }}\n", pythons=[">=3.9", ">=3.12"])
    assert Path("tern/recipe/meta.yaml").read_text().split("\n")[1] == '{% set python_min = "3.12" %}'


@pytest.mark.parametrize(
    ("names", "left"), [(["a", "b"], ""), (["a", "stale", "b"], "  patches:\n    - stale.patch\n")]
)
def test_a_merged_patch_is_removed(follow, names, left):
    write("tern/recipe", {f"{name}.patch": patch(name) for name in names})
    files = dict.fromkeys(names, "old\n"), {"a": "new\n", "b": "new\n", "stale": "other\n"}
    body, entry = follow("  patches:\n" + "".join(f"    - {name}.patch\n" for name in names), files=files)
    assert body == left
    assert [path.stem for path in Path("tern/recipe").glob("*.patch")] == ["stale"] * bool(left)
    assert entry["notes"] == ["the patch stale.patch no longer applies"] * bool(left)


def test_a_branch_has_the_removal_and_the_working_tree_does_not(follow, bump, here):
    write("tern/recipe", {"a.patch": patch("a")})
    follow("  patches:\n    - a.patch\n", files=({"a": "old\n"}, {"a": "new\n"}), arguments=["--dry-run"])
    commit(here, {})
    before = snapshot("tern")
    branch = bump("tern", "--commit")["tern"]["branch"]
    assert git(here, "ls-tree", "-r", "--name-only", branch, "tern") == "tern/recipe/meta.yaml"
    assert snapshot("tern") == before
