"""The keys and list items of a recipe's text, whichever variant they belong to.

Before it is rendered, a recipe is no valid YAML as a whole, since alternatives stand side by side. So each
line is parsed alone, and its indentation says which keys it stands under.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.editing.text import Span
from feedstock_tool.yaml_nodes import Node, parse_yaml

_NO_FILE = Path()


class Entry(NamedTuple):
    """A key with its value, or an item of a list."""

    path: tuple[str, ...]  # the keys down to its own; an item has the path of its list
    is_item: bool
    value: Span  # of a scalar, without its quotes; empty where the value is no scalar on this line
    line: int
    column: int  # where its key or its dash stands, counted from 0

    @property
    def key(self) -> str:
        return "" if self.is_item else self.path[-1]


def outline(skeleton: str, code: str, lines: Sequence[Span]) -> Iterator[Entry]:
    """The keys and list items of a recipe's text, in order.

    `skeleton` is `code` with a filler of the same length in place of each Jinja tag.
    """
    parents: list[Entry] = []
    text_below: int | None = None  # the column of a key whose value is a block of text
    for number, span in enumerate(lines, 1):
        line = skeleton[span.start : span.end]
        indent = len(line) - len(line.lstrip())
        if not line.strip() or (text_below is not None and indent > text_below):
            continue
        text_below = None
        while parents and parents[-1].column >= indent + (line[indent] == "-"):
            parents.pop()
        try:
            node = parse_yaml(line, lambda _, column: Location(_NO_FILE, 1, column))
        except ToolError:
            continue  # the line is part of a value that takes several
        for entry in _entries(node, parents[-1].path if parents else (), code, span, number):
            yield entry
            if line.split()[-1].rstrip("+-") in ("|", ">"):
                text_below = entry.column
            elif entry.key and entry.value.start == entry.value.end and line.rstrip().endswith(":"):
                parents.append(entry)


def _entries(node: Node, path: tuple[str, ...], code: str, line: Span, number: int) -> Iterator[Entry]:
    def span_of(scalar: Node) -> Span:
        start = line.start + scalar.location.column + (bool(scalar.text) and not scalar.plain)
        return Span(start, start + len(scalar.text))

    for item in node.value if isinstance(node.value, list) else ():
        if isinstance(item.value, str):
            yield Entry(path, True, span_of(item), number, node.location.column)
        yield from _entries(item, path, code, line, number)
    for value in node.mapping.values():
        below = (*path, code[slice(*span_of(value.key or value))])
        yield Entry(below, False, span_of(value), number, value.key_location.column)
        yield from _entries(value, below, code, line, number)
