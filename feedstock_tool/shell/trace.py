"""Follows a script without running it, to find what it certainly assigns and runs."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from tree_sitter import Node

from feedstock_tool.shell.grammar import Span, syntax_tree

UNKNOWN = "\0"  # stands in a value for each part that only a run could tell
_MAX_VALUE = 10_000
_MAX_DEPTH = 100
_MAX_STEPS = 50_000
_NUMERIC: Mapping[str, Callable[[Any, Any], bool]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_EXPANSION = re.compile(r"\$\{?(\w+)(?:(//|/|:-|:\?|%%|%|##|#)([^/}$]*)(?:/([^}$]*))?)?\}?")


@dataclass
class Trace:
    variables: dict[str, tuple[str, Span]] = field(default_factory=dict)  # the last value of each
    commands: list[list[tuple[str, Span]]] = field(default_factory=list)  # the words of each
    mentioned: set[str] = field(default_factory=set)  # the variables that it may assign


def trace(script: str, environment: Mapping[str, str]) -> Trace:
    """Finds what a script assigns and runs, except under conditions that `environment` does not decide."""
    tracer = _Tracer(script, dict(environment))
    tracer.run(syntax_tree(script), True, 0)
    return tracer.trace


class _Tracer:
    def __init__(self, script: str, environment: dict[str, str]) -> None:
        self.script = script
        self.environment = environment
        self.trace = Trace()
        self.functions: dict[str, Node] = {}
        self.has_exited = False
        self.steps = 0

    def source(self, node: Node) -> str:
        return self.script[node.start_byte : node.end_byte]

    def run(self, node: Node, certain: bool, depth: int) -> None:
        self.steps += 1
        if self.has_exited or depth > _MAX_DEPTH or self.steps > _MAX_STEPS:
            return
        children = node.named_children
        if node.type == "variable_assignment":
            self.assign(node, certain)
        elif node.type == "if_statement":
            self.choose(self.branches(node), certain, depth)
        elif node.type == "case_statement":
            self.choose(self.cases(node), certain, depth)
        elif node.type == "function_definition" and len(children) == 2:
            self.functions[self.source(children[0])] = children[1]
        elif node.type == "for_statement" and certain and (values := self.loop_values(node)):
            for value in values:
                self.environment[self.source(children[0])] = value
                self.run(children[-1], certain, depth + 1)
        elif node.type == "list" and len(children) == 2:
            self.run(children[0], certain, depth + 1)
            first = self.test(children[0])
            runs = None if first is None else first == (node.children[1].type == "&&")
            is_chain = children[0].type != "test_command" and node.children[1].type == "&&"
            self.choose([(True if is_chain and first is None else runs, children[1:])], certain, depth)
        else:
            optional = node.type in ("for_statement", "while_statement", "ERROR")
            for child in children:
                self.run(child, certain and not optional, depth + 1)
            words = [child for child in children if child.type != "variable_assignment"]
            if node.type == "command" and words:
                name = self.source(words[0])
                if certain:
                    self.trace.commands.append(
                        [(self.expand(w), Span(w.start_byte, w.end_byte)) for w in words]
                    )
                    self.has_exited = name == "exit"
                if name in self.functions:
                    self.run(self.functions[name], certain, depth + 1)

    def loop_values(self, node: Node) -> list[str]:
        values = [
            value for word in node.children_by_field_name("value") for value in self.expand(word).split()
        ]
        return [] if re.search(f"[*?{{{UNKNOWN}]", "".join(values)) else values

    def assign(self, node: Node, certain: bool) -> None:
        name, value = self.source(node.children[0]), node.child_by_field_name("value")
        self.trace.mentioned.add(name)
        text = self.expand(value) if value else ""
        if node.children[1].type == "+=":
            text = self.environment.get(name, UNKNOWN) + text
        if certain and len(text) < _MAX_VALUE:
            self.environment[name] = text
            self.trace.variables[name] = text, Span(node.start_byte, node.end_byte)
        else:
            self.environment.pop(name, None)
            self.trace.variables.pop(name, None)

    def choose(self, branches: list[tuple[bool | None, list[Node]]], certain: bool, depth: int) -> None:
        for holds, body in branches:
            certain = certain and holds is not None
            for statement in body if holds is not False else ():
                self.run(statement, certain, depth + 1)
            if holds:
                return

    def branches(self, node: Node) -> list[tuple[bool | None, list[Node]]]:
        clauses = [child for child in node.named_children if child.type in ("elif_clause", "else_clause")]
        found = []
        for clause in (node, *clauses):
            parts = [
                child for child in clause.named_children if child not in clauses and child.type != "comment"
            ]
            is_else = clause.type == "else_clause" or not parts
            found.append((True, parts) if is_else else (self.test(parts[0]), parts[1:]))
        return found

    def cases(self, node: Node) -> list[tuple[bool | None, list[Node]]]:
        subject = self.expand(node.named_children[0])
        found: list[tuple[bool | None, list[Node]]] = []
        for item in (child for child in node.named_children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            texts = [subject, *map(self.expand, patterns)]
            holds = (
                None if UNKNOWN in "".join(texts) else any(fnmatchcase(subject, text) for text in texts[1:])
            )
            found.append((holds, [child for child in item.named_children if child not in patterns]))
        return found

    def test(self, node: Node) -> bool | None:
        parts = node.named_children
        symbols = [
            self.source(child)
            for child in node.children
            if not child.is_named or child.type == "test_operator"
        ]
        parts = [part for part in parts if part.type != "test_operator"]
        if node.type in ("test_command", "parenthesized_expression") and len(parts) == 1:
            return self.test(parts[0])
        if symbols == ["!"] and len(parts) == 1:
            return None if (inner := self.test(parts[0])) is None else not inner
        if symbols in (["&&"], ["||"]) and len(parts) == 2:
            decisive, results = symbols == ["||"], [self.test(part) for part in parts]
            return decisive if decisive in results else None if None in results else not decisive
        values = [self.expand(part) for part in parts]
        if len(symbols) != 1 or UNKNOWN in "".join(values):
            return None
        if symbols[0] in ("-z", "-n") and len(values) == 1:
            return bool(values[0]) == (symbols[0] == "-n")
        if symbols[0] in ("==", "=", "!=") and len(values) == 2:
            return fnmatchcase(*values) != (symbols[0] == "!=")
        if (
            symbols[0] in _NUMERIC
            and len(values) == 2
            and all(re.fullmatch(r"[0-9]{1,18}", v) for v in values)
        ):
            return _NUMERIC[symbols[0]](*map(int, values))
        return None

    def expand(self, node: Node) -> str:
        text = self.source(node)
        if node.type in ("simple_expansion", "expansion"):
            return text[: text.find("$")] + self.variable(text[text.find("$") :])
        if node.type == "array":
            return "".join(f" {self.expand(item)}" for item in node.named_children if item.type != "comment")
        if node.type == "raw_string":
            return text[1:-1]
        if node.type in ("word", "number", "string_content", "extglob_pattern", "regex"):
            return UNKNOWN if "$" in text else re.sub(r"\\(\n|(.))", r"\2", text).replace('"', "")
        if node.type not in ("string", "concatenation", "command_name"):
            return UNKNOWN
        parts, offset = [], node.start_byte
        for child in node.named_children:
            parts += [self.script[offset : child.start_byte].replace('"', ""), self.expand(child)]
            offset = child.end_byte
        return "".join(parts) + self.script[offset : node.end_byte].replace('"', "")

    def variable(self, text: str) -> str:
        found = _EXPANSION.fullmatch(text)
        if not found or UNKNOWN in (value := self.environment.get(found[1], UNKNOWN)):
            return self.environment.get(found[1], UNKNOWN) if found and not found[2] else UNKNOWN
        _, operation, pattern, replacement = (part or "" for part in found.groups())
        pattern = pattern.replace("\\", "")
        if operation in ("", ":?", ":-"):
            return value or (pattern if operation == ":-" else "")
        if (
            operation in ("/", "//")
            and pattern
            and not re.search(r"[*?\[]", pattern)
            and len(replacement) < 100
        ):
            return value.replace(pattern, replacement, 1 if operation == "/" else -1)
        if operation in ("%", "%%") and pattern == ".*":
            return value.rsplit(".", 1)[0] if operation == "%" else value.partition(".")[0]
        return UNKNOWN
