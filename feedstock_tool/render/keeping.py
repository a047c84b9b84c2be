"""A requirement goes only if upstream's list is complete. Otherwise it becomes the maintainer's own."""

from feedstock_tool.project.model import Project
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.render.merge import Files, recipe_in
from feedstock_tool.render.recipe_merge import version_of
from feedstock_tool.versions import package_name


def keeping_unproven(
    recipe: str, base: Files, new: Files, edited: bytes, project: Project
) -> tuple[Files, dict[str, str]]:
    """The base without the requirements that must stay, so that the merge takes them for the maintainer's.

    Also gives the reason for each of them.
    """
    before, now = recipe_in(base), recipe_in(new)
    if not project.doubt or version_of(before) == version_of(now):
        return base, {}
    own = _needed(recipe_in({recipe: edited}))
    lost = {
        name: entries for name, entries in _needed(before).items() if name in own.keys() - _needed(now).keys()
    }
    edits = before.removing_items([entry for entries in lost.values() for entry in entries])
    reason = f"it stays, though the new release does not list it, since {project.doubt}"
    return {**base, recipe: before.edited(edits).content}, dict.fromkeys(lost if edits else (), reason)


def _needed(text: RecipeText) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for entry in text.entries:
        path = tuple(key for key in entry.path if key != "then")
        if path == ("requirements", "run") and text[entry.value][:1].isalnum():
            found.setdefault(package_name(text[entry.value]), []).append(entry)
    return found
