"""`lint --fix` changes only what a finding says."""

import pytest

from feedstock_tool.lint import fixes
from tests.support import write

HEAD = 'package:\n  name: tern\n  version: "1.0"\n'
RUN = "requirements:\n  host:\n    - python\n  run:\n"


def fixed(tool, here, text, name="meta.yaml"):
    write(here, {f"recipe/{name}": text})
    said = tool("lint", "--fix").err
    return (here / "recipe" / name).read_text(), said


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            "{% set abi = 2.1 %}\n" + HEAD + RUN + "    - {{ 'zlib' if abi == 2.1 else 'bzip2' }}\n",
            "float-version: `zlib` in requirements/run would become `bzip2`",
        ),
        (
            '{% set x = "zlib" %}\n{% set x = "bzip2" %}  # [osx-arm64]\n' + HEAD + RUN + "    - {{ x }}\n",
            "held back the fix of malformed-selector",
        ),
    ],
)
def test_a_fix_with_a_further_effect_is_held_back(tool, here, text, reason):
    after, said = fixed(tool, here, text)
    assert (after, reason in said) == (text, True)


def test_the_other_fixes_are_made_beside_one_that_is_held_back(tool, here):
    text = "{% set abi = 2.1 %}\n" + HEAD + RUN + "    - {{ 'zlib' if abi == 2.1 else 'xz' }}\n    - six>=1\n"
    assert fixed(tool, here, text)[0] == text.replace("six>=1", "six >=1")


@pytest.mark.parametrize(("selector", "after"), [("py>=310, py<313",) * 2, ("linux, osx", "linux or osx")])
def test_only_a_tuple_of_systems_has_one_meaning(tool, here, selector, after):
    assert f"[{after}]" in fixed(tool, here, f"{HEAD}{RUN}    - scipy  # [{selector}]\n")[0]


@pytest.mark.parametrize(
    ("command", "after"), [('sed -i "s/{{ v }}/1/" a.conf',) * 2, ("echo {{ v }}", "echo ${{ v }}")]
)
def test_a_placeholder_in_a_script_stays(tool, here, command, after):
    text = f'context:\n  v: "1"\n{HEAD}build:\n  script:\n    - {command}\n'
    assert f"- {after}\n" in fixed(tool, here, text, "recipe.yaml")[0]


def test_a_python_of_the_settings_is_linted(tool, here):
    write(here, {"recipe/meta.yaml": f"{HEAD}{RUN}    - six>=1  # [py>=315]\n"})
    assert "six>=1" not in tool("lint").out
    write(here, {"feedstock-tool.toml": 'python = ["3.15"]\n'})
    assert "six>=1" in tool("lint").out


@pytest.mark.parametrize(("values", "is_found"), [('"true", "false"', True), ("true, false", False)])
def test_a_quoted_false_is_true_to_rattler_build(tool, here, values, is_found):
    recipe = f"{HEAD}{RUN}    - if: with_mpi\n      then: mpi4py\n"
    write(here, {"recipe/recipe.yaml": recipe, "recipe/variants.yaml": f"with_mpi: [{values}]\n"})
    assert ("each counts as true" in tool("lint").out) == is_found


def test_blackwell_is_understood():
    from feedstock_tool.cuda.lists import entries_in

    assert [str(entry.capability) for entry in entries_in("Blackwell;Ampere+Tegra")] == ["10.0", "8.7"]


def test_a_number_is_not_quoted_while_its_uses_cannot_be_compared(tool, here):
    text = "{% set abi = 2.1 %}\n" + HEAD + "about:\n\tsummary: A bird\n"
    assert fixed(tool, here, text)[0] == text


def test_a_fix_that_claims_no_effect_and_has_one_is_held_back(tool, here, monkeypatch):
    """The fault is put in here, since no real fix is known to have it."""
    right = fixes._edited

    def wrong(feedstock, made):
        edited = right(feedstock, made)
        return edited.with_pending({"meta.yaml": edited.content(edited.recipe).replace(b"auk", b"gull")})

    monkeypatch.setattr(fixes, "_edited", wrong)
    text = "package:\n  name: tern\n  version: {{'1'}}\nrequirements:\n  run:\n    - auk\n"
    write(here, {"meta.yaml": text})
    assert "held back the fix" in tool("lint", "--fix").err
    assert (here / "meta.yaml").read_text() == text
