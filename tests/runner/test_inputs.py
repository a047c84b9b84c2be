"""A job is built again when anything that it can read has changed, and only then."""

import hashlib

import pytest

from feedstock_tool.runner.inputs import first_inputs_digest, inputs_digest, inputs_of
from feedstock_tool.runner.sources import replacements
from tests.support import jobs_of, write

HEAD = "package:\n  name: a\n  version: %s\n"
PLAIN = HEAD % "1"


@pytest.fixture
def inputs(here):
    def digest(of=inputs_digest):
        return of(inputs_of(jobs_of(here / "feedstocks/a")[0], {}, ["conda-forge"], here / "output"))

    return digest


@pytest.mark.parametrize(
    "version",
    ["{{ environ.RELEASE }}", "{{ environ['RELEASE'] }}", "{{ os.environ.get('RELEASE') }}", "{{ RELEASE }}"],
)
def test_a_variable_in_a_template_counts(inputs, monkeypatch, version):
    write("feedstocks/a/recipe", {"meta.yaml": HEAD % version})
    monkeypatch.setenv("RELEASE", "1")
    before = inputs()
    monkeypatch.setenv("UNRELATED", "2")
    assert inputs() == before
    monkeypatch.setenv("RELEASE", "2")
    assert inputs() != before


@pytest.mark.parametrize(
    ("recipe", "changed"),
    [
        (
            {"meta.yaml": "{% set data = load_file_data('../data.json', from_recipe_dir=True) %}\n" + PLAIN},
            "feedstocks/a/data.json",
        ),
        ({"meta.yaml": PLAIN, "build.sh": 'source "$RECIPE_DIR/../shared.sh"'}, "feedstocks/a/shared.sh"),
        (
            {"meta.yaml": PLAIN, "build.sh": 'up=$(dirname "$RECIPE_DIR")\nbash "$up/../common.sh"'},
            "feedstocks/common.sh",
        ),
        (
            {"meta.yaml": PLAIN + "build:\n  script: bash {{ RECIPE_DIR }}/../../../tools/run.sh\n"},
            "tools/run.sh",
        ),
    ],
    ids=["load_file_data", "beside the recipe", "through a variable", "in the recipe's own script"],
)
def test_a_file_outside_the_recipe_counts(inputs, here, recipe, changed):
    write("feedstocks/a/recipe", recipe)
    write(here, {changed: "{}", "feedstocks/a/notes.md": "one"})
    before = inputs()
    write(here, {"feedstocks/a/notes.md": "two"})
    assert inputs() == before
    write(here, {changed: '{"changed": true}'})
    assert inputs() != before


def test_a_file_in_a_linked_source_folder_counts(inputs, here):
    write("feedstocks/a/recipe", {"meta.yaml": PLAIN + "source:\n  path: ../../../tree\n"})
    write(here, {"tree/setup.py": "", "elsewhere/k.cu": "one"})
    (here / "tree/kernels").symlink_to("../elsewhere")
    before = inputs()
    write(here, {"elsewhere/k.cu": "two"})
    assert inputs() != before


def test_pin_run_as_build_counts_and_a_wider_matrix_does_not(inputs):
    recipe = PLAIN + "requirements:\n  host:\n    - python\n    - zlib\n  run:\n    - zlib\n"
    variants = "python:\n  - '3.12'\n%spin_run_as_build:\n  zlib:\n    max_pin: %s\n"
    write("feedstocks/a/recipe", {"meta.yaml": recipe, "conda_build_config.yaml": variants % ("", "x")})
    before = inputs()
    write("feedstocks/a/recipe", {"conda_build_config.yaml": variants % ("  - '3.13'\n", "x")})
    assert inputs() == before
    write("feedstocks/a/recipe", {"conda_build_config.yaml": variants % ("", "x.x")})
    assert inputs() != before


def test_a_channel_of_the_first_release_has_nothing_built_again(inputs):
    """The digest is the one that 2e2a430 stores in `.state/` for this feedstock."""
    recipe = PLAIN + "build:\n  script_env:\n    - COLOUR=red\nrequirements:\n  host:\n    - python\n"
    files = {"meta.yaml": recipe, "build.sh": "make", "conda_build_config.yaml": "python:\n  - '3.12'\n"}
    write("feedstocks/a/recipe", files)
    assert inputs(first_inputs_digest) == "770f7316758430b7dff7f818c08b9667e5281c4640022d60b85219a6072dc6ae"


@pytest.mark.parametrize(("content", "replaced"), [("own", []), ("other", [0])])
def test_only_the_recipe_s_own_archive_is_no_replacement(here, content, replaced):
    sha256 = hashlib.sha256(b"own").hexdigest()
    source = f"source:\n  url: https://example.org/a.tgz\n  sha256: {sha256}\n"
    write(here, {"a/meta.yaml": PLAIN + source, "given.tgz": content})
    assert list(replacements(jobs_of(here / "a")[0], {0: here / "given.tgz"})) == replaced
