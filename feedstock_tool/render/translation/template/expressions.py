"""Translates a selector, or an expression of conda-build's Jinja, into recipe.yaml's Jinja."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from jinja2 import nodes

from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY
from feedstock_tool.recipe.functions import compatible_bounds
from feedstock_tool.render.translation.differences import ONLY_IN_CONDA_BUILD
from feedstock_tool.render.translation.template import methods
from feedstock_tool.render.translation.template.code import (
    EMPTY,
    FALSE,
    TRUE,
    Code,
    Kind,
    calculated,
    called,
    compared,
    filtered,
    joined,
    list_of,
    literal,
    mapping_of,
    tested,
)
from feedstock_tool.render.translation.template.conditions import (
    WINDOWS,
    Guard,
    all_of,
    any_of,
    beyond,
    chosen,
    negated,
)
from feedstock_tool.render.translation.template.methods import NoEqual
from feedstock_tool.render.translation.template.names import AT_BUILD, PYTHON_NUMBER, built_in, python_test

_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}
_COMPARISONS |= {"in": "in", "notin": "not in"}
_TESTS = frozenset(
    ["boolean", "defined", "even", "false", "none", "number", "odd", "string", "true", "undefined"]
)
_PIN_ARGUMENTS = {
    "pin_subpackage": ("subpackage_name", "min_pin", "max_pin", "exact"),
    "pin_compatible": ("package_name", "lower_bound", "upper_bound", "min_pin", "max_pin"),
}
_EVERY_PART = literal("x.x.x.x.x.x")
_WITHOUT_CUDA = compared(Code(TOOLKIT_KEY, kind="text"), "==", literal(NO_CUDA))


@dataclass(frozen=True)
class VariantKeys:
    """What the variants of a recipe tell about their keys."""

    values: Mapping[str, Collection[object]] = field(default_factory=dict)  # as rattler-build types them
    optional: Collection[str] = ()  # the names that are evaluated where nothing defines them


@dataclass(frozen=True)
class Translator:
    keys: VariantKeys
    variable: Callable[[str], Code | None]  # what the recipe has set; a selector sees none of it
    in_selector: bool = False
    guard: Guard = ()  # what holds wherever the expression is evaluated
    guard_of_line: Callable[[int], Guard] = lambda _: ()  # a list's items can have selectors

    def code(self, node: nodes.Node) -> Code:
        match node:
            case nodes.Const(value=value):
                return literal(value)
            case nodes.Neg(node=nodes.Const(value=int(value))):
                return literal(-value)
            case nodes.Name(name=name):
                return self._name(name)
            case nodes.List(items=items) | nodes.Tuple(items=items):
                return self._list(items)
            case nodes.Dict(items=pairs):
                return mapping_of([(self.code(pair.key), self.code(pair.value)) for pair in pairs])
            case nodes.Not(node=operand):
                return negated(self.condition(operand))
            case nodes.And(left=left, right=right):
                return all_of([self.code(left), self.code(right)])
            case nodes.Or(left=nodes.Name(name=name), right=nodes.Const(value="")) if self.in_selector:
                return self._key(name, EMPTY)
            case nodes.Or(left=left, right=right):
                return any_of([self.code(left), self.code(right)])
            case nodes.CondExpr(test=test, expr1=then, expr2=otherwise):
                condition = self.condition(test)
                other = self._where(negated(condition)).code(otherwise) if otherwise else EMPTY
                return chosen([((condition,), self._where(condition).code(then))], other)
            case nodes.Concat(nodes=parts):
                return replace(joined(map(self.code, parts)), kind="text")
            case nodes.BinExpr(left=left, right=right):
                return _arithmetic(self.code(left), node.operator, self.code(right))
            case nodes.Compare(expr=first, ops=operands):
                sides = [first, *(operand.expr for operand in operands)]
                return all_of(
                    self._comparison(left, _COMPARISONS[operand.op], operand.expr)
                    for left, operand in zip(sides, operands, strict=False)
                )
            case nodes.Getitem() | nodes.Getattr():
                return self._part(node)
            case nodes.Filter(node=nodes.Expr() as subject, kwargs=[]):
                return self._filter(subject, node.name, list(map(self.code, node.args)))
            case nodes.Test(node=subject, args=[]) if node.name.lower() in _TESTS:
                return self._test(subject, node.name.lower())
            case nodes.Call(dyn_args=None, dyn_kwargs=None):
                return self._call(node)
        raise NoEqual("such an expression")

    def condition(self, node: nodes.Node) -> Code:
        """An expression of which only its truth counts."""
        match node:
            case nodes.And(left=left, right=right):
                first = self.condition(left)
                return all_of([first, self._where(first).condition(right)])
            case nodes.Or(left=left, right=right):
                return any_of([self.condition(left), self.condition(right)])
            case nodes.Name(name=name) if self.in_selector and not built_in(name, in_selector=True):
                return self._flag(name)
        code = self.code(node)
        return (TRUE if code.value else FALSE) if code.is_literal else code

    def _where(self, condition: Code) -> "Translator":
        return replace(self, guard=(*self.guard, condition))

    def _name(self, name: str) -> Code:
        found = (None if self.in_selector else self.variable(name)) or built_in(name, self.in_selector)
        if not found and name in ONLY_IN_CONDA_BUILD:
            raise NoEqual(f"conda-build's variable `{name}`")
        return found or self._key(name, FALSE if self.in_selector else EMPTY)

    def _key(self, name: str, default: Code) -> Code:
        """A variant key. A selector takes an unknown name for false, and rattler-build fails on it."""
        values = self.keys.values.get(name, ())
        kind: Kind = "text" if values and all(isinstance(value, str) for value in values) else "unknown"
        is_optional = name in self.keys.optional
        if (is_optional or not values) if self.in_selector else (is_optional and values):
            return filtered(Code(name), "default", default, kind=kind)
        return Code(name, kind=kind)

    def _flag(self, name: str) -> Code:
        """To a selector, the texts `false` and `0` are false. To rattler-build, only empty text is."""
        texts = {value.lower() for value in self.keys.values.get(name, ()) if isinstance(value, str)}
        if "false" in texts:
            return compared(filtered(self._key(name, FALSE), "lower"), "!=", literal("false"))
        return (
            compared(self._key(name, literal("0")), "!=", literal("0")) if "0" in texts else self._name(name)
        )

    def _list(self, items: Sequence[nodes.Expr]) -> Code:
        result = list_of([])
        for item in items:
            code, guard = self.code(item), beyond(self.guard_of_line(item.lineno), self.guard)
            if not guard and result.operator == "list":
                result = list_of([*result.operands, code])
            else:
                result = calculated(result, "+", chosen([(guard, list_of([code]))], list_of([])))
        return result

    def _comparison(self, left_node: nodes.Expr, operator: str, right_node: nodes.Expr) -> Code:
        left, right = self.code(left_node), self.code(right_node)
        key = left_node.name if isinstance(left_node, nodes.Name) and left_node.name in left.names else ""
        is_key = bool(key) and (self.in_selector or key in self.keys.values)
        if operator in ("in", "not in") and right.operator == "list" and (is_key or left == PYTHON_NUMBER):
            found = self._among(key, left, right.operands)
            return found if operator == "in" else negated(found)
        if left == PYTHON_NUMBER and isinstance(right.value, int | float):
            return python_test(operator, right.value)
        if is_key and "undefined" in right.names and operator in ("==", "!="):
            return tested(Code(key), "undefined" if operator == "==" else "defined")
        if is_key and self.in_selector and right.kind == "number" and right.is_literal:
            # A selector reads the value `12` as a number, and rattler-build reads it as text.
            if operator in ("==", "!="):
                return compared(methods.as_text(left), operator, literal(str(right.value)))
            return compared(filtered(left, "int", kind="number"), operator, right)
        if is_key and any(isinstance(value, bool) for value in self.keys.values.get(key, ())):
            right = {"true": TRUE, "false": FALSE}.get(str(right.value).lower(), right)
        return compared(left, operator, right)

    def _among(self, key: str, subject: Code, members: Sequence[Code]) -> Code:
        """Recipes list `undefined`, `None` and truth values to ask whether a key has no value."""
        if subject == PYTHON_NUMBER:
            return any_of(python_test("==", m.value) for m in members if isinstance(m.value, int))
        is_text = subject.kind == "text"
        blanks = [
            m for m in members if "undefined" in m.names or (is_text and m.text in ("none", "true", "false"))
        ]
        values = [
            literal(str(m.value)) if is_text and m.kind == "number" else m for m in members if m not in blanks
        ]
        found = (
            compared(subject, "==", values[0])
            if len(values) == 1
            else compared(subject, "in", list_of(values))
        )
        counts_missing = self.in_selector and any("undefined" in m.names or m == FALSE for m in blanks)
        missing = tested(Code(key), "undefined") if counts_missing and key in self.keys.optional else FALSE
        return any_of([missing, found])

    def _part(self, node: nodes.Getitem | nodes.Getattr) -> Code:
        if isinstance(node, nodes.Getattr):
            if _dotted(node) == "os.sep":
                return chosen([((WINDOWS,), literal("\\"))], literal("/"))
            index = literal(node.attr)
        elif isinstance(node.arg, nodes.Slice):
            bounds = (self.code(b) if b else None for b in (node.arg.start, node.arg.stop, node.arg.step))
            return methods.slice_of(self.code(node.node), *bounds)
        else:
            index = self.code(node.arg)
        if _dotted(node.node) in ("environ", "os.environ"):
            return self._from_environment(index, None)
        if isinstance(node, nodes.Getattr) and self.code(node.node).kind != "mapping":
            raise NoEqual(f"`{_dotted(node) or node.attr}`")
        return methods.item_of(self.code(node.node), index)

    def _from_environment(self, name: Code, default: Code | None) -> Code:
        """In Jinja, conda-build's `environ` also holds the build's variables and the variant."""
        key = str(name.value)
        if not self.in_selector and name.is_literal:
            if (
                found := built_in(key, in_selector=False)
                if key.isupper() or key.endswith("_platform")
                else None
            ):
                return found
            if key in ONLY_IN_CONDA_BUILD:
                raise NoEqual(f"conda-build's variable `{key}`")
            if key in self.keys.values or key.islower():
                code = Code(key, kind="text" if key == TOOLKIT_KEY else "unknown")
                return filtered(code, "default", default, kind=code.kind) if default else code
        return called("env.get", name, options={"default": default} if default else None)

    def _filter(self, node: nodes.Expr, name: str, arguments: Sequence[Code]) -> Code:
        subject = self.code(node)
        if name in ("default", "d"):
            if subject.text in AT_BUILD:
                return subject
            is_optional = isinstance(node, nodes.Name) and subject.operator == "default"
            subject = subject.operands[0] if is_optional else subject
            return filtered(subject, "default", *(arguments or [EMPTY]), kind=subject.kind)
        result = methods.through_filter(subject, name, arguments)
        if name == "int" and TOOLKIT_KEY in subject.names and TOOLKIT_KEY not in all_of(self.guard).names:
            # conda-build's `int` makes 0 of the text `None`, and rattler-build's fails.
            return chosen([((_WITHOUT_CUDA,), literal(0))], result)
        return result

    def _test(self, node: nodes.Expr, name: str) -> Code:
        subject = self.code(node)
        if name in ("defined", "undefined") and subject.text in AT_BUILD:
            return TRUE if name == "defined" else FALSE
        is_optional = isinstance(node, nodes.Name) and subject.operator == "default"
        return tested(subject.operands[0] if is_optional else subject, name)

    def _call(self, node: nodes.Call) -> Code:
        arguments = list(map(self.code, node.args))
        named = {str(keyword.key): self.code(keyword.value) for keyword in node.kwargs}
        match _dotted(node.node), arguments:
            case ("compiler" | "stdlib" | "cdt") as function, [argument]:
                return called(function, argument)
            case ("pin_subpackage" | "pin_compatible") as function, _:
                return _pin(function, dict(zip(_PIN_ARGUMENTS[function], arguments, strict=False)) | named)
            case "environ.get" | "os.environ.get" | "os.getenv", [name, *rest]:
                default = rest[0] if rest else named.get("default")
                return self._from_environment(name, default or (EMPTY if self.in_selector else None))
            case "range", _ if all(isinstance(a.value, int) and abs(a.value) < 1000 for a in arguments):
                return list_of(map(literal, range(*(int(a.text) for a in arguments))))
            case ("int" | "len" | "str") as function, [_]:
                return self._filter(
                    node.args[0], {"len": "length", "str": "string"}.get(function, function), []
                )
        if not isinstance(node.node, nodes.Getattr) or re.match(
            r"(datetime|time|os\.path)\.", _dotted(node.node)
        ):
            raise NoEqual(f"the function `{_dotted(node.node)}`")
        subject = self.code(node.node.node)
        if node.node.attr == "format":
            return methods.with_fields(subject, arguments, named)
        return methods.through_method(subject, node.node.attr, [*arguments, *named.values()])


def _dotted(node: nodes.Node) -> str:
    """A name with its attributes, such as `os.environ.get`; nothing for any other expression."""
    if isinstance(node, nodes.Getattr):
        return (owner := _dotted(node.node)) and f"{owner}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else ""


def _arithmetic(left: Code, operator: str, right: Code) -> Code:
    if operator == "+" and "text" in (left.kind, right.kind):
        return joined([left, right])
    if operator == "%" and left.kind == "text":
        return methods.with_percent_fields(left, right.operands if right.operator == "list" else [right])
    if operator == "*":
        for value, count in ((left, right), (right, left)):
            if value.kind in ("list", "text") and count.kind == "truth":
                return chosen([((count,), value)], list_of([]) if value.kind == "list" else EMPTY)
    return calculated(methods.whole(left), operator, methods.whole(right))


def _pin(function: str, given: Mapping[str, Code]) -> Code:
    if (name := given.get(_PIN_ARGUMENTS[function][0])) is None:
        raise NoEqual(f"`{function}` without a name")
    exact = given.get("exact", FALSE)
    low, high = given.get("min_pin", _EVERY_PART), given.get("max_pin", literal("x"))
    if not exact.is_literal:
        inexact = _pin(function, {**given, "exact": FALSE})
        return chosen([((exact,), _pin(function, {**given, "exact": TRUE}))], inexact)
    if exact.value:
        return called(function, name, options={"exact": TRUE})
    bounds = [given.get("lower_bound", literal(None)), given.get("upper_bound", literal(None)), low, high]
    if all(bound.is_literal for bound in bounds):
        low, high = (literal(bound or None) for bound in compatible_bounds(*(b.value for b in bounds)))
    elif "upper_bound" in given:
        low, high = given.get("lower_bound", _EVERY_PART), given["upper_bound"]
    elif "lower_bound" in given:
        raise NoEqual("a `lower_bound` from which `max_pin` makes the upper one")
    options = {"lower_bound": low} if low != _EVERY_PART else {}
    options |= {"upper_bound": high} if "max_pin" in given or high.value != "x" else {}
    return called(function, name, options=options)
