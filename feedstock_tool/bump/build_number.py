"""Resets a build number at the literal that counts rebuilds, and keeps the offsets that rank variants.

Each whole number on the way to `number` is raised by one in turn: a counter raises the result by one.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.model import Rendered
from feedstock_tool.recipe.spans import Edit, RecipeText, Span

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


def reset(subject: Subject, text: RecipeText, moved: Collection[str]) -> tuple[RecipeText, list[str]]:
    """`moved` names the packages whose version changed. Gives the text, and notes for the maintainer."""
    rendered = subject.sweep.render(text.plain)
    numbers = _numbers(rendered)
    lines = sorted(
        {
            node.location.line
            for variant in filter(None, rendered)
            for output in variant.outputs
            if (node := output.node["build"]["number"] or variant.document["build"]["number"])
        }
    )
    due = {package for package in numbers if package[1] in moved}
    if all(name in moved for _, name in numbers) and not any(numbers.values()):
        return text, []
    counters: list[_Counter] = []
    for counter in _counters(subject, text, lines, numbers):
        if counter.reach & due and not any(counter.reach & other.reach for other in counters):
            counters.append(counter)
    left = due.difference(*(counter.reach for counter in counters))
    if any(numbers[package] % _OFFSET for package in left):
        help = "count rebuilds in one whole number in the recipe, and add offsets to that"
        raise ToolError("no literal in the recipe sets the build number", subject.where(lines[0]), help)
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


def _counters(
    subject: Subject, text: RecipeText, lines: list[int], numbers: dict[Package, int]
) -> list[_Counter]:
    """The likeliest first."""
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
            raised = _numbers(subject.sweep.render(text.edited([Edit(span, str(value + 1))]).plain))
        except ToolError:
            continue
        steps = {package: raised.get(package, -1) - number for package, number in numbers.items()}
        if set(steps.values()) - {0} == {1}:
            counters.append(_Counter(span, value, is_named, frozenset(p for p in steps if steps[p])))

    def is_offset(counter: _Counter) -> bool:
        return counter.value > 0 and counter.value % _OFFSET == 0

    def is_operand(counter: _Counter) -> bool:
        before = text.code[max(0, counter.span.start - 20) : counter.span.start]
        return re.search(r"(\+ *\(?|\belse) *$", before) is not None

    ranked = sorted(
        counters, key=lambda c: (is_offset(c), is_operand(c), not c.is_named, -len(c.reach), c.span)
    )
    return [counter for counter in ranked if not is_offset(counter) or len(ranked) == 1]
