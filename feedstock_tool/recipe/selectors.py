"""conda-build's line selectors, such as `# [linux and py<312]`, evaluated without `eval`."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.platforms import ALL_SELECTOR_NAMES, SELECTOR_NAMES, Target

MAX_SELECTOR_LENGTH = 1000
_BRACKETS = re.compile(r"\[([^\[\]]+)\]")


def _remainder(left: object, right: float) -> float:
    if not isinstance(left, int | float):  # on text, `%` could make a value of any size
        raise TypeError("`%` takes only numbers here")
    return left % right


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
    ast.Mod: _remainder,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
_FUNCTIONS = {function.__name__: function for function in (int, float, len, str, list, tuple)}
_FAILURES = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_ATTRIBUTES = frozenset(
    [
        *("endswith", "environ", "get", "getenv", "index", "items", "join", "keys", "lower", "pathsep"),
        *("replace", "rsplit", "sep", "split", "startswith", "strip", "upper", "values"),
    ]
)


class Selector(NamedTuple):
    text: str
    line: int
    column: int  # of the opening bracket, from 0
    in_comment: bool
    begins_comment: bool


class InvalidSelector(ToolError):
    def __init__(self, reason: str, selector: Selector, location: Location) -> None:
        help = "write a Python condition, such as `linux and py<312`"
        if not selector.in_comment:
            help = "to conda-build, a final `[…]` is a selector: quote the text, or write a block list"
        super().__init__(f"invalid selector: {reason}", location, help)
        self.selector = selector


class SelectedText:
    """A file whose lines may carry selectors. A line that is left out stays as an empty one."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self.selectors: list[Selector] = []
        self.faults: dict[str, InvalidSelector] = {}  # by the selector's text; these count as false
        self.contents: list[str] = []  # each line without its selector
        for number, line in enumerate(self.lines, 1):
            content, selector = _split(line.rstrip(), number)
            self.contents.append(content)
            if selector:
                self.selectors.append(selector)
        self._distinct = {selector.text: selector for selector in reversed(self.selectors)}

    def choices(self, names: Mapping[str, object]) -> frozenset[str]:
        """The selectors that are false."""
        return frozenset(
            text for text, selector in self._distinct.items() if not self._holds(selector, names)
        )

    def text(self, false: frozenset[str]) -> str:
        lines = self.contents.copy()
        for selector in self.selectors:
            if selector.text in false:
                lines[selector.line - 1] = ""
        return "\n".join(lines) + "\n"

    def location(self, selector: Selector) -> Location:
        excerpt = self.lines[selector.line - 1]
        return Location(self.path, selector.line, selector.column + 1, len(selector.text) + 2, excerpt)

    def _holds(self, selector: Selector, names: Mapping[str, object]) -> bool:
        try:
            return bool(_evaluate(parse_selector(selector.text), names))
        except (SyntaxError, *_FAILURES) as error:
            reason = error.msg if isinstance(error, SyntaxError) else str(error)
            self.faults[selector.text] = InvalidSelector(reason, selector, self.location(selector))
            return False


def _split(line: str, number: int) -> tuple[str, Selector | None]:
    if line.lstrip().startswith("#"):
        return "", None
    groups = list(_BRACKETS.finditer(line, 1)) if "]" in line else []
    if not groups:
        return line, None
    last = groups[-1]
    after = line[last.end() :]
    comment = line.find("#", 1, last.start())
    if ("(" in after or ")" in after) if comment > 0 else after:
        return line, None
    content = line[: comment if comment > 0 else last.start()].rstrip()
    closing_quote = line[-1] if line[-1] in "'\"" else ""
    begins_comment = line[: last.start()].rstrip().endswith("#")
    return content + closing_quote, Selector(last[1], number, last.start(), comment > 0, begins_comment)


@lru_cache(maxsize=2048)
def parse_selector(text: str) -> ast.expr:
    if len(text) > MAX_SELECTOR_LENGTH:
        raise ValueError(f"it is longer than the limit of {MAX_SELECTOR_LENGTH} characters")
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text.strip(), mode="eval").body


