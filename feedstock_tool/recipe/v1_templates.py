"""Evaluates the templates and `if`/`then`/`else` items of recipe.yaml and variants.yaml."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.recipe.model import Undefined
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.selectors import typed
from feedstock_tool.recipe.unknown import Observed
from feedstock_tool.yaml_nodes import Node

_LATE = frozenset(["script", "tests"])  # rendered when they run, with the build's variables
_ONE_EXPRESSION = re.compile(r"\$\{\{(?![-+])((?:(?!\}\}).)*)(?<![-+])\}\}")


class Evaluation:
    """One variant's pass over a document. `names` may grow as it goes."""

    def __init__(self, sandbox: Sandbox, names: dict[str, object]) -> None:
        self.sandbox = sandbox
        self.names = names
        self.record = Observed()
        self.undefined: list[Undefined] = []

    def take_read(self) -> set[str]:
        """The variables that were evaluated since the last call."""
        read, self.record.read = self.record.read, set()
        return read

    def value(self, node: Node, late: bool = False) -> Node:
        value = node.value
        result: str | list[Node] | dict[str, Node] | None
        if isinstance(value, str):
            if "${{" not in value and not (late and "{%" in value):
                return node
            read = set(self.record.read)
            result = self._render(value, node, late, in_condition=False) or None
            if "${{" not in value:  # rattler-build renders such a script, but finds no variant key in it
                self.record.read = read
        elif isinstance(value, list) or (value and "if" in value and "then" in value):
            result = [self.value(item, late) for item in self.items(node)]
        elif value:
            result = {
                key: self.value(item, late or key in _LATE) for key, item in value.items() if key != "skip"
            }
            result |= {"skip": value["skip"]} if "skip" in value else {}
        else:
            return node
        return node.changed_to(result)

    def context_value(self, node: Node) -> object:
        """The value of an entry of `context`.

        An unquoted expression keeps its type: `${{ "12" }}` is text, while `1${{ 2 }}` is a number.
        """
        if isinstance(node.value, list):
            return [
                typed(item.text) if item.plain and "${{" not in item.text else self.value(item).text
                for item in self.items(node)
            ]
        if node.plain and (found := _ONE_EXPRESSION.fullmatch(node.text)):
            value = self.sandbox.evaluate(found[1].strip(), self.names, self.record, lambda _: node.location)
            if isinstance(value, str | int | float | list | dict):
                self._note_undefined(node, in_condition=False)
                return value
        text = self.value(node).text
        return typed(text) if node.plain else text

    def holds(self, condition: Node) -> bool:
        text = condition.text.strip()
        expression = text[3:-2] if text.startswith("${{") and text.endswith("}}") else text
        if isinstance(plain := self.names.get(expression), bool):
            self.record.read.add(expression)
            return plain
        source = "${{ 1 if (" + (expression or "false") + ") else 0 }}"
        return self._render(source, condition, late=False, in_condition=True) == "1"

    def is_skipped(self, build: Node) -> bool:
        """Whether a `skip` condition holds. As in rattler-build, one with an undefined name is ignored."""
        results = []
        for condition in self.items(build["skip"]):  # the keys of each count
            known = len(self.undefined)
            results.append(self.holds(condition) and len(self.undefined) == known)
        return any(results)

    def items(self, node: Node) -> Iterator[Node]:
        """A list's items with each `if` replaced by its chosen branch, but not yet evaluated."""
        for item in node.items:
            if "if" in item.mapping:
                yield from self.items(item["then"] if self.holds(item["if"]) else item["else"])
            else:
                yield item

    def _render(self, source: str, node: Node, late: bool, in_condition: bool) -> str:
        text = self.sandbox.render(source, self.names, self.record, lambda _: node.location)
        if late:
            self.record.undefined.clear()
        self._note_undefined(node, in_condition)
        return text

    def _note_undefined(self, node: Node, in_condition: bool) -> None:
        for name in sorted(self.record.undefined):
            self.undefined.append(Undefined(name, _word_in(node.location, name), in_condition))
        self.record.undefined.clear()


def _word_in(location: Location, word: str) -> Location:
    found = re.compile(rf"\b{re.escape(word)}\b").search(location.excerpt, location.column - 1)
    return location.part(*found.span()) if found else location
