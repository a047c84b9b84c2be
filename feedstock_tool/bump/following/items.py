"""Edits of single requirements in a recipe's text."""

import re
from collections.abc import Sequence

from feedstock_tool.bump.following.bounds import RANGE, Clause, clauses_in
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Output, Requirement
from feedstock_tool.versions import package_name


def range_in(spec: str) -> str:
    """The version range of a requirement as it is written, without its build string."""
    found = RANGE.match(spec[len(package_name(spec)) :].lstrip())
    return found[0] if found else ""


def range_edits(text: RecipeText, requirement: Requirement, clauses: Sequence[Clause]) -> list[Edit]:
    """Gives a requirement another range, on its line or in the variables that the line reads."""
    spec, line = requirement.node.text, requirement.node.location.line
    written, new = range_in(spec), ",".join(map(str, clauses))
    if not written and spec.lower() != requirement.name:
        return []  # alternatives, or a build string
    for entry in (entry for entry in text.entries if entry.line == line and text[entry.value] == spec):
        start = entry.value.start + len(requirement.name)
        if not written:
            return [Edit(Span(start, start), f" {new}")]
        place = text.code.index(written, start)
        end = place + len(written)
        if not new:
            return [Edit(Span(start, end), "" if end == entry.value.end else " *")]
        return [Edit(Span(place, end), new if place > start or not new[0].isdecimal() else f" {new}")]
    before = clauses_in(written)
    if [clause.operator for clause in before] != [clause.operator for clause in clauses]:
        return []
    places = text.with_variables([text.line(line)])
    return [
        text.replacing_version(Span(*found.span()), now.version)
        if any(setter.value.holds(Span(*found.span())) for setter in text.setters)
        else Edit(Span(*found.span()), now.version)
        for was, now in zip(before, clauses, strict=True)
        for found in text.search(rf"(?<![\w.]){re.escape(was.version)}(?![\w.])", *places)
        if was != now
    ]


def removing_requirements(text: RecipeText, lines: Sequence[int]) -> list[Edit]:
    """Edits that remove the list items on these lines; none if any of them cannot be removed alone."""
    items = [text.item_on(line) or _lone_branch(text, line) for line in lines]
    return text.removing_items(list(filter(None, items))) if all(items) else []


def _lone_branch(text: RecipeText, line: int) -> Entry | None:
    return next((entry for entry in text.with_key("then") if entry.line == line), None)


def item_after(
    text: RecipeText, outputs: Sequence[Output], section: str, name: str, lines: Sequence[str]
) -> Edit | None:
    """Adds a requirement beside those that all variants have: in order if they are sorted, or else last."""
    everywhere = set.intersection(*({r.node.location.line for r in o.required(section)} for o in outputs))
    items = [item for item in map(text.item_on, sorted(everywhere)) if item and item.path[-1] == section]
    if not items:
        return None
    named = [(package_name(text[item.value]), item) for item in items]
    others = [
        (other, item) for other, item in named if other not in ("python", "pip") and other[:1].isalnum()
    ]
    is_sorted = [other for other, _ in others] == sorted(other for other, _ in others)
    following = next((item for other, item in others if other > name and is_sorted), None)
    anchor = items[-1] if following is None else items[max(0, items.index(following) - 1)]
    after = anchor.line - 1 if anchor is following else anchor.line
    while anchor is following and text.written(text.line(after)).lstrip().startswith("#"):
        after -= 1  # the comment is that item's
    return text.inserting(after, [" " * anchor.column + line for line in lines])
