"""Renders a recipe's Jinja in a sandbox that meters its work."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe import v1_language
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.limits import (
    MAX_VALUE_SIZE,
    LimitError,
    Meter,
    TooMuchWork,
    check_arguments,
    check_size,
)
from feedstock_tool.recipe.line_marks import RECIPE_TEMPLATE, LineMarks
from feedstock_tool.recipe.unknown import Observed, Unknown, observed

_GROWING = (nodes.Concat, nodes.List, nodes.Dict, nodes.Tuple)
_COLLECTING = (nodes.AssignBlock, nodes.FilterBlock, nodes.Macro, nodes.CallBlock)
_INSIDE = r"([^{}%\n]*[^{}%\s+-])"
# Both patterns have three groups: a name that is set, its value, and an expression that is shown.
_TAG = re.compile(rf"\{{% *set +(\w+) *= *{_INSIDE} *%\}}|\{{\{{(?![-+]) *{_INSIDE} *\}}\}}")
_V1_TAG = re.compile(rf"(?!)()()|\$\{{\{{(?![-+]) *{_INSIDE} *\}}\}}")
_OTHER_TAG = re.compile(r"\{[{%#]")
_LITERAL = re.compile(r"""(["'])([^"'\\]*)\1""")
_FAILURES = (
    *(LimitError, RecursionError, jinja2.TemplateError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)
_current: ContextVar["Sandbox"] = ContextVar("sandbox")


def _through(name: str, node: Any, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, f"sandbox.{name}", list(arguments), [], None, None, lineno=node.lineno)


class _Environment(SandboxedEnvironment):
    """conda-build's Jinja."""

    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr == "__len__" or super().is_safe_attribute(obj, attr, value)

    def unsafe_undefined(self, obj: Any, attribute: str) -> jinja2.Undefined:
        raise jinja2.exceptions.SecurityError(f"the attribute `{attribute}` is unsafe")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        check_arguments(operator, left, [right])
        return _current.get().meter.value(self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = _current.get().meter
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        self.check_method(owner, name := getattr(function, "__name__", ""))
        check_arguments(name, owner, [*args, *kwargs.values()])
        meter.step()
        result = super().call(context, function, *args, **kwargs)
        if isinstance(owner, list | dict):
            meter.value(owner)
        return meter.value(result)

    def check_method(self, owner: object, name: str) -> None:
        """Every method that the sandbox deems safe is allowed."""

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        _current.get().meter.compiling(source)
        tree = super()._parse(source, name, filename)
        self.metered(tree, collecting=False)
        return tree

    def metered(self, node: Any, collecting: bool) -> Any:
        """Routes every loop, and every expression that can make a value grow, through the meter."""
        collecting = collecting or isinstance(node, _COLLECTING)
        for field in node.fields:
            value = getattr(node, field)
            if isinstance(value, nodes.Node):
                setattr(node, field, self.metered(value, collecting))
            elif isinstance(value, list) and not isinstance(node, nodes.Const):
                value[:] = [self.metered(v, collecting) if isinstance(v, nodes.Node) else v for v in value]
        if isinstance(node, nodes.For):
            node.iter = _through("each", node.iter)
        elif isinstance(node, nodes.Output) and collecting:
            node.nodes = [_through("value", part) for part in node.nodes]
        elif isinstance(node, _GROWING) and getattr(node, "ctx", "load") == "load":
            return _through("value", node)
        return node


class _V1Environment(_Environment):
    """rattler-build's Jinja, which has no Python methods, and counts a key only where it is evaluated."""

    def check_method(self, owner: object, name: str) -> None:
        if isinstance(owner, str | list):
            raise TypeError(f"recipe.yaml has no method `{name}`; use a filter, such as `| split('.')`")
        if isinstance(owner, dict):
            raise TypeError(f"recipe.yaml has no method `{name}`; write `mapping[key]`")

    def metered(self, node: Any, collecting: bool) -> Any:
        if isinstance(node, nodes.Name) and node.ctx == "load":
            return _through("read", node, nodes.Const(node.name))
        return super().metered(node, collecting)


def _metered_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        subject, *rest = args[skipped:]
        if isinstance(subject, Unknown) and name not in ("default", "d"):
            return subject
        if isinstance(subject, Iterator):
            args = (*args[:skipped], subject := list(_current.get().meter.each(subject)), *rest)
        check_arguments(name, subject, [*rest, *kwargs.values()])
        return _current.get().meter.value(function(*args, **kwargs))

    return run


def _read(_: Context, value: object, name: str) -> object:
    observed.get().read.add(name)
    return value


def _no_range(*_: object) -> None:
    raise TypeError("recipe.yaml has no function `range`")


@cache
def _environment(is_v1: bool) -> _Environment:
    environment: _Environment
    if is_v1:
        environment = _V1Environment(
            variable_start_string="${{",
            comment_start_string="\0#",  # `${#array}` is shell, and no comment
            finalize=lambda value: str(value).lower() if isinstance(value, bool | None) else value,
            keep_trailing_newline=True,
        )
        environment.filters = dict(v1_language.filters_in_place_of(environment.filters))
        environment.tests = dict(v1_language.tests_beside(environment.tests))
        environment.globals["range"] = _no_range
    else:
        loader = jinja2.FunctionLoader(lambda name: _current.get().folder.text(name))
        environment = _Environment(extensions=[LineMarks], loader=loader, cache_size=0)
    environment.undefined, environment.optimized = Unknown, False
    del environment.globals["lipsum"]
    environment.filters = {name: _metered_filter(name, f) for name, f in environment.filters.items()}
    # Passing the context keeps Jinja from calling these while it compiles.
    environment.filters |= {
        "sandbox.each": jinja2.pass_context(lambda _, items: _current.get().meter.each(items)),
        "sandbox.value": jinja2.pass_context(lambda _, value: _current.get().meter.value(value)),
        "sandbox.read": jinja2.pass_context(_read),
    }
    return environment


@lru_cache(maxsize=1024)
def _compiled(source: str, is_v1: bool) -> jinja2.Template:
    environment = _environment(is_v1)
    with _current.get().meter.paused():
        code = environment.compile(source, RECIPE_TEMPLATE, RECIPE_TEMPLATE)
    return environment.template_class.from_code(environment, code, {})


class Sandbox:
    """Renders the templates of one recipe, which may include files of its folder."""

    def __init__(self, folder: RecipeFolder, is_v1: bool) -> None:
        self.folder = folder
        self.is_v1 = is_v1
        self.meter = Meter()

    def render(
        self, source: str, names: Mapping[str, object], record: Observed, locate: Callable[[int], Location]
    ) -> str:
        """Renders a template. Where lines may have moved, the result marks each with its source line.

        `locate` gives the location of a line of `source`.
        """
        with self._running(source, record, locate):
            scope = {**_environment(self.is_v1).globals, **names}
            flat = self._tag_by_tag(source, scope.copy())
            return self._whole(source, scope) if flat is None else flat

    def evaluate(
        self,
        expression: str,
        names: Mapping[str, object],
        record: Observed,
        locate: Callable[[int], Location],
    ) -> object:
        """The value of one expression, which keeps its type."""
        with self._running(expression, record, locate):
            return self._value(expression, {**_environment(self.is_v1).globals, **names})

    @contextmanager
    def _running(self, source: str, record: Observed, locate: Callable[[int], Location]) -> Iterator[None]:
        """Meters a template's work, and turns each of its failures into an error at its line."""
        tokens = _current.set(self), observed.set(record)
        try:
            with self.meter:
                yield
        except ToolError:
            raise
        except jinja2.TemplateSyntaxError as error:
            line = (_unclosed(source) or error.lineno) if error.name == RECIPE_TEMPLATE else 1
            help = "close each `{{` and `{%`; text that only looks like Jinja goes in `{% raw %}`"
            raise ToolError(f"invalid Jinja: {error.message}", locate(line), help) from None
        except Exception as error:  # a template can raise whatever Python's operators and methods do
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == RECIPE_TEMPLATE]
            location = locate((frames[-1].lineno or 1) if frames else 1)
            if isinstance(error, LimitError | RecursionError):
                message = str(error) if isinstance(error, LimitError) else "the template is nested too deeply"
                raise TooMuchWork(message, location, "make the template do less") from None
            if isinstance(error, jinja2.TemplateNotFound):
                raise ToolError(f"{error} is not in the feedstock", location, "add the file") from None
            raise ToolError(f"the template fails: {error}", location, "mend the expression") from None
        finally:
            _current.reset(tokens[0])
            observed.reset(tokens[1])

    def _whole(self, source: str, scope: dict[str, Any]) -> str:
        template = _compiled(source, self.is_v1)
        parts, size = [], 0
        try:
            for part in template.root_render_func(template.new_context(scope, shared=True)):
                parts.append(part)
                size += len(part)
                check_size(size / 2)
        except Exception:
            template.environment.handle_exception()  # puts the template's lines into the traceback
        return "".join(parts)

    def _tag_by_tag(self, source: str, scope: dict[str, Any]) -> str | None:
        """Renders a simple template tag by tag: compiling is slow, and most recipes share the same few tags.

        Returns None if the template has control flow, changes its number of lines, or fails.
        """
        pieces = (_V1_TAG if self.is_v1 else _TAG).split(source)
        if _OTHER_TAG.search("".join(pieces[::4]).replace("{#", "" if self.is_v1 else "{#")):
            return None
        parts, size = [pieces[0]], 0
        for name, assigned, expression, text in zip(
            *(pieces[start::4] for start in (1, 2, 3, 4)), strict=True
        ):
            try:
                value = self._value(assigned or expression, scope)
            except _FAILURES:
                return None
            if name:
                scope[name], value = value, ""
            shown = str(value).lower() if self.is_v1 and isinstance(value, bool | None) else str(value)
            size += len(shown)
            if "\n" in shown or size > MAX_VALUE_SIZE:
                return None
            parts += (shown, text)
        return "".join(parts)

    def _value(self, expression: str, scope: dict[str, Any]) -> object:
        if type(value := scope.get(expression)) is str:
            observed.get().read.add(expression)
            return value
        if literal := _LITERAL.fullmatch(expression):
            return literal[2]
        template = _compiled(f"{{% set result = {expression} %}}", self.is_v1)
        context = template.new_context(scope, shared=True)
        for _ in template.root_render_func(context):
            pass
        return context.vars["result"]


def _unclosed(source: str) -> int | None:
    """The line of a tag that is still open where the next begins. Jinja itself blames a later line."""
    opening = None
    for match in re.finditer(r"\{[{%]|[}%]\}", source):
        if match[0][0] == "{" and opening is not None:
            break
        opening = match.start() if match[0][0] == "{" else None
    return None if opening is None else source.count("\n", 0, opening) + 1
