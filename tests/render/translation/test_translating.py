"""`render FEEDSTOCK --recipe-format v1`."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from feedstock_tool.render.translation import translating
from tests.render.support import RECIPE, edit, snapshot
from tests.render.translation.cases import CASES, HASH, PACKAGE
from tests.support import jobs_of, texts, write

NEW = Path("tern/recipe/recipe.yaml")


@pytest.mark.parametrize("name", CASES)
def test_what_is_written(translate, name):
    result = translate(CASES[name].recipe, CASES[name].files)
    assert result.status == 0, result.err + result.out
    assert "recipe.yaml equals meta.yaml in" in result.out
    assert not NEW.with_name("meta.yaml").exists()
    for text in CASES[name].expected:
        assert (text.removeprefix("!") in NEW.read_text()) != text.startswith("!"), NEW.read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("bare versions", "zlib 1.3.*", "zlib ==1.3", "host requirements would lose `zlib 1.3.*`"),
        ("bare versions", "zlib 1.3.*", "zlib 1.3", "which rattler-build refuses"),
        ("bare versions", 'upper_bound="x.x"', 'upper_bound="x"', "run requirements"),
        ("selectors", '"<3.10"', '"<3.9"', "a skipped variant would be built"),
        ("selectors", "if: x86_64", "if: x86", "would lose `intel`"),
        ("selectors", "mac | default(false)", "mac", "nothing would define `mac`"),
        ("selectors", 'startingwith("12")', 'startingwith("1")', "would gain `twelve`"),
        ("assignments under conditions", "200 if", "100 if", "build number would lose `202`"),
        ("loops", "if %errorlevel% neq 0 exit /b %errorlevel%", "", "on win-64"),
        ("sources", "file_name: table.csv", "", "saved as table.csv"),
        ("sources", f"{HASH}\n    else", f"{HASH[1:]}c\n    else", "sources would gain `sha256"),
        ("imports and pip", "pip_check: true", "pip_check: false", "pip check"),
        ("imports and pip", "    - pip\n", "", "would lose `pip`"),
        ("files that conda-build finds by name", "- python run_test.py", "- echo", "test commands"),
        ("variables", "- TOKEN", "- OTHER", "would lose `TOKEN`"),
        ("no host", "envs: true", "envs: false", "options would lose"),
        ("an R package", "GPL-3.0-only", "GPL-3.0-or-later", "licence"),
        ("an R package", "  cran_mirror:", "  another:", "sources would lose"),
        ("outputs", "ignore_keys", "use_keys", "would also be built for each `cuda_compiler_version`"),
        ("outputs", "      number: ${{ build_number }}\n", "", "build number would lose `3`"),
        ("outputs", "skip: not linux", "skip: osx", "the packages would be"),
        ("a block whose lines hang together", "{%- ", "{% ", "(not continued)"),
        ("a block whose lines hang together", "  -S .", "-S .", "script would lose `  -S .`"),
        ("what a staging build lacks", "PKG_NAME: tern", "", "(an output's PKG_NAME)"),
        ("what a staging build lacks", '"True" if', '"true" if', "would gain `fast=true`"),
        ("the top level's script runs as its namesake", "- gull", "- auk", "would lose `gull`"),
        ("pins between outputs", '"x.x.x"', '"x.x.x.x"', "<1.4.0.1.0a0"),
        ("pins between outputs", "- tern-cli >=", '- ${{ pin_subpackage("tern-cli") }} #', "the cycle"),
        ("methods", "| lower", "| string", "it could not be read"),
        (
            "sources",
            "url: https://example.org/data",
            "url: [{if: unix, then: 'https://example.org/data', else: 'https://example.org/data'}]",
            "would have conditions",
        ),
        (
            "selectors",
            "    - python\n",
            "    - python\n    - {if: ppc64le, then: auk 1.0}\n",
            "reads even a skipped variant",
        ),
        ("comments", "# Above.", "", "a comment would be lost"),
    ],
)
def test_the_proof_stops_a_wrong_translation(translate, monkeypatch, name, old, new, message):
    right = translating.document_text
    monkeypatch.setattr(translating, "document_text", lambda document: right(document).replace(old, new))
    result = translate(CASES[name].recipe, CASES[name].files)
    assert (result.status, message in result.err) == (1, True), result.err
    assert {path.name for path in Path("tern").rglob("*")} == {"recipe", "meta.yaml", *CASES[name].files}


@pytest.mark.parametrize(
    ("recipe", "files", "message", "quoted"),
    [
        ("PACKAGE\napp:\n  entry: tern\n", {}, "no equal of `app`", "#   entry: tern"),
        ("PACKAGE\nabout:\n  license: Our own\n", {}, "only an SPDX licence", "# license: Our own"),
        ("PACKAGE\nbuild:\n  noarch: generic  # [linux]\n", {}, "takes no `noarch`", ""),
        (
            "PACKAGE\nbuild:\n  number: {{ environ.get('GIT_DESCRIBE_NUMBER', 2) }}\n",
            {},
            "`GIT_DESCRIBE_",
            "",
        ),
        ("PACKAGE\nabout:\n  license_file: ../LICENSE\n", {}, "a licence file only from", ""),
        ("PACKAGE\n", {"build.sh": "mkdir $SP_DIR\n"}, "reads `SP_DIR`", ""),
        (
            "PACKAGE\noutputs:\n  - name: tern\n  - name: auk\nabout:\n  license_file: ALL.txt\n",
            {"build.sh": "echo >ALL.txt\n"},
            "an output would lack ALL.txt",
            "",
        ),
        ("PACKAGE\n", {"post-link.sh": "echo\n"}, "finds post-link.sh by its name", ""),
        ("PACKAGE\n", {"build.sh": "echo $GIT_FULL_HASH\n"}, "reads `GIT_FULL_HASH`", ""),
        (
            "{% set data = load_setup_py_data() %}\npackage:\n  name: tern\n  version: {{ data['version'] }}\n",
            {},
            "the function `load_setup_py_data`",
            "# {% set data = load_setup_py_data() %}",
        ),
        (
            "PACKAGE\noutputs:\n  - name: auk\n    script: install.sh\n",
            {"build.sh": "make\n", "install.sh": "make install\n"},
            "would also get the files",
            "",
        ),
    ],
)
def test_what_has_no_equal_is_an_open_item(translate, tool, recipe, files, message, quoted):
    result = translate(recipe, files)
    assert (result.status, message in result.out) == (1, True), result.out + result.err
    assert quoted in NEW.read_text()
    assert "open-item" in tool("lint", "tern").out


def test_a_line_that_conda_build_takes_for_a_selector_is_kept_and_reported(translate):
    result = translate("PACKAGE\ntest:\n  imports: [tern]\n")
    assert "conda-build takes it for a selector" in " ".join(result.out.split())
    assert "# imports: [tern]" in NEW.read_text()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("{% macro x() %}a{% endmacro %}\nPACKAGE\n", "no equal of this Jinja statement"),
        ("PACKAGE\noutputs:\n  - auk\n", "an output must be a mapping"),
        ("{% set x = None %}\nPACKAGE\nabout:\n  summary: a {{ x }}\n", "would lose `None`"),
    ],
)
def test_what_cannot_be_translated_changes_nothing(translate, recipe, message):
    result = translate(recipe)
    assert (result.status, message in result.err, NEW.exists()) == (1, True, False), result.err


@pytest.mark.parametrize("config", ["{bot: {automerge: true}}\n", "bot:\n  automerge: true\n...\n"])
def test_conda_forge_yml_in_any_style_chooses_the_tool(translate, here, config):
    write(here / "tern", {"conda-forge.yml": config})
    assert translate("PACKAGE\n").status == 0
    expected = {"bot": {"automerge": True}, "conda_build_tool": "rattler-build"}
    assert YAML(typ="safe").load(Path("tern/conda-forge.yml")) == expected


def test_the_files_beside_the_recipe_follow(translate, here):
    write(here / "tern", {"conda-forge.yml": "# Ours.\nconda_build_tool: conda-build  # for now\n"})
    variants = "flavor:\n  - intel  # [x86] not Arm\n  - arm  # [not x86]\n"
    files = {"bld.bat": b"nmake\r\n", "conda_build_config.yaml": variants}
    assert translate("PACKAGE\nabout:\n  summary: {{ flavor }}\n", files).status == 0
    assert Path("tern/conda-forge.yml").read_text() == "# Ours.\nconda_build_tool: rattler-build  # for now\n"
    assert (NEW.with_name("build.bat").read_bytes(), NEW.with_name("bld.bat").exists()) == (
        b"nmake\r\n",
        False,
    )
    expected = "flavor:\n  # not Arm\n  - intel  # [x86_64]\n  - arm  # [not x86_64]\n"
    assert NEW.with_name("conda_build_config.yaml").read_text() == expected


def test_bld_bat_keeps_its_name_where_another_file_calls_it(translate):
    assert (
        translate(
            "PACKAGE\n", {"bld.bat": "nmake\n", "build.sh": "make\n", "ci.bat": "call bld.bat\n"}
        ).status
        == 0
    )
    assert '"bld.bat"' in NEW.read_text()
    assert NEW.with_name("bld.bat").exists()


def test_a_file_from_windows_gives_the_same_recipe(translate, tool, here):
    translate(CASES["comments"].recipe)
    expected = NEW.read_text()
    text = "\ufeff" + "\r\n".join(line[8:] for line in CASES["comments"].recipe.split("\n")[1:])
    write(here / "other", {"meta.yaml": text.replace("PACKAGE\r\n", PACKAGE.replace("\n", "\r\n")).encode()})
    assert tool("render", "other", "--recipe-format", "v1").status == 0
    assert Path("other/recipe.yaml").read_bytes() == expected.replace("\n", "\r\n").encode()


def test_check_writes_nothing(translate):
    result = translate("PACKAGE\n", {}, "--check", "--output-format", "json")
    assert (result.status, NEW.exists()) == (1, False)
    assert {"recipe/recipe.yaml", "recipe/meta.yaml"} <= set(result.json[0]["changed"])


def test_an_existing_recipe_yaml_is_never_replaced(translate):
    result = translate("PACKAGE\n", {"recipe.yaml": "# Mine.\n"})
    assert (result.status, NEW.read_text()) == (1, "# Mine.\n")


def test_a_rendered_feedstock_keeps_its_edits_and_its_new_format(render, tool):
    render(body="dependencies = [ numpy ];")
    edit(RECIPE, "    - numpy\n", "    - numpy\n    - gull\n")
    before = [texts(job, "run") for job in jobs_of("feedstocks/tern")]
    assert "translate it first" in render(arguments=["--recipe-format", "v1"]).err
    assert tool("render", "feedstocks/tern", "--recipe-format", "v1").status == 0
    assert [texts(job, "run") for job in jobs_of("feedstocks/tern")] == before
    origin = json.loads(Path("feedstocks/tern/.feedstock-tool/origin.json").read_text())
    assert origin["options"]["recipe-format"] == "v1"

    assert render("1.5.0", "2", body="dependencies = [ numpy ];").status == 0
    (job,) = jobs_of("feedstocks/tern")
    assert (job.feedstock.is_v1, job.outputs[0].version, "gull" in texts(job, "run")) == (True, "1.5.0", True)
    files = snapshot(Path("feedstocks"))
    assert tool("render", "feedstocks/tern", "--recipe-format", "v1").status == 0
    assert snapshot(Path("feedstocks")) == files
