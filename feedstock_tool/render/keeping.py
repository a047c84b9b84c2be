"""A requirement or a command goes only if upstream's list is complete, and is otherwise kept as an edit."""

from feedstock_tool.project.model import Project
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.render.merge import Files, recipe_in
from feedstock_tool.render.recipe_merge import version_of
from feedstock_tool.versions import package_name

_TEST_OF_A_COMMAND = "command -v "


def keeping_unproven(
    recipe: str, base: Files, new: Files, edited: bytes, project: Project
) -> tuple[Files, dict[str, str]]:
    """The base without the lines that must stay, so that the merge takes them for the maintainer's.

    Also gives the reason for each name that stays.
    """
    before, now = recipe_in(base), recipe_in(new)
    if version_of(before) == version_of(now):
        return base, {}
    is_computed = "entry_points" in project.computed and not project.entry_points
    doubts = {
        "run": project.doubt,
        "host": project.build_doubt,
        "commands": ("setup.py computes them" if is_computed else ""),
    }
    listed, gone = _listed(before), _listed(recipe_in({recipe: edited})).keys() - _listed(now).keys()
    reasons = {name: doubts[kind] for kind, name in listed if (kind, name) in gone and doubts[kind]}
    edits = before.removing_items(
        [e for key in listed if key in gone and key[1] in reasons for e in listed[key]]
    )
    said = {
        name: f"it stays, though the new release does not list it, since {why}"
        for name, why in reasons.items()
    }
    return {**base, recipe: before.edited(edits).content}, said if edits else {}


def _listed(text: RecipeText) -> dict[tuple[str, str], list[Entry]]:
    """The requirements by their section and name, and each command's entry point and test by its name."""
    found: dict[tuple[str, str], list[Entry]] = {}
    for entry in (entry for entry in text.entries if text[entry.value][:1].isalnum()):
        path, value = tuple(key for key in entry.path if key != "then"), text[entry.value]
        if path in (("requirements", "run"), ("requirements", "host")):
            found.setdefault((path[1], package_name(value)), []).append(entry)
        elif path[-1:] == ("entry_points",) or value.startswith(_TEST_OF_A_COMMAND):
            name = value.removeprefix(_TEST_OF_A_COMMAND).partition("=")[0].strip()
            found.setdefault(("commands", name), []).append(entry)
    return found
