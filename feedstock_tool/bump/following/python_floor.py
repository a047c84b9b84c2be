"""Proposes edits for a change in the Pythons that upstream supports."""

import re
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following import bounds
from feedstock_tool.bump.following.items import range_edits, range_in
from feedstock_tool.bump.following.proposal import Proposal, on_requirement
from feedstock_tool.project.machine import admits_python
from feedstock_tool.pythons import pythons
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Requirement
from feedstock_tool.recipe.proof import Difference

PYTHONS = pythons("3.6")
_MINIMUM = "python_min"


def proposals(draft: Draft, text: RecipeText, old: str, new: str) -> Iterator[Proposal]:
    """Proposes edits for a change of upstream's `requires-python` from `old` to `new`."""
    evidence = f"upstream needs Python {new or '*'} (was {old or '*'})"
    try:
        was, now = (bounds.of_upstream(SpecifierSet(side)) for side in (old, new))
    except InvalidSpecifier:
        if old != new:
            yield Proposal(evidence)
        return
    if bounds.is_same(was, now):
        return
    floors = [next((p for p in PYTHONS if side and admits_python(side, p)), "") for side in (old, new)]
    edits, results = [], []
    for requirement in _python_lines(draft):
        written = bounds.clauses_in(range_in(requirement.node.text))
        is_literal = "{{" not in text[text.line(requirement.node.location.line)]
        if not written or not is_literal or not new:
            continue
        is_at_floor = [clause.meaning for clause in written] == [("", floors[0])]
        clauses = (
            [written[0]._replace(version=written[0].version.replace(floors[0], floors[1]))]
            if is_at_floor
            else bounds.moved(written, was, now)
        )
        results.append(clauses)
        edits += range_edits(text, requirement, clauses) if clauses != written else []
    if all(floors) and PYTHONS.index(floors[0]) < PYTHONS.index(floors[1]):
        edits += [*_minimum_edits(draft, text, *floors), *_skip_edits(text, *floors)]
    has_new_limit = not bounds.is_same(*([c for c in side if c.side != "lower"] for side in (was, now)))
    is_followed = any(bounds.is_same(clauses, now) for clauses in results)
    caveat = f"upstream's whole range is now {new}" if has_new_limit and not is_followed else ""

    def claim(difference: Difference) -> bool:
        is_floor = all(floors) and difference.replaces(*floors)
        return is_floor or difference.is_skip or on_requirement("python")(difference)

    yield Proposal(evidence, "moved the recipe's range of Pythons", edits, claim, caveat=caveat)


def _python_lines(draft: Draft) -> list[Requirement]:
    return list(
        {r.node.location.line: r for output in draft.outputs for r in output.named("python")}.values()
    )


def _minimum_edits(draft: Draft, text: RecipeText, old: str, new: str) -> Iterator[Edit]:
    """Edits that raise `python_min`. A noarch recipe sets its own where the pinning's is too low."""
    if span := text.literal(_MINIMUM):
        if text[span] == old:
            yield text.replacing_version(span, new)
        return
    is_read = any(token.text == _MINIMUM for tag in text.tags for token in tag.tokens)
    view = draft.subject.sweep.views[0]
    pinned = view.values.get(_MINIMUM, "")
    is_too_low = pinned in PYTHONS and PYTHONS.index(pinned) < PYTHONS.index(new)
    is_noarch = any(output.noarch for output in draft.subject.outputs)
    if is_read and is_noarch and is_too_low and (edit := text.adding_variable(_MINIMUM, new)):
        yield edit


def _skip_edits(text: RecipeText, old: str, new: str) -> Iterator[Edit]:
    """Edits that raise the Python in `skip: true  # [py<310]` or `skip: match(python, "<3.10")`."""
    pattern = re.compile(rf"""(?<=py)\s*<\s*({old.replace(".", "")})\b|["']<({re.escape(old)})["']""")
    for key in (key for key in text.with_key("skip") if " and " not in text.written(text.lines_of(key))):
        for found in pattern.finditer(text.raw, *text.lines_of(key)):
            yield Edit(Span(*found.span(found.lastindex or 0)), new.replace(".", "") if found[1] else new)
