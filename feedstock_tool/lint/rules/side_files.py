"""The Python and JSON files beside a recipe, which a build reads only at its end."""

import ast
import builtins
import io
import json
import tokenize
import warnings
from collections.abc import Iterator
from itertools import pairwise

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.model import Recipe

_IN_PYTHON_2 = (
    "basestring",
    "cmp",
    "execfile",
    "file",
    "long",
    "raw_input",
    "reduce",
    "unichr",
    "unicode",
    "xrange",
)
_GIVEN = frozenset([*dir(builtins), "__file__", "WindowsError", *_IN_PYTHON_2])


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- recipe/run_test.py
print(sys.prefix)
""",
    good="""
package:
  name: tern
--- recipe/run_test.py
import sys
print(sys.prefix)
""",
)
def faulty_side_file(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A Python or JSON file in the recipe's folder has a fault that shows without running it.

    That is a fault of syntax, a name that nothing defines, or a missing comma that joins two strings of a
    list.
    """
    for name in (name for name in recipe.folder.names if name.endswith((".py", ".json"))):
        path, text = recipe.folder.path / name, recipe.folder.text(name) or ""
        for line, message in _json_faults(text) if name.endswith(".json") else _python_faults(text):
            yield Fault(Location.of_line(path, text, line), message, "mend it")


def _json_faults(text: str) -> Iterator[tuple[int, str]]:
    try:
        json.loads(text or "{}")
    except json.JSONDecodeError as error:
        yield error.lineno, f"invalid JSON: {error.msg}"
    except (RecursionError, ValueError):
        return


def _python_faults(text: str) -> Iterator[tuple[int, str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError as error:
        if "parentheses in call to" not in error.msg:  # Python 2
            yield error.lineno or 1, f"Python says: {error.msg}"
        return
    except (RecursionError, MemoryError, ValueError):
        return
    yield from _undefined_names(nodes)
    for items in (node.elts for node in nodes if isinstance(node, ast.List | ast.Set) and len(node.elts) > 2):
        joined = [item for item in items if isinstance(item, ast.Constant) and item.lineno != item.end_lineno]
        if len(joined) == 1 and _are_words(f"({ast.get_source_segment(text, joined[0])})"):
            yield joined[0].lineno, "a missing comma joins this string with the next"


def _undefined_names(nodes: list[ast.AST]) -> Iterator[tuple[int, str]]:
    """Those that are bound in no scope at all."""
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    for node in nodes:
        bound |= {
            str(getattr(node, field, "")).partition(".")[0] for field in ("name", "asname", "arg", "rest")
        }
    for node in nodes if "*" not in bound else ():
        if isinstance(node, ast.Name) and node.id not in bound and node.id not in _GIVEN:
            bound.add(node.id)
            yield node.lineno, f"nothing defines `{node.id}`"


def _are_words(code: str) -> bool:
    """Whether some joined strings are separate words, as opposed to the lines of one text."""
    strings = [
        t.string for t in tokenize.generate_tokens(io.StringIO(code).readline) if t.type == tokenize.STRING
    ]
    return any(" " not in one + other and "\\n" not in one for one, other in pairwise(strings))
