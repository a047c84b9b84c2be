"""Finds the literal that counts a recipe's rebuilds, to reset or raise it. Offsets that rank variants stay.

Each whole number on the way to `number` is raised by one in turn: a counter raises the result by one.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit, Span
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.sweep import Sweep

_OFFSET = 100  # variants are ranked by adding multiples of this
_MAX_LITERALS = 40
_INTEGER = r"(?<![\w.\[])\d{1,18}(?![\w.\]])"
_COUNTER_NAME = re.compile(r"(?i)(?!.*(offset|prio|rank|bonus|boost)).*(build|num|bump)")

Package = tuple[int, str]  # the number of a variant, and the name of one of its outputs


class _Counter(NamedTuple):
    span: Span
    value: int
    is_named: bool  # written after `number`, or in a variable whose name says so
    reach: frozenset[Package]


def _numbers(rendered: Sequence[Rendered | None]) -> dict[Package, int]:
    return {(view, o.name): o.build_number for view, r in enumerate(rendered) if r for o in r.outputs}


def reset(
    sweep: Sweep, text: RecipeText, moved: Collection[str] | None = None
) -> tuple[RecipeText, list[str]]:
    """Resets the build number after a change of version. Returns the new text, and notes on it.

    `moved` names the packages whose version changed; None stands for all.
    """
    rendered = sweep.render(text.plain)
    numbers = _numbers(rendered)
    due = {package for package in numbers if moved is None or package[1] in moved}
    if len(due) == len(numbers) and not any(numbers.values()):
        return text, []
    counters = _counters_of(due, sweep, text, rendered)
    if any(numbers[package] % _OFFSET for package in due.difference(*(c.reach for c in counters))):
        raise _no_counter(sweep, text, rendered)
    edits, notes = [], []
    is_ranked = len({numbers[package] // _OFFSET for package in due}) > 1 and len(counters) > 1
    for counter in counters:
        value = counter.value - counter.value % _OFFSET if is_ranked else 0
        if staying := sorted({name for _, name in counter.reach - due}):
            value = counter.value + 1
            notes.append(f"the build number rises, as {', '.join(staying)} shares it and keeps its version")
        if value != counter.value:
            edits.append(Edit(counter.span, str(value)))
    return text.edited(edits), notes


def raised(sweep: Sweep, text: RecipeText) -> RecipeText:
    """The recipe with the build number of each of its packages raised by one."""
    rendered = sweep.render(text.plain)
    numbers = _numbers(rendered)
    if _number_lines(rendered):
        counters = _counters_of(set(numbers), sweep, text, rendered)
        result = text.edited(Edit(counter.span, str(counter.value + 1)) for counter in counters)
    elif (build := text.section("build")) and (below := text.below(build)):
        result = text.edited([text.inserting(build.line, [" " * below[0].column + "number: 1"])])
    else:
        last = text.line_of(len(text.raw.rstrip()))
        result = text.edited([text.inserting(last, ["", "build:", "  number: 1"])])
    if _numbers(sweep.render(result.plain)) != {package: number + 1 for package, number in numbers.items()}:
        raise _no_counter(sweep, text, rendered)
    return result


def _no_counter(sweep: Sweep, text: RecipeText, rendered: Sequence[Rendered | None]) -> ToolError:
    location = Location.of_line(
        sweep.folder.feedstock.recipe, text.plain, min(_number_lines(rendered), default=1)
    )
    help = "count rebuilds in one whole number in the recipe, and add offsets to that"
    return ToolError("no literal in the recipe sets the build number", location, help)


def _number_lines(rendered: Sequence[Rendered | None]) -> list[int]:
    nodes = (
        output.node["build"]["number"] or variant.document["build"]["number"]
        for variant in filter(None, rendered)
        for output in variant.outputs
    )
    return sorted({node.location.line for node in nodes if node})


def _counters_of(
    packages: set[Package], sweep: Sweep, text: RecipeText, rendered: Sequence[Rendered | None]
) -> list[_Counter]:
    """The literals that count these packages' rebuilds, at most one for each package."""
    counters: list[_Counter] = []
    for counter in _counters(sweep, text, _number_lines(rendered), _numbers(rendered)):
        if counter.reach & packages and not any(counter.reach & other.reach for other in counters):
            counters.append(counter)
    return counters


def _counters(
    sweep: Sweep, text: RecipeText, lines: list[int], numbers: dict[Package, int]
) -> list[_Counter]:
    """All literals that act as a counter, the likeliest first."""
    places = {text.line(line): True for line in lines}
    for line in lines:
        behind = text.setters_behind(text.line(line))
        places |= {setter.value: bool(_COUNTER_NAME.match(setter.name)) for setter in behind}
    literals = {
        Span(*found.span()): is_named
        for span, is_named in places.items()
        for found in text.search(_INTEGER, span)
    }
    counters = []
    for span, is_named in list(literals.items())[:_MAX_LITERALS]:
        value = int(text[span])
        try:
            probed = _numbers(sweep.render(text.edited([Edit(span, str(value + 1))]).plain))
        except ToolError:
            continue
        steps = {package: probed.get(package, -1) - number for package, number in numbers.items()}
        if set(steps.values()) - {0} == {1}:
            counters.append(_Counter(span, value, is_named, frozenset(p for p in steps if steps[p])))

    def is_offset(counter: _Counter) -> bool:
        return counter.value > 0 and counter.value % _OFFSET == 0

    def is_operand(counter: _Counter) -> bool:
        before = text.code[max(0, counter.span.start - 20) : counter.span.start]
        return re.search(r"(\+ *\(?|\belse) *$", before) is not None

    return sorted(
        counters, key=lambda c: (is_offset(c), is_operand(c), not c.is_named, -len(c.reach), c.span)
    )
