"""Which literal in a recipe's text is the hash of which download.

Each literal is replaced by a mark of its own, and every variant rendered: the marks show where each lands.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from feedstock_tool.bump.sources import ALGORITHMS, sources_of
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Rendered, is_static

LIST_VARIANTS = "list the variants in conda_build_config.yaml, or give --pinning"
_HASH_KEY = re.compile(rf"{'|'.join(ALGORITHMS)}|\{{\{{ *\w*(hash|sum)\w* *\}}\}}")


@dataclass(frozen=True)
class Use:
    """One source of one variant, with the number of the literal behind each of its hashes."""

    view: int
    index: int
    literals: Mapping[str, int | None]  # by algorithm; None for a hash that is not written in the recipe


def trace(subject: Subject, text: RecipeText) -> list[Use]:
    """Finds the literal behind each source's hash in `text`, a draft of the feedstock's recipe.

    Variants are added to the feedstock's sweep until every hash is reached.
    """
    sweep, literals = subject.sweep, text.hashes
    marks = {f"a{number:06}".ljust(len(text[span]), "f"): number for number, span in enumerate(literals)}
    marked = text.edited(map(Edit, literals, marks)).plain
    unreached = _meant_for_sources(text, literals)
    uses: list[Use] = []
    seen: set[tuple[int | None, int]] = set()  # each line of an address: alone, and with its literals

    def reached_in(rendered: Rendered | None) -> set[int | None]:
        sources = rendered.sources if rendered else []
        return {marks.get(source[key].text.strip().lower()) for source in sources for key in ALGORITHMS}

    def add(view: int, rendered: Rendered | None) -> None:
        unreached.difference_update(reached_in(rendered))
        for index, source in enumerate(sources_of(rendered)):
            found = {key: marks.get(node.text.strip().lower()) for key, node in source.hashes.items()}
            has_hash = any(node.text and is_static(node.text) for node in source.hashes.values())
            line = source.address_node.location.line
            pairs = {(None, line), *((number, line) for number in found.values() if has_hash)}
            if sweep.views[view].is_built or not pairs <= seen:
                uses.append(Use(view, index, found))
                seen.update(pairs)

    for view, rendered in enumerate(sweep.render(marked)):
        add(view, rendered)
    further = sweep.further()
    while unreached and (candidate := next(further, None)):
        rendered = sweep.render(marked, [candidate[0]])[0]
        if reached_in(rendered) & unreached:
            sweep.add(*candidate)
            add(len(sweep.views) - 1, rendered)
    if unreached:
        location = subject.where(text.line_of(literals[min(unreached)].start))
        help = f"{LIST_VARIANTS}; or remove the hash, if nothing needs it"
        raise ToolError("no variant has a download that this hash belongs to", location, help)
    return uses


def _meant_for_sources(text: RecipeText, literals: list[Span]) -> set[int]:
    """The indexes of the literals that stand under a key such as `sha256`, or in a variable it reads."""
    values = [entry.value for entry in text.entries if _HASH_KEY.fullmatch(entry.key)]
    spans = text.with_variables(values)
    return {n for n, literal in enumerate(literals) if any(span.holds(literal) for span in spans)}
