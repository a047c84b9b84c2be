"""The commands of a script or a test, with the loops that make them."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from feedstock_tool.recipe.v1_language import PLATFORM_NAMES
from feedstock_tool.render.translation.differences import ERROR_CHECK, STOPS_BY_ITSELF
from feedstock_tool.render.translation.document import Value, template_of
from feedstock_tool.render.translation.template.code import Code, Text, shape
from feedstock_tool.render.translation.template.conditions import WINDOWS, Guard, beyond, excludes
from feedstock_tool.render.translation.template.lines import Loop
from feedstock_tool.render.translation.template.tree import Part

# A block with such a line stays one item: it is indented, is continued, or opens a here-document.
_DEPENDS_ON_NEIGHBOURS = re.compile(r"^\s|[\\^]$|<<")
_Row = tuple[tuple[Loop | Code, ...], str]  # a command, under its loops and conditions from the outside in


def commands(
    parts: Sequence[Part], convert: Callable[[Part], Text], given: Guard, checks_each: bool = False
) -> list[tuple[Guard, Value]]:
    """With `checks_each`, a command that fails on Windows must end the script even inside a loop."""
    items: list[tuple[Guard, Value]] = []
    for loops, alike in itertools.groupby(parts, lambda part: part.loops[:1]):
        if loops:
            body = list(alike)
            body = [own for part in body for own in ([part, *_check(part, given)] if checks_each else [part])]
            items += _blocks(body, convert)
            continue
        for part in alike:
            if any(_DEPENDS_ON_NEIGHBOURS.search(shape(row.text)) for row in part.rows):
                rows = [(beyond(row.guard, part.guard), template_of(convert(row))) for row in part.rows]
                items.append((part.guard, Value(_block(rows, "{%-"), part.line, part.last_line)))
                continue
            for guard, neighbours in itertools.groupby(part.rows or [part], lambda row: row.guard):
                own = list(neighbours)
                text = "\n".join(template_of(convert(row)) for row in own)
                last_line = max(own[-1].line, own[-1].last_line)
                items.append(
                    (guard, Value(_tidy(text), own[0].line, last_line, ">" if part.style == ">" else ""))
                )
    return items


def _tidy(text: str) -> str:
    """One line stays a plain item, and several end in a line break, as in a literal block."""
    return text.strip() + "\n" if "\n" in text.strip() else text.strip()


def _check(part: Part, given: Guard) -> Iterator[Part]:
    if not excludes((*given, *part.guard), (WINDOWS,)) and not STOPS_BY_ITSELF.fullmatch(shape(part.text)):
        yield replace(part, text=(ERROR_CHECK,), guard=(*part.guard, *beyond((WINDOWS,), part.guard)))


def _blocks(parts: Sequence[Part], convert: Callable[[Part], Text]) -> Iterator[tuple[Guard, Value]]:
    """A loop becomes one item. If its commands are for different platforms, it becomes one for each."""
    variables = {loop.variable for part in parts for loop in part.loops}
    fixed = [tuple(c for c in part.guard if c.names.isdisjoint(variables)) for part in parts]
    if not all(excludes(*pair) for pair in itertools.combinations(set(fixed), 2)):
        fixed = [part.guard[: part.loops[0].depth] for part in parts]
    for guard in dict.fromkeys(fixed):
        own = [part for part, its in zip(parts, fixed, strict=True) if its == guard]
        rows = [(_around(part, guard), template_of(convert(part))) for part in own]
        yield guard, Value(_block(rows, "{%"), own[0].loops[0].line, own[-1].line)


def _around(part: Part, outside: Guard) -> tuple[Loop | Code, ...]:
    steps: list[Loop | Code] = list(part.guard)
    for loop in reversed(part.loops):
        steps.insert(loop.depth, loop)
    return tuple(step for step in steps if step not in outside)


def _block(rows: Sequence[_Row], opening: str) -> str:
    """rattler-build finds the variant keys of a script only if that has an expression, even an empty one."""
    text = "\n".join(_nested(rows, opening))
    codes = (step.over if isinstance(step, Loop) else step for steps, _ in rows for step in steps)
    reads_keys = any(code.names - PLATFORM_NAMES - {"and", "not", "or"} for code in codes)
    return text + ('${{ "" }}' if reads_keys and "${{" not in text else "") + "\n"


def _nested(rows: Sequence[_Row], opening: str) -> Iterator[str]:
    """With the opening `{%-`, a tag leaves no empty line behind."""
    for steps, alike in itertools.groupby(rows, lambda row: row[0][:1]):
        if not steps:
            yield from (text for _, text in alike)
            continue
        step = steps[0]
        tag = f"for {step.variable} in {step.over.text}" if isinstance(step, Loop) else f"if {step.text}"
        yield f"{opening} {tag} %}}"
        yield from _nested([(around[1:], text) for around, text in alike], opening)
        yield f"{opening} end{tag.split()[0]} %}}"