def _evaluate(node: ast.expr | None, names: Mapping[str, object]) -> Any:
    match node:
        case ast.Name(id=name):
            return names.get(name, False)
        case ast.Constant(value=value):
            return value
        case ast.BoolOp(op=kind, values=operands):
            for operand in operands:
                if bool(result := _evaluate(operand, names)) == isinstance(kind, ast.Or):
                    break
            return result
        case ast.UnaryOp(op=unary, operand=operand) if type(unary) in _OPERATORS:
            return _OPERATORS[type(unary)](_evaluate(operand, names))
        case ast.BinOp(left=left, op=binary, right=right) if type(binary) in _OPERATORS:
            return _OPERATORS[type(binary)](_evaluate(left, names), _evaluate(right, names))
        case ast.Compare(left=left, ops=comparisons, comparators=others):
            values = [_evaluate(operand, names) for operand in (left, *others)]
            return all(_OPERATORS[type(kind)](*values[i : i + 2]) for i, kind in enumerate(comparisons))
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(_evaluate(item, names) for item in items)
        case ast.Dict(keys=keys, values=items):
            return {_evaluate(k, names): _evaluate(v, names) for k, v in zip(keys, items, strict=True)}
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return _evaluate(then if _evaluate(test, names) else otherwise, names)
        case ast.Subscript(value=subject, slice=index):
            return _evaluate(subject, names)[_evaluate(index, names)]
        case ast.Slice(lower=lower, upper=upper, step=step):
            return slice(*(_evaluate(part, names) if part else None for part in (lower, upper, step)))
        case ast.Attribute(value=subject, attr=name) if name in _ATTRIBUTES:
            return getattr(_evaluate(subject, names), name)
        case ast.Call(func=callee, args=arguments, keywords=[]):
            function = _FUNCTIONS.get(callee.id) if isinstance(callee, ast.Name) else _evaluate(callee, names)
            if callable(function):
                result = function(*(_evaluate(argument, names) for argument in arguments))
                if isinstance(result, str) and len(result) > MAX_SELECTOR_LENGTH:
                    raise ValueError(
                        f"it makes text longer than the limit of {MAX_SELECTOR_LENGTH} characters"
                    )
                return result
    raise ValueError(f"`{ast.unparse(node) if node else ''}` is not allowed in one")


@cache
def _platform_names(platform: str) -> dict[str, object]:
    return {name: name in SELECTOR_NAMES[platform] for name in ALL_SELECTOR_NAMES} | {"nomkl": False}


@lru_cache(maxsize=4096)
def typed(value: str) -> object:
    if re.fullmatch(r"\s*[+-]?\d{1,18}\s*", value):
        return int(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def _digits(version: str) -> int:
    return int("".join(re.findall(r"\d{1,4}", version.partition(" ")[0])[:2]) or 0)


def selector_names(
    target: Target, variant: Mapping[str, str], environment: Mapping[str, str]
) -> dict[str, object]:
    """The names that selectors can use, with their values. `environment` stands in for `os.environ`."""
    python = _digits(variant.get("python", "3.12"))
    separators = (
        {"sep": "\\", "pathsep": ";"} if target.built_on[:3] == "win" else {"sep": "/", "pathsep": ":"}
    )
    return {
        **{key: typed(value) for key, value in variant.items()},
        **_platform_names(target.platform),
        **{f"py{digits}": python == digits for digits in (26, 27, 33, 34, 35, 36)},
        **environment,
        "py": python,
        "py2k": str(python).startswith("2"),
        "py3k": str(python).startswith("3"),
        "np": _digits(variant.get("numpy", "1.26")),
        "pl": variant.get("perl", "5.26.2"),
        "lua": variant.get("lua", "5"),
        "luajit": variant.get("lua", "5").startswith("2"),
        "target_platform": target.platform,
        "build_platform": target.built_on,
        "environ": environment,
        "os": SimpleNamespace(environ=environment, getenv=environment.get, **separators),
    }
