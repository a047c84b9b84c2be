"""Versions that a recipe puts together from parts, such as `{{ major }}.{{ minor }}.{{ patch }}`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from feedstock_tool.bump.releases import PassedOver
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span

_NUMBERS = r"(?<![\w\[])\d+(?:\.\d+)*(?![\w\]])"
_PROBE = "987654"
_MAX_LITERALS = 40


class Part(NamedTuple):
    place: Span  # in the version
    literal: Span  # in the recipe


def version_parts(
    text: RecipeText, line: int, version: str, version_of: Callable[[RecipeText], str]
) -> list[Part]:
    """Finds the literals that a version is put together from.

    Each number that the version's line reads is replaced in turn, to see where in the version it lands.
    """
    parts = []
    for found in list(text.search(_NUMBERS, *text.with_variables([text.line(line)])))[:_MAX_LITERALS]:
        literal = Span(*found.span())
        before, probe, after = version_of(text.edited([Edit(literal, _PROBE)])).partition(_PROBE)
        if probe and before + found[0] + after == version:
            parts.append(Part(Span(len(before), len(before) + len(found[0])), literal))
    return sorted(parts)


def edits_of_parts(text: RecipeText, parts: list[Part], old: str, new: str) -> Iterator[Edit]:
    """Edits that spread a new version over the recipe's parts.

    Each part keeps its count of numbers. The last one takes the rest, if it ends the version.
    """
    pattern, position = "", 0
    for place, literal in parts:
        numbers = r"\.".join([r"\d+"] * (text[literal].count(".") + 1))
        pattern += re.escape(old[position : place.start]) + (
            r"(\d.*)" if place.end == len(old) else f"({numbers})"
        )
        position = place.end
    if not (found := re.fullmatch(pattern + re.escape(old[position:]), new)):
        raise PassedOver(f"the recipe puts its version together from parts, which cannot spell {new}")
    for part, value in zip(parts, found.groups(), strict=True):
        is_whole_number = re.fullmatch(r"0|[1-9]\d*", value)
        yield Edit(part.literal, value) if is_whole_number else text.replacing_version(part.literal, value)
