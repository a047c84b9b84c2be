"""Works out from a build script's conditions whether it reaches a line on a Linux builder without a GPU."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from feedstock_tool.convert.survey.conditions import Truth, all_of, any_of, negated
from feedstock_tool.convert.survey.python_files import Module
from feedstock_tool.convert.survey.switches import Read
from feedstock_tool.project.python_syntax import last_name

_UNKNOWN: Any = object()
_ON_LINUX = {
    "__name__": "__main__",
    "sys.platform": "linux",
    "os.name": "posix",
    "platform.system()": "Linux",
    "sys.argv": ("setup.py", "bdist_wheel"),
    "torch.version.hip": None,
}
_COMPARISONS: Mapping[type, Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Gt: operator.gt,
    ast.In: lambda item, holder: item in holder,
    ast.NotIn: lambda item, holder: item not in holder,
}
_CONVERSIONS: Mapping[str, Callable[[Any], object]] = {
    "int": int,
    "bool": bool,
    "lower": str.lower,
    "upper": str.upper,
    "strip": str.strip,
}
_MOST_STEPS = 20_000


class Builder:
    """An imagined build machine with some variables set. It judges conditions, and runs nothing."""

    def __init__(
        self,
        module: Module,
        reads: Sequence[Read],
        variables: Mapping[str, str],
        has_toolkit: bool = True,
        has_card: bool = False,
    ) -> None:
        self._module = module
        self._reads = {read.node: read for read in reads}
        self._variables = variables
        self._has_card = has_card
        self._known = _ON_LINUX | {"CUDA_HOME": "/cuda" if has_toolkit else None}
        self._open: set[ast.AST] = set()  # the nodes that are being worked out, since scripts may recurse
        self._steps = 0

    def reaches(self, node: ast.AST) -> Truth:
        return all_of(truth for _, truth in self._conditions(node))

    def obstacle(self, node: ast.AST) -> ast.AST | None:
        """The test that keeps the script from a node."""
        return next((test for test, truth in self._conditions(node) if truth is False), None)

    def _conditions(self, node: ast.AST, within: ast.AST | None = None) -> Iterator[tuple[ast.AST, Truth]]:
        """Each test on the way to a node, with whether it lets the script pass."""
        for inner, outer in zip([node, *self._module.above(node)], self._module.above(node), strict=False):
            for block in (getattr(outer, name, None) for name in ("body", "orelse")):
                if isinstance(block, list) and inner in block:
                    yield from self._exits(block[: block.index(inner)])
            if isinstance(outer, ast.If | ast.IfExp) and inner is not outer.test:
                is_then = inner is outer.body or (isinstance(outer.body, list) and inner in outer.body)
                truth = self._truth(outer.test)
                yield outer.test, truth if is_then else negated(truth)
            elif isinstance(outer, ast.For | ast.While | ast.ExceptHandler):
                is_for_cards = "device_count" in ast.unparse(getattr(outer, "iter", ast.Pass()))
                yield outer, self._has_card if is_for_cards else None
            elif outer is within:
                return
            elif isinstance(outer, ast.FunctionDef):
                yield from self._called(outer)

    def _called(self, function: ast.FunctionDef) -> Iterator[tuple[ast.AST, Truth]]:
        uses = self._module.uses(function.name)[:5]
        if function in self._open or not uses or self._is_spent():
            yield function, None
            return
        self._open.add(function)
        truth, obstacle = any_of(map(self.reaches, uses)), self.obstacle(uses[0])
        self._open.remove(function)
        yield obstacle or function, truth

    def _exits(self, earlier: Sequence[ast.stmt]) -> Iterator[tuple[ast.AST, Truth]]:
        """The conditions of earlier statements that may return or raise before a node is reached.

        A `raise` under an unknown condition is taken not to happen.
        """
        for statement in earlier:
            if isinstance(statement, ast.Assert) and self._truth(statement.test) is False:
                yield statement.test, False
            elif isinstance(statement, ast.If) and isinstance(
                last := statement.body[-1], ast.Return | ast.Raise
            ):
                truth = self._truth(statement.test)
                yield statement.test, not truth if isinstance(last, ast.Raise) else negated(truth)

    def _is_spent(self) -> bool:
        self._steps += 1
        return self._steps > _MOST_STEPS or len(self._open) > 40

    def _truth(self, test: ast.AST) -> Truth:
        value = self._value(test)
        return None if value is _UNKNOWN else bool(value)

    def _value(self, node: ast.AST | None) -> Any:
        if node is None or node in self._open or self._is_spent():
            return _UNKNOWN
        self._open.add(node)
        try:
            return self._evaluated(node)
        except (TypeError, ValueError):
            return _UNKNOWN
        finally:
            self._open.remove(node)

    def _evaluated(self, node: ast.AST) -> Any:
        if read := self._reads.get(node):
            return self._read(read)
        match node:
            case ast.Constant(value):
                return value
            case ast.Tuple(items) | ast.List(items) if items and _UNKNOWN not in (
                values := list(map(self._value, items))
            ):
                return values
            case ast.UnaryOp(ast.Not(), operand) if (truth := self._truth(operand)) is not None:
                return not truth
            case ast.BoolOp(kind, operands):
                truth = (all_of if isinstance(kind, ast.And) else any_of)(map(self._truth, operands))
                return _UNKNOWN if truth is None else truth
            case ast.Compare(left, [kind], [right]) if type(kind) in _COMPARISONS:
                pair = self._value(left), self._value(right)
                return _UNKNOWN if _UNKNOWN in pair else _COMPARISONS[type(kind)](*pair)
            case ast.Name(name) if assigned := self._module.assignments(name):
                return self._one_of([(statement, statement.value) for statement in assigned], None)
            case ast.Name() | ast.Attribute():
                return self._known.get(ast.unparse(node), self._known.get(last_name(node), _UNKNOWN))
            case ast.Call():
                return self._result(node)
        return _UNKNOWN

    def _read(self, read: Read) -> Any:
        node = read.node
        if isinstance(node, ast.Compare):
            return (read.name in self._variables) == isinstance(node.ops[0], ast.In)
        if isinstance(node, ast.Call) and last_name(node.func) not in ("get", "getenv"):
            return _UNKNOWN  # a helper of the project's own
        default = self._value(node.args[1]) if isinstance(node, ast.Call) and node.args[1:] else None
        return self._variables.get(read.name, default)

    def _result(self, call: ast.Call) -> Any:
        name = last_name(call.func)
        if name in ("is_available", "device_count") and "cuda" in ast.unparse(call.func):
            return int(self._has_card)
        if name in ("exists", "isdir", "isfile") and call.args:
            with suppress(AttributeError):  # the builder has nothing at a fixed place, apart from the toolkit
                path = self._value(call.args[0])
                return (
                    False
                    if path.startswith(("/usr/src", "/opt/", "/etc/nv")) and "cuda" not in path
                    else _UNKNOWN
                )
        if name in _CONVERSIONS and (
            subject := call.args[0] if call.args else getattr(call.func, "value", None)
        ):
            value = self._value(subject)
            return value if value is _UNKNOWN else _CONVERSIONS[name](value)
        functions = [n for n in self._module.nodes if isinstance(n, ast.FunctionDef) and n.name == name]
        if len(functions) == 1 and isinstance(call.func, ast.Name):
            returns = [n for n in ast.walk(functions[0]) if isinstance(n, ast.Return)]
            return self._one_of([(statement, statement.value) for statement in returns], functions[0])
        return self._known.get(ast.unparse(call), _UNKNOWN)

    def _one_of(self, choices: Sequence[tuple[ast.AST, ast.AST | None]], function: ast.AST | None) -> Any:
        """The value that several assignments or returns give, if all those that may run agree on it."""
        values: list[Any] = []
        for statement, expression in choices:
            truth = all_of(truth for _, truth in self._conditions(statement, function))
            if truth is not False:
                values = [*(() if truth and not function else values), self._value(expression)]
        return values[0] if values and all(value == values[0] for value in values) else _UNKNOWN
