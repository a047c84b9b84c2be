"""Versions that Jinja, a selector or YAML takes for numbers."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Effect, Fault, Fix, Severity, rule
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.tags import jinja_tags

_AFTER_EQUALS = re.compile(r"=\s*\d+\.\d+\s*-?%")
_COMPARED = re.compile(r"\b(?!py\b)[a-z_]\w*\s*[=!]=\s*(\d+\.\d+)\b(?!\.)")
_IN_META_YAML = re.compile(r"\s+version: +(\d+\.\d+)")
_IN_RECIPE_YAML = re.compile(r"^ +\w*version: +(\d+\.\d+) *$", re.MULTILINE)
_IN_VARIANT_FILE = re.compile(r"\s*- +(\d+\.\d*[1-9]0+)")


@rule(
    Severity.ERROR,
    bad="""
{% set version = 2.10 %}
package:
  version: {{ version }}
""",
    good="""
{% set version = "2.10" %}
package:
  version: {{ version }}
""",
)
def float_version(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A version is read as a floating-point number.

    In Jinja, `2.10` is 2.1, and in a selector, `12.9` never equals the text "12.9". It is a warning where the
    value is still right, or only conda-smithy misreads it.
    """
    yield from _set_in_jinja(recipe)
    for text in recipe.selected:
        yield from _in_selectors(text)
        yield from _in_lines(text, _IN_VARIANT_FILE if text is recipe.variant_file else _IN_META_YAML)
    if recipe.feedstock.is_v1:
        for found in _IN_RECIPE_YAML.finditer(recipe.text):
            yield _unquoted(recipe.span(*found.span(1)), found[1], is_error=False)


def _set_in_jinja(recipe: Recipe) -> Iterator[Fault]:
    """A number that the recipe computes with is meant as one."""
    if recipe.feedstock.is_v1 or not _AFTER_EQUALS.search(recipe.text):  # which spares most recipes the lexer
        return
    tags = " ".join(jinja_tags(recipe.text))
    computed = {*re.findall(r"\b(\w+)\s*[-+*/<>](?!%)", tags), *re.findall(r"[+*/<>]=?\s*(\w+)", tags)}
    for name, span, _ in recipe.written.setters:
        if re.fullmatch(r"\d+\.\d+", number := recipe.written[span]) and name not in computed:
            yield _unquoted(recipe.span(*span), number, is_error=str(float(number)) != number)


def _in_selectors(text: SelectedText) -> Iterator[Fault]:
    for selector in text.selectors:
        if found := _COMPARED.search(selector.text):
            start = selector.column + 1
            location = text.location(selector).part(start + found.start(1), start + found.end(1))
            yield _unquoted(location, found[1], is_error=True, effect=Effect.CONDITION)


def _in_lines(text: SelectedText, pattern: re.Pattern[str]) -> Iterator[Fault]:
    for number, line in enumerate(text.contents, 1):
        if "." in line and (found := pattern.fullmatch(line)):
            location = Location(text.path, number, found.start(1) + 1, len(found[1]), text.lines[number - 1])
            yield _unquoted(location, found[1], is_error=False)


def _unquoted(location: Location, number: str, is_error: bool, effect: Effect = Effect.NUMBER) -> Fault:
    changed = f", {float(number)}" if str(float(number)) != number else ""
    severity = Severity.ERROR if is_error else Severity.WARNING
    return Fault(
        location,
        f"{number} is read as a number{changed}",
        f'write `"{number}"`',
        Fix(location, f'"{number}"', effect),
        severity,
    )
