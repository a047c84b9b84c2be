"""The arguments of `setup` in a setup.py, as far as they can be had without running it."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from typing import Any

from feedstock_tool.archives import Tree
from feedstock_tool.project.python_syntax import last_name
from feedstock_tool.project.readers.statement import file_text

_MOST_STEPS = 10_000
_CHANGING = ("append", "extend", "insert", "remove", "pop", "update", "setdefault", "clear", "sort")
# All that code needs to find a file and split it into lines. Code with any other name or text may do more.
_PLAIN_NAMES = {
    *("__file__", "os", "path", "pathlib", "Path", "join", "joinpath", "dirname", "parent"),
    *("abspath", "realpath", "resolve", "absolute", "io", "codecs", "open", "read", "read_text", "readlines"),
    *("splitlines", "split", "strip", "rstrip", "lstrip", "startswith", "append"),
    *("list", "filter", "map", "str", "len", "pkg_resources", "parse_requirements"),
}
_ONLY_READING = {
    "dict",
    "list",
    "set",
    "tuple",
    "sorted",
    "len",
    "sum",
    "print",
    "extend",
    "update",
    "join",
    "chain",
}
_OF_THE_MACHINE = {"version_info", "platform", "system", "machine", "python_version"}
_PLAIN_TEXTS = re.compile(r"(?i)[#\s.]*|rt?|utf[-_]?8(-sig)?|ascii")


class NotLiteral(Exception):
    """A value that only running the script would give."""


class Script:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._steps = tree, 0
        with warnings.catch_warnings(action="ignore"):
            self._nodes = list(ast.walk(ast.parse(file_text(tree, "setup.py"))))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._names: dict[str, list[ast.Name]] = {}
        for use in (node for node in self._nodes if isinstance(node, ast.Name)):
            self._names.setdefault(use.id, []).append(use)
        self._imported = {(n.asname or n.name) for n in self._nodes if isinstance(n, ast.alias)}
        self._runs_other_code = any(
            isinstance(n, ast.Call) and last_name(n.func) in ("exec", "execfile") and not _has_own_names(n)
            for n in self._nodes
        )
        calls = [n for n in self._nodes if isinstance(n, ast.Call) and last_name(n.func).endswith("setup")]
        calls = [call for call in calls if call.keywords or last_name(call.func) == "setup"]
        self.has_hidden_arguments = not calls
        self._arguments: dict[str, list[ast.AST]] = {}
        for name, node in (pair for call in calls for pair in self._entries(call)):
            self._arguments.setdefault(name, []).append(node)

    def line_of(self, name: str) -> int | None:
        """Where an argument is given, if it is."""
        return next((getattr(node, "lineno", 1) for node in self._arguments.get(name, ())), None)

    def argument(self, name: str) -> Any:
        """An argument's value, which is None if it is not given."""
        first, *others = [self._value(node) for node in self._arguments.get(name, ())] or [None]
        if any(other != first for other in others):
            raise NotLiteral
        return first

    def file_behind(self, name: str) -> str | None:
        """The file whose lines an argument holds, if the code that computes it can do nothing else."""
        nodes = self._feeding(self._arguments.get(name, []))
        own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        own |= {n.arg for n in nodes if isinstance(n, ast.arg)}
        own |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
        literals = [
            n for n in nodes if isinstance(n, ast.Constant) and not isinstance(self._parents[n], ast.Expr)
        ]
        parts = [
            n.value for n in literals if isinstance(n.value, str) and not _PLAIN_TEXTS.fullmatch(n.value)
        ]
        takes_a_part = any(map(self._takes_some_lines, nodes))
        if takes_a_part or not set(filter(None, map(last_name, nodes))) <= own | _PLAIN_NAMES:
            return None
        parts = list(dict.fromkeys(parts))
        paths = (posixpath.normpath("/".join(order)) for order in (parts, parts[::-1]) if parts)
        return next((path for path in paths if path in self._tree), None)

    def asks_machine(self, name: str) -> bool:
        """Whether the code that computes an argument looks at the Python or the system that runs it."""
        return not _OF_THE_MACHINE.isdisjoint(map(last_name, self._feeding(self._arguments.get(name, []))))

    def _takes_some_lines(self, node: ast.AST) -> bool:
        """Whether a node is a subscript, other than one that tests a line or cuts its comment off."""
        if not isinstance(node, ast.Subscript) or isinstance(self._parents[node], ast.Compare):
            return False
        return not ast.unparse(node).endswith((".split('#')[0]", ".split('#', 1)[0]"))

    def _feeding(self, start: list[ast.AST]) -> list[ast.AST]:
        """Some nodes, and all the code that may set or change a name which they read."""
        found = dict.fromkeys(inner for node in start for inner in ast.walk(node))
        pending = list(found)
        for node in pending:  # a list that grows
            new = dict.fromkeys(self._setting(node) if isinstance(node, ast.Name) else ())
            pending += (inner for inner in new if inner not in found)
            found |= new
        return pending

    def _setting(self, use: ast.Name) -> Iterator[ast.AST]:
        functions = (n for n in self._nodes if isinstance(n, ast.FunctionDef) and n.name == use.id)
        yield from (inner for function in functions for inner in ast.walk(function))
        around = [
            outer for outer in self._above(use) if isinstance(outer, ast.With | ast.For | ast.comprehension)
        ]
        is_bound_here = any(self._is_bound_by(outer, use.id) for outer in around)
        for name in () if is_bound_here else filter(self._is_changed_at, self._names[use.id]):
            statements = [outer for outer in self._above(name) if isinstance(outer, ast.stmt)]
            blocks = [s for s in statements if not isinstance(s, ast.FunctionDef) and not _is_main_guard(s)]
            function = next((s for s in statements if isinstance(s, ast.FunctionDef)), None)
            is_other_name = isinstance(blocks[0], ast.With | ast.For) or isinstance(
                self._parents[name], ast.comprehension
            )
            is_local = function and function not in self._above(use) and isinstance(name.ctx, ast.Store)
            if not is_other_name and not is_local:
                yield from ast.walk(blocks[-1])

    def _is_bound_by(self, node: ast.AST, name: str) -> bool:
        targets = [item.optional_vars for item in getattr(node, "items", ())] or [
            getattr(node, "target", None)
        ]
        return name in (last_name(target) for target in targets if target)

    def _above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _is_changed_at(self, name: ast.Name) -> bool:
        node: ast.AST = name
        while (
            isinstance(self._parents[node], ast.Subscript)
            and getattr(self._parents[node], "value", None) is node
        ):
            node = self._parents[node]
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        return not is_read or getattr(self._parents[node], "attr", "") in _CHANGING

    def _escapes_at(self, name: ast.Name) -> bool:
        """Whether a list is handed to a function, or to another name, that may change it."""
        parent = self._parents[name]
        call = self._parents[parent] if isinstance(parent, ast.keyword) and parent.arg else parent
        if isinstance(call, ast.Call):
            return not last_name(call.func).endswith("setup") and last_name(call.func) not in _ONLY_READING
        if not isinstance(parent, ast.Assign) or parent.value is not name:
            return False
        others = (use for target in parent.targets for use in self._names.get(last_name(target), ()))
        return any(self._is_changed_at(use) and use not in parent.targets for use in others)

    def _assigned(self, name: str) -> tuple[ast.AST, list[ast.Name]]:
        """The value that a name gets in its one plain assignment, and the places that change it later."""
        changes = list(filter(self._is_changed_at, self._names[name]))
        stores = [node for node in changes if isinstance(node.ctx, ast.Store)]
        statement = self._parents[stores[0]] if len(stores) == 1 else None
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
            raise NotLiteral
        may_change = not isinstance(statement.value, ast.Constant) and any(
            map(self._escapes_at, self._names[name])
        )
        if (
            may_change
            or name in self._imported
            or (self._runs_other_code and _is_placeholder(statement.value))
        ):
            raise NotLiteral
        return statement.value, [node for node in changes if node not in stores]

    def _entries(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        """The named values of a call or a dictionary. One that is set later counts as computed."""
        self._step()
        pairs: list[tuple[str | None, ast.AST]] = []
        if isinstance(node, ast.Call) and last_name(node.func).endswith(("setup", "dict", "update")):
            pairs = [*((None, given) for given in node.args), *((k.arg, k.value) for k in node.keywords)]
        elif isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant | None) for key in node.keys):
            pairs = [(getattr(key, "value", None), v) for key, v in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.Name):
            yield from self._entries_of_name(node.id)
        else:
            self.has_hidden_arguments = True
        for name, value in pairs:
            yield from [(name, value)] if name else self._entries(value)

    def _entries_of_name(self, name: str) -> Iterator[tuple[str, ast.AST]]:
        try:
            value, changes = self._assigned(name)
            yield from self._entries(value)
        except NotLiteral:
            self.has_hidden_arguments = True
            return
        for change in (self._parents[node] for node in changes):
            if isinstance(change, ast.Subscript) and isinstance(change.slice, ast.Constant):
                yield str(change.slice.value), change
            elif last_name(change) == "update":
                yield from ((key, change) for key, _ in self._entries(self._parents[change]))
            else:
                self.has_hidden_arguments = True

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NotLiteral

    def _value(self, node: ast.AST | None) -> Any:
        self._step()
        match node:
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                lists = (
                    self._value(i.value) if isinstance(i, ast.Starred) else [self._value(i)] for i in items
                )
                return [item for listed in lists for item in listed]
            case ast.Dict(keys, values):
                return dict(zip(map(self._value, keys), map(self._value, values), strict=True))
            case ast.Call(ast.Name("dict"), [], keywords) if all(keyword.arg for keyword in keywords):
                return {keyword.arg: self._value(keyword.value) for keyword in keywords}
            case ast.BinOp(left, ast.Add(), right) if type(first := self._value(left)) in (str, list):
                self._steps += len(first)
                return first + self._value(right)
            case ast.Name(name) if not (assigned := self._assigned(name))[1]:
                return self._value(assigned[0])
        raise NotLiteral


def _has_own_names(call: ast.Call) -> bool:
    """Whether `exec` is given a dictionary for the names that its code sets."""
    return len(call.args) > 1 and not isinstance(call.args[1], ast.Call)


def _is_placeholder(value: ast.AST) -> bool:
    """Whether a value is of the kind that a script writes before `exec` sets the real one."""
    return re.fullmatch(r"(?i)None|\[\]|\(\)|\{\}|'[0.]*(unknown|dev\d*)?'", ast.unparse(value)) is not None


def _is_main_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test).startswith("__name__ ==")
