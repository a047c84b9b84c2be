"""YAML as a tree of text with positions. Nothing is converted to a number, so `3.10` stays `3.10`."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from _ruamel_yaml import CParser
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from feedstock_tool.diagnostics import Location, ToolError

MAX_DEPTH = 64
MAX_NODES = 200_000
_COMMENT = re.compile(r"\s#")
_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
_FALSE = frozenset(["false", "no", "off"])

# Turns a line and column of the parsed text, counted from 0, into a place in the user's file.
Locator = Callable[[int, int], Location]


class Node:
    """A scalar, list or mapping. Asking for what isn't there gives an empty node at the same place."""

    __slots__ = ("_column", "_line", "_locator", "key", "plain", "replaced", "value")

    def __init__(
        self, value: "str | list[Node] | dict[str, Node] | None", line: int, column: int, locator: Locator
    ) -> None:
        self.value = value
        self.plain = False
        self.key: Node | None = None
        self.replaced: Node | None = None  # the value of an earlier, equal key
        self._line = line
        self._column = column
        self._locator = locator

    @property
    def location(self) -> Location:
        return self._locator(self._line, self._column)

    @property
    def key_location(self) -> Location:
        return (self if self.key is None else self.key).location

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def is_set(self) -> bool:
        """Whether Python would take it for true, as conda-build does."""
        return bool(self) and self.text.lower() not in _FALSE

    @property
    def mapping(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[Node]":
        """The entries of a list. Any other value counts as a list of one."""
        if isinstance(self.value, list):
            return [item for item in self.value if item.value is not None]
        return [] if self.value is None else [self]

    @property
    def texts(self) -> list[str]:
        return [item.value for item in self.items if isinstance(item.value, str)]

    def __getitem__(self, key: str) -> "Node":
        if isinstance(self.value, dict) and key in self.value:
            return self.value[key]
        return (self if self.key is None else self.key).with_value(None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def with_value(self, value: "str | list[Node] | dict[str, Node] | None") -> "Node":
        return Node(value, self._line, self._column, self._locator)

    def changed_to(self, value: "str | list[Node] | dict[str, Node] | None") -> "Node":
        """Another value under the same key."""
        node = self.with_value(value)
        node.key, node.replaced = self.key, self.replaced
        return node

    def walk(self) -> "Iterator[Node]":
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if type(node.value) is dict:
                waiting += reversed(node.value.values())
            elif type(node.value) is list:
                waiting += reversed(node.value)


def span_at(path: Path, line: int, column: int, excerpt: str) -> Location:
    """The span from a column, counted from 0, to the end of the line or the start of its comment."""
    return Location(path, line, column + 1, len(_COMMENT.split(excerpt[column:], 1)[0].rstrip()), excerpt)


def parse_file(path: Path, text: str, selected: str | None = None) -> Node:
    """A file's YAML. `selected` is its text with some lines emptied, to be parsed in its place."""
    lines = text.rstrip("\n").split("\n")

    def locate(line: int, column: int) -> Location:
        return (
            span_at(path, line + 1, column, lines[line]) if line < len(lines) else locate(len(lines) - 1, 0)
        )

    return parse_yaml(text if selected is None else selected, locate)


def require_mapping(document: Node) -> Node:
    if not document.mapping:
        problem = "the recipe is not a YAML mapping" if document else "the recipe is empty"
        raise ToolError(problem, document.location, "begin with `package:`, and its `name` and `version`")
    return document


def parse_yaml(text: str, locator: Locator) -> Node:
    try:
        return _composed(text, locator)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        location = locator(mark.line, mark.column)
        tabbed = "\t" in location.excerpt
        help = "YAML allows no tabs here: use spaces" if tabbed else "check the indentation and quotes here"
        if error.context_mark and error.context_mark.line != mark.line and not tabbed:
            help += f", and from line {locator(error.context_mark.line, 0).line} on"
        raise ToolError(f"invalid YAML: {error.problem}", location, help) from None
    except ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position)
        raise ToolError(f"invalid YAML: {error.reason}", locator(line, 0), "remove that character") from None


def _composed(text: str, locator: Locator) -> Node:
    try:
        return _Composer(CParser(text).get_event, locator).document()
    except MarkedYAMLError as error:
        if error.problem != "found unexpected ':'":
            raise
    # The fast parser is older than the build tools', and refuses an address in `{ }` or `[ ]`.
    return _Composer(YAML(typ="base", pure=True).parse(text).__next__, locator).document()


class _Composer:
    """Builds nodes from the parser's events, within the limits: aliases count at their expanded size."""

    def __init__(self, next_event: Callable[[], Any], locator: Locator) -> None:
        self.next_event = next_event
        self.locator = locator
        self.anchors: dict[str, tuple[Node, int]] = {}
        self.size = 0

    def document(self) -> Node:
        self.next_event()
        if isinstance(self.next_event(), events.StreamEndEvent):
            return Node(None, 0, 0, self.locator)
        root = self.node(self.next_event(), 0)
        self.next_event()
        if not isinstance(after := self.next_event(), events.StreamEndEvent):
            location = self.locator(after.start_mark.line, 0)
            raise ToolError("invalid YAML: a second document begins here", location, "remove the `---`")
        return root

    def node(self, event: Any, depth: int) -> Node:
        kind = type(event)
        node = Node(None, event.start_mark.line, event.start_mark.column, self.locator)
        size_before = self.size
        self.size += 1
        if kind is events.ScalarEvent:
            node.plain = not event.style
            node.value = None if node.plain and event.value in _NULLS else event.value
        elif depth > MAX_DEPTH or self.size > MAX_NODES:
            message = f"the YAML passes the limit of {MAX_DEPTH} levels or {MAX_NODES:,} values"
            raise ToolError(message, node.location, "flatten it, or use fewer aliases")
        elif kind is events.AliasEvent:
            if event.anchor not in self.anchors:
                message = f"invalid YAML: nothing defines the alias *{event.anchor}"
                raise ToolError(message, node.location, "quote text that begins with `*`")
            target, size = self.anchors[event.anchor]
            self.size += size
            return target.with_value(target.value)
        elif kind is events.SequenceStartEvent:
            node.value = items = []
            while type(item := self.next_event()) is not events.SequenceEndEvent:
                items.append(self.node(item, depth + 1))
        else:
            node.value = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - size_before
        return node

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while type(event := self.next_event()) is not events.MappingEndEvent:
            key = self.node(event, depth)
            if isinstance(key.value, (list, dict)):
                raise ToolError(
                    "invalid YAML: a key must be text", key.location, "quote it, or close its `{{`"
                )
            value = self.node(self.next_event(), depth)
            if key.value == "<<":
                for source in reversed(value.items):
                    merged |= source.mapping
                continue
            value.key = key
            value.replaced = own.get(key.text)
            own[key.text] = value
        return merged | own if merged else own
