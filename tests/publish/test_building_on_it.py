"""`build` and `matrix` with the setting `publish-to`."""

import json
import shutil
from pathlib import Path

import pytest

from feedstock_tool.files import digest_of
from feedstock_tool.runner.published.contents import contents_digest, first_contents_digest
from tests.publish.support import foreign_package, whole_packages
from tests.runner.support import SPLIT, feedstock, runs
from tests.site import tarball
from tests.support import jobs_of, write, write_channel


@pytest.fixture
def build(tool, here, rattler_build, conda_build):
    settings = f'publish-to = "team"\nchannels = ["{write_channel(here / "empty", [])}"]'
    write(here, {"feedstock-tool.toml": settings})

    def run(*more):
        outcome = tool("build", "--output-format", "json", *more)
        assert outcome.out, outcome.err
        return {job["id"].replace("-linux-64", ""): job["problem"] or job["status"] for job in outcome.json}

    return run


@pytest.mark.conda
@pytest.mark.parametrize("format", ["v0", "v1"])
def test_a_published_job_is_skipped_and_built_against(build, tool, here, format):
    feedstock("a", "echo from-the-first >$PREFIX/a", format=format)
    build()
    tool("publish")
    shutil.rmtree("output")
    runs()
    feedstock("b", "grep from-the-first $PREFIX/a", host=["a"], format=format)
    assert tool("matrix", "--unpublished").out.split("\n")[0] == "b-linux-64"
    assert build() == {"a": "skipped", "b": "built"}
    assert runs() == ["b build", "b test"]
    assert build() == {"a": "skipped", "b": "skipped"}
    assert tool("publish").status == 0
    assert len(whole_packages(here / "team")) == 2


@pytest.mark.conda
def test_a_changed_recipe_is_refused_before_anything_is_compiled(build, tool):
    feedstock("a")
    build()
    tool("publish")
    feedstock("a", "# only a comment", test="test -e $PREFIX/a")
    assert build() == {"a": "skipped"}
    runs()
    feedstock("a", "touch $PREFIX/mended")
    outcome = tool("build")
    assert outcome.status == 1
    assert "raise the build number" in outcome.err
    assert runs() == []
    recipe = Path("feedstocks/a/recipe/recipe.yaml")
    recipe.write_text(recipe.read_text() + "build:\n  number: 1\n")
    assert build() == {"a": "built"}
    assert tool("publish").status == 0


@pytest.mark.conda
def test_a_local_build_gives_way_to_the_one_that_a_colleague_published(build, tool):
    feedstock("a", "echo $RANDOM$RANDOM >$PREFIX/a")
    build()
    build("-o", "colleague")
    tool("publish", "colleague")
    assert "run `build`" in tool("publish").out
    assert build() == {"a": "skipped"}
    assert tool("publish").status == 0


@pytest.mark.conda
def test_an_output_that_several_jobs_make_is_built_and_published_once(build, tool, here):
    write("feedstocks/foo/recipe", {"recipe.yaml": SPLIT, "variants.yaml": "flavour: [x, y]"})
    assert set(build().values()) == {"built"}
    assert set(build().values()) == {"skipped"}
    tool("publish")
    before = whole_packages(here / "team")
    shutil.rmtree("output")
    write("feedstocks/foo/recipe", {"variants.yaml": "flavour: [x, y, z]"})
    assert list(build().values()) == ["skipped", "skipped", "built"]
    assert tool("publish").status == 0
    after = whole_packages(here / "team")
    assert before.items() < after.items()
    assert len(after) == 4


@pytest.mark.conda
def test_one_local_build_of_a_package_does_not_hide_its_published_ones(build, tool):
    recipe = "package: {name: a, version: 1}\nbuild: {string: '${{ flavour }}', script: touch $PREFIX/a}\n"
    write("feedstocks/a/recipe", {"recipe.yaml": recipe, "variants.yaml": "flavour: [x]"})
    build()
    tool("publish")
    shutil.rmtree("output")
    write("feedstocks/a/recipe", {"variants.yaml": "flavour: [x, y]"})
    feedstock("b", host=["a * x"])
    assert list(build().values()) == ["skipped", "built", "built"]


@pytest.mark.conda
def test_a_package_whose_later_test_failed_is_left_out(build, tool, here):
    feedstock("a")
    build()
    feedstock("a", test="false")
    assert build() != {"a": "built"}
    (outcome,) = tool("publish", "--output-format", "json").json
    assert outcome["status"] == "left out"
    assert "failed" in outcome["reason"]
    assert whole_packages(here / "team") == {}
    feedstock("a")
    assert build() == {"a": "skipped"}
    assert len(tool("publish", "--output-format", "json").json) == len(whole_packages(here / "team")) == 1


