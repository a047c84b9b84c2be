"""A Python file as a syntax tree whose nodes know their parents."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.project.python_syntax import last_name


@dataclass(frozen=True)
class Module:
    file: str
    text: str
    nodes: list[ast.AST]
    parents: dict[ast.AST, ast.AST]

    @classmethod
    def parsed(cls, file: str, text: str) -> "Module | None":
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        nodes.sort(key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))
        return cls(file, text, nodes, parents)

    def finding(self, kind: Kind, value: str, node: ast.AST) -> Finding:
        return Finding(kind, value, self.file, getattr(node, "lineno", 1))

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def strings(self) -> Iterator[tuple[str, ast.Constant]]:
        """The string literals, without docstrings."""
        literals = (node for node in self.nodes if isinstance(node, ast.Constant))
        for node in literals:
            if isinstance(node.value, str) and not isinstance(self.parents[node], ast.Expr):
                yield node.value, node

    def uses(self, *names: str) -> list[ast.AST]:
        """The places that read one of these names, by itself or as an attribute."""
        found = (node for node in self.nodes if isinstance(node, ast.Name | ast.Attribute))
        return [node for node in found if last_name(node) in names and isinstance(node.ctx, ast.Load)]

    def calls(self) -> Iterator[tuple[str, ast.Call]]:
        return ((last_name(node.func), node) for node in self.nodes if isinstance(node, ast.Call))

    def imports(self) -> Iterator[tuple[str, ast.AST]]:
        """The dotted name of each thing that is imported."""
        for node in self.nodes:
            if isinstance(node, ast.Import):
                yield from ((alias.name, node) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((f"{node.module or ''}.{alias.name}", node) for alias in node.names)

    def guards(self, node: ast.AST, depth: int = 2) -> list[ast.expr]:
        """The `if` conditions that decide whether a node runs, also those around calls of its function."""
        tests = []
        for outer in self.above(node):
            if isinstance(outer, ast.If | ast.IfExp):
                tests.append(outer.test)
            elif isinstance(outer, ast.FunctionDef) and depth:
                tests += (test for use in self.uses(outer.name)[:5] for test in self.guards(use, depth - 1))
        return tests

    def assignments(self, name: str) -> list[ast.Assign]:
        """The assignments to a name, or none if it is also set in another way, such as by a loop."""
        stores = [
            n for n in self.nodes if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)
        ]
        plain = [parent for node in stores if isinstance(parent := self.parents[node], ast.Assign)]
        is_argument = any(isinstance(node, ast.arg) and node.arg == name for node in self.nodes)
        return plain if len(plain) == len(stores) and not is_argument else []

    def is_tried(self, node: ast.AST) -> bool:
        return any(isinstance(outer, ast.Try) and outer.handlers for outer in self.above(node))

    def feeding(self, expression: ast.AST) -> list[ast.AST]:
        """The nodes of an expression, and of the values that assignments and loops give the names in it."""
        own = list(ast.walk(expression))
        names = _names_among(own)
        loops = (node for node in self.nodes if isinstance(node, ast.For | ast.comprehension))
        own += [node for loop in loops if last_name(loop.target) in names for node in ast.walk(loop.iter)]
        names = _names_among(own)
        assignments = (node for node in self.nodes if isinstance(node, ast.Assign))
        values = (node.value for node in assignments if last_name(node.targets[0]) in names)
        return own + [node for value in values for node in ast.walk(value)]


def _names_among(nodes: list[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def text_of(node: ast.AST | None) -> str:
    """The text of a literal, and nothing for any other node."""
    return str(node.value) if isinstance(node, ast.Constant) and node.value is not None else ""
