"""The editable model: where things stand, and that an edit touches no other byte."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.editing.recipe_text import MetaYamlText, RecipeYamlText, recipe_text
from feedstock_tool.recipe.editing.saving import JOURNAL, finish_saving, save
from feedstock_tool.recipe.editing.text import Edit
from tests.support import FEEDSTOCKS, killed_at, write

RECIPES = [next((folder / "recipe").glob("meta.yaml")).read_text() for folder in FEEDSTOCKS]


def test_setters_in_meta_yaml():
    text = MetaYamlText(
        '# {% set gone = 1 %}\n{%- set a, b = "x #1", 2 -%}  # why\n{# {% set c = 1 %} #}\n'
        '{% set d = {\n  "k": a,  # [linux]\n} %}\nkey: {{ d["b"] }}\n'
    )
    assert [(s.name, " ".join(text[s.value].split())) for s in text.setters] == [
        ("a", '"x #1", 2'),
        ("b", '"x #1", 2'),
        ("d", '{ "k": a, }'),
    ]
    assert [setter.name for setter in text.setters_behind(text.line(7))] == ["d", "a"]


def test_the_outline_of_recipe_yaml():
    text = RecipeYamlText(
        "context:\n  v: '1.0'  # why\nbuild:\n  script: |\n    version: ${#array}\n"
        "requirements:\n  run:\n  - if: linux\n    then:\n      - a >=${{ v }}\n  - b\npackage: {version: 2}\n"
    )
    assert [(".".join(e.path), text[e.value]) for e in text.entries if e.is_item or e.key == "version"] == [
        ("requirements.run.then", "a >=${{ v }}"),
        ("requirements.run", "b"),
        ("package.version", "2"),
    ]
    assert text[text.literal("v")] == "1.0"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(RECIPES), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]), st.data())
def test_an_edit_touches_no_other_byte(recipe, line_end, bom, data):
    text = recipe_text("meta.yaml", (bom + recipe.replace("\n", line_end)).encode())
    lines = text.raw.split(line_end)
    item = data.draw(st.sampled_from([entry for entry in text.entries if text.item_on(entry.line)]))
    at = item.line - 1
    replaced = lines[at].replace(text[item.value], "other", 1)
    assert text.edited([Edit(item.value, "other")]).raw.split(line_end) == [
        *lines[:at],
        replaced,
        *lines[at + 1 :],
    ]
    assert (
        text.edited([text.removing(item.line, item.line)]).raw.split(line_end) == lines[:at] + lines[at + 1 :]
    )
    assert text.edited([text.inserting(at, ["new"])]).raw.split(line_end) == [*lines[:at], "new", *lines[at:]]


@pytest.mark.parametrize(("meanwhile", "expected"), [({}, "ABC"), ({"b": "mine"}, "Aminec")])
def test_a_killed_save_is_finished_unless_a_file_has_changed_since(tmp_path, meanwhile, expected):
    write(tmp_path, {name: name for name in "abc"})
    assert killed_at(2, lambda: save(tmp_path, {name: name.upper().encode() for name in "abc"}), tmp_path)
    write(tmp_path, meanwhile)
    finish_saving(tmp_path)
    assert "".join(path.read_text() for path in sorted(tmp_path.iterdir())) == expected
    assert not (tmp_path / JOURNAL).exists()


@pytest.mark.parametrize("target", ["../outside", ".git/config"])
def test_a_save_follows_no_link_out_of_the_feedstock(tmp_path, target):
    write(tmp_path / "tern", {target: "theirs"})
    (tmp_path / "tern/build.sh").symlink_to(target)
    with pytest.raises(ToolError, match="a link that leaves the feedstock"):
        save(tmp_path / "tern", {"build.sh": b"ours"})
    assert (tmp_path / "tern" / target).read_text() == "theirs"