@pytest.mark.conda
def test_what_is_built_from_another_source_is_left_out_with_all_that_is_built_on_it(build, tool, here):
    write(here, {"a.tar.gz": tarball({"v": "released"}), "scratch/v": "an experiment"})
    feedstock("a", source={"url": (here / "a.tar.gz").as_uri(), "sha256": digest_of(here / "a.tar.gz")})
    feedstock("b", host=["a"])

    def planned(*options):
        return [o["status"] for o in tool("publish", "--dry-run", "--output-format", "json", *options).json]

    build("--source", "a=scratch")
    assert planned() == ["left out", "left out"]
    assert planned("--allow-source") == ["planned", "planned"]
    build("--source", "a=a.tar.gz")
    assert planned() == ["planned", "planned"]


@pytest.mark.conda
def test_a_withdrawn_job_is_neither_built_again_nor_built_on(build, tool):
    feedstock("a")
    build()
    tool("publish")
    tool("withdraw", "a", "--reason", "It is wrong")
    feedstock("b", host=["a"])
    results = build()
    assert results["a"] == "skipped"
    assert "cannot be solved" in results["b"]
    tool("withdraw", "a", "--undo")
    assert build() == {"a": "skipped", "b": "built"}


RECIPE = "package:\n  name: a\n  version: 1\nrequirements:\n  run:\n    - zlib\n"
SCRIPT = "cat >$PREFIX/a.h <<EOF\n#define BLOCK 128\n  b: 1\nEOF\nmake \\\n  all 'a  # b'\n"


def digest(files, function=contents_digest):
    shutil.rmtree("recipe", ignore_errors=True)
    write("recipe", {"meta.yaml": RECIPE, "build.sh": SCRIPT, **files})
    return function(jobs_of(Path("recipe"))[0], Path("output"))


def test_the_digests_in_published_packages_stay_as_they_are(here):
    first = digest({"build.sh": "make\n"}, first_contents_digest)
    assert first == "2f84a2c5bafdf87ae96789b229284084d76640f2761072f9257466536283f4e7"
    assert digest({}) == "9dc3a1a09f1481a4f3b5a82cbfc464c3bd6e7384f5adb9dddba5cab5244a1847"


@pytest.mark.parametrize(
    ("files", "is_change"),
    [
        ({"build.sh": f"# why\n\n{SCRIPT}  # so\n".replace("\n", "\r\n")}, False),
        ({"run_test.sh": "true", ".gitignore": "text", "bld.bat": "dir"}, False),
        ({"meta.yaml": f"{RECIPE}about:\n  summary: New\ntest:\n  commands:\n    - a\n"}, False),
        ({"build.sh": SCRIPT.replace("all", "some")}, True),
        ({"build.sh": SCRIPT.replace("128", "256")}, True),
        ({"build.sh": SCRIPT.replace("  b: 1", "b: 1")}, True),
        ({"build.sh": SCRIPT.replace("# b", "# c")}, True),
        ({"build.sh": SCRIPT.replace("\\\n", "\\\n\n")}, True),
        ({"README.md": "text"}, True),
        ({".config": "text"}, True),
        ({"post-link.sh": "true"}, True),
    ],
)
def test_what_counts_as_a_changed_recipe(here, files, is_change):
    assert (digest(files) != digest({})) == is_change


def test_the_files_of_an_output_count(here):
    recipe = f"{RECIPE}outputs:\n  - name: b\n    files:\n      - lib/%s\n"
    assert digest({"meta.yaml": recipe % "one"}) != digest({"meta.yaml": recipe % "other"})


@pytest.mark.parametrize(
    "script",
    ["cat <<EOF\n  EOF\n#define X %s\nEOF\n", "echo a\\\n#%s\n", 'echo "a"\\ #%s\n'],
)
def test_what_only_looks_like_a_comment_counts(here, script):
    assert digest({"build.sh": script % 1}) != digest({"build.sh": script % 2})


def test_a_file_that_only_the_tests_use_does_not_count(here):
    recipe = {"meta.yaml": f"{RECIPE}test:\n  files:\n    - check.sh\n"}
    assert digest(recipe | {"check.sh": "true"}) == digest(recipe | {"check.sh": "false"})


def outcomes(tool):
    return {o["name"].split("/")[1].split("-")[0]: o for o in tool("publish", "--output-format", "json").json}


