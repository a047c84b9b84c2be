"""Renders a recipe's Jinja in a sandbox, and keeps track of the line that each rendered line came from."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import is_within, read_text
from feedstock_tool.recipe.limits import LimitError, Meter, TooMuchWork, check_arguments, check_size

# A line's number travels through Jinja as one character of Unicode's private planes.
_FIRST_MARK, _LAST_MARK = 0xF0000, 0x10FFFD
_MARK = re.compile(f"[{chr(_FIRST_MARK)}-{chr(_LAST_MARK)}]")
_LEADING_MARK = re.compile(rf"({_MARK.pattern}) *(?!{_MARK.pattern})\S")
_TEMPLATE_NAME = "<recipe>"
_current: ContextVar["Sandbox"] = ContextVar("sandbox")


class Unknown(jinja2.Undefined):
    """What only a build could tell. It survives any use, and is rendered as `${name}`."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"${{{self._undefined_name or 'UNKNOWN'}}}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("jinja_pass_arg", "unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self

    def _same(self, *_: object, **__: object) -> Any:
        return self

    def _false(self, _: object) -> Any:
        return False

    def __int__(self) -> Any:
        return 0

    def __float__(self) -> Any:
        return 0.0

    __call__ = __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _same
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __neg__ = _same
    __lt__ = __le__ = __gt__ = __ge__ = _false


class _LineMarks(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        capturing = (
            0  # the text of a `{% set %}` block or `{% filter %}` is a value, which marks would change
        )
        statement: list[str] | None = None
        for token in stream:
            if token.type == "block_begin":
                statement = []
            elif token.type == "block_end" and statement:
                capturing += statement[0] == "filter" or (statement[0] == "set" and "=" not in statement)
                capturing -= statement[0] in ("endset", "endfilter")
                statement = None
            elif statement is not None:
                statement.append(token.value)
            elif token.type == "data" and stream.name == _TEMPLATE_NAME and not capturing:
                lines = enumerate(token.value.split("\n"), _FIRST_MARK + token.lineno)
                marked = "\n".join(chr(min(mark, _LAST_MARK)) + line for mark, line in lines)
                token = Token(token.lineno, "data", marked)
            yield token


class _Metering(NodeTransformer):
    """Routes every loop, and every expression that can make a value grow, through the meter."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = self._through("each", node.iter)
        elif isinstance(node, nodes.AssignBlock | nodes.FilterBlock | nodes.Macro | nodes.CallBlock):
            for output in node.find_all(nodes.Output):  # their text is collected before anything sees it
                output.nodes = [self._through("value", part) for part in output.nodes]
        elif isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple):
            return node if getattr(node, "ctx", "load") != "load" else self._through("value", node)
        return node

    def _through(self, name: str, node: Any) -> nodes.Filter:
        return nodes.Filter(node, f"meter.{name}", [], [], None, None, lineno=getattr(node, "lineno", None))


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def unsafe_undefined(self, obj: Any, attribute: str) -> jinja2.Undefined:
        raise jinja2.exceptions.SecurityError(f"the attribute `{attribute}` is unsafe")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        check_arguments(operator, left, [right])
        return _current.get().meter.value(self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = _current.get().meter
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        check_arguments(getattr(function, "__name__", ""), owner, [*args, *kwargs.values()])
        meter.step()
        result = super().call(context, function, *args, **kwargs)
        if isinstance(owner, list | dict):
            meter.value(owner)
        return meter.value(result)

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree: nodes.Template = _Metering().visit(super()._parse(source, name, filename))
        tree.set_environment(self)
        return tree


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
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


def _included(name: str) -> str | None:
    path = _current.get().path.parent / name
    return read_text(path) if is_within(path, _current.get().root) and path.is_file() else None


@cache
def _environment() -> _Environment:
    environment = _Environment(
        undefined=Unknown,
        extensions=[_LineMarks],
        loader=jinja2.FunctionLoader(_included),
        optimized=False,
        cache_size=0,
    )
    del environment.globals["lipsum"]
    environment.filters = {name: _metered(name, function) for name, function in environment.filters.items()}
    # Passing the context keeps Jinja from calling these while it compiles.
    environment.filters["meter.each"] = jinja2.pass_context(lambda _, items: _current.get().meter.each(items))
    environment.filters["meter.value"] = jinja2.pass_context(
        lambda _, value: _current.get().meter.value(value)
    )
    return environment


class Sandbox:
    """Renders the variants of the recipe at `path`, which may include files below `root`."""

    def __init__(self, path: Path, text: str, root: Path) -> None:
        self.path = path
        self.text = text
        self.root = root
        self.meter = Meter()
        self._templates: dict[str, jinja2.Template] = {}

    def render(self, source: str, names: Mapping[str, object]) -> str:
        """The rendered text, with line marks. `source` is the recipe's text with some lines emptied."""
        token = _current.set(self)
        try:
            with self.meter:
                template = self._templates.get(source) or self._templates.setdefault(
                    source, _compiled(source)
                )
                parts, size = [], 0
                for part in template.generate(names):
                    parts.append(part)
                    size += len(part)
                    check_size(size / 2)
                return "".join(parts)
        except ToolError:
            raise
        except jinja2.TemplateSyntaxError as error:
            line = _unclosed(source) or error.lineno if error.name == _TEMPLATE_NAME else 1
            help = "close each `{{` and `{%`; text that only looks like Jinja goes in `{% raw %}`"
            raise ToolError(f"invalid Jinja: {error.message}", self._line(line), help) from None
        except Exception as error:  # a template can raise whatever Python's operators and methods do
            frames = [
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == _TEMPLATE_NAME
            ]
            location = self._line((frames[-1].lineno or 1) if frames else 1)
            if isinstance(error, LimitError | RecursionError):
                message = str(error) if isinstance(error, LimitError) else "the template is nested too deeply"
                raise TooMuchWork(message, location, "make the template do less") from None
            if isinstance(error, jinja2.TemplateNotFound):
                raise ToolError(f"{error} is not in the feedstock", location, "add the file") from None
            raise ToolError(f"the template fails: {error}", location, "mend the expression") from None
        finally:
            _current.reset(token)

    def _line(self, number: int) -> Location:
        return Location.of_line(self.path, self.text, number)


def _compiled(source: str) -> jinja2.Template:
    environment = _environment()
    code = environment.compile(source, _TEMPLATE_NAME, _TEMPLATE_NAME)
    return environment.template_class.from_code(environment, code, environment.make_globals(None))


def _unclosed(source: str) -> int | None:
    """The line of a tag that is still open where the next begins. Jinja itself blames a later line."""
    opening = None
    for match in re.finditer(r"\{[{%]|[}%]\}", source):
        if match[0][0] == "{" and opening is not None:
            break
        opening = match.start() if match[0][0] == "{" else None
    return None if opening is None else source.count("\n", 0, opening) + 1


def without_marks(marked: str) -> str:
    return _MARK.sub("", marked)


def source_line(marked_lines: list[str], index: int) -> int:
    """The line of the recipe, from 1, that a rendered line came from."""
    for line in reversed(marked_lines[: index + 1]):
        if found := _LEADING_MARK.search(line) or _MARK.search(line):
            return ord(found[0][0]) - _FIRST_MARK
    return 1