@pytest.mark.conda
def test_what_was_built_on_an_experiment_stays_out_once_that_is_replaced(build, tool, here):
    write(here, {"a.tar.gz": tarball({"v": "released"}), "scratch/v": "an experiment"})
    feedstock("a", source={"url": (here / "a.tar.gz").as_uri(), "sha256": digest_of(here / "a.tar.gz")})
    feedstock("b", host=["a"])
    build("--source", "a=scratch")
    build("feedstocks/a")
    assert "an earlier build of" in outcomes(tool)["b"]["reason"]
    assert build() == {"a": "skipped", "b": "built"}
    assert outcomes(tool)["b"]["status"] == "published"


@pytest.mark.conda
@pytest.mark.parametrize("is_a_copy", [False, True])
def test_what_was_built_on_a_withdrawn_package_is_left_out(build, tool, is_a_copy):
    feedstock("a")
    build()
    tool("publish")
    if is_a_copy:
        shutil.rmtree("output")
    feedstock("b", host=["a"])
    build()
    tool("withdraw", "a", "--reason", "It is wrong")
    assert "which the target has withdrawn" in outcomes(tool)["b"]["reason"]


@pytest.mark.conda
def test_a_wider_matrix_does_not_hide_a_change(build, tool):
    write("feedstocks/foo/recipe", {"recipe.yaml": SPLIT, "variants.yaml": "flavour: [x]"})
    build()
    tool("publish")
    changed = SPLIT.replace("$PREFIX/", "$PREFIX/new-", 1)
    write("feedstocks/foo/recipe", {"recipe.yaml": changed, "variants.yaml": "flavour: [x, y]"})
    assert "from another recipe" in tool("build").err


@pytest.mark.conda
def test_a_later_failure_counts_under_the_job_s_new_id(build, tool):
    recipe = "package: {name: a, version: 1}\nbuild: {script: 'touch $PREFIX/${{ flavour }}'}\n"
    write("feedstocks/a/recipe", {"recipe.yaml": recipe, "variants.yaml": "flavour: [x]"})
    build()
    failing = f"{recipe}tests: [script: ['false']]"
    write("feedstocks/a/recipe", {"recipe.yaml": failing, "variants.yaml": "flavour: [x, y]"})
    build("-k")
    assert "failed" in outcomes(tool)["a"]["reason"]


@pytest.mark.conda
def test_another_value_under_a_fixed_build_string_is_refused(build, tool):
    recipe = "package: {name: a, version: 1}\nbuild: {string: cpu_0}\n"
    files = {"meta.yaml": recipe, "build.sh": "echo ${block} >$PREFIX/a"}
    write("feedstocks/a/recipe", files | {"conda_build_config.yaml": "block:\n  - 128"})
    build()
    tool("publish")
    assert build() == {"a": "skipped"}
    write("feedstocks/a/recipe", {"conda_build_config.yaml": "block:\n  - 256"})
    assert "another value of block" in tool("build").err


@pytest.mark.conda
def test_a_job_is_solved_with_the_published_patches(build, tool):
    foreign_package("team", "lib", "1", depends=["dep"])
    foreign_package("team", "dep", "1", "first")
    foreign_package("team", "dep", "2", "second")
    patches = {"packages": {"lib-1-0.tar.bz2": {"depends": ["dep <2"]}}}
    write("team", {"linux-64/patch_instructions.json": json.dumps(patches)})
    tool("index", "team")
    feedstock("other", host=["dep"])
    build()
    feedstock("app", "grep first $PREFIX/share/dep", host=["lib"])
    assert build("feedstocks/app") == {"app": "built"}


@pytest.mark.conda
def test_a_published_file_without_the_hash_of_its_index_is_not_built_against(build, tool, here):
    feedstock("a")
    build()
    tool("publish")
    shutil.rmtree("output")
    runs()
    (package,) = here.glob("team/linux-64/a-*.conda")
    package.write_bytes(package.read_bytes() + b"\0")
    feedstock("b", host=["a"])
    outcome = tool("build")
    assert (outcome.status, runs()) == (1, [])
    assert "does not have the hash" in outcome.out + outcome.err


@pytest.mark.conda
@pytest.mark.parametrize(
    ("script", "status"), [("# only a comment", "published"), ("touch $PREFIX/b", "left out")]
)
def test_a_package_whose_recipe_has_changed_since_is_left_out(build, tool, script, status):
    feedstock("a")
    build()
    feedstock("a", script)
    assert [entry["status"] for entry in tool("publish", "--output-format", "json").json] == [status]
