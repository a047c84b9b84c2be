"""The form of a recipe's text."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Effect, Fault, Fix, Severity, rule
from feedstock_tool.recipe.editing.jinja_tags import Tag
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Span
from feedstock_tool.recipe.model import Recipe

# Text without this needs no lexer.
_ODD_SPACE = re.compile(r"\{\{(?! \S)|\{%(?! set \w+ = \S| (?!set)\S)|[%}]\}(?<!\S ..)")


@rule(Severity.WARNING, bad="package:\n  name: {{'tern'}}", good="package:\n  name: {{ 'tern' }}")
def jinja_spacing(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A Jinja tag is not spaced as `{{ x }}` or `{% set x = y %}`.

    conda-forge's bots find the version and build number by that form.
    """
    for tag in recipe.written.tags if _ODD_SPACE.search(recipe.text) else ():
        written = recipe.written[tag.span]
        if (tidy := _usual_form(tag, recipe.written)) and tidy != written and "\n" not in written:
            location = recipe.span(*tag.span)
            yield Fault(
                location,
                "the Jinja tag is not in its usual form",
                f"write `{tidy}`",
                Fix(location, tidy, Effect.NONE),
            )


def _usual_form(tag: Tag, text: RecipeText) -> str | None:
    """None for a tag that has no usual form, as one that controls white space."""
    written, words = text[tag.span], [token.text for token in tag.tokens]
    opening, closing = written[: written.index("{") + 2], written[-2:]
    if not words or written[len(opening)] in "+-" or written[-3] in "+-":
        return None
    if tag.kind == "variable":
        return f"{opening} {written[len(opening) : -2].strip()} {closing}"
    if len(words) > 3 and words[0] == "set" and words[2] == "=":
        value = text[Span(tag.tokens[3].span.start, tag.tokens[-1].span.end)]
        return f"{opening} set {words[1]} = {value} {closing}"
    return None


@rule(Severity.WARNING, bad="package:\n  name: tern\n \n", good="package:\n  name: tern")
def trailing_blank_lines(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe ends in blank lines.

    conda-forge's linter refuses them.
    """
    last = recipe.text.rstrip().count("\n") + 1
    if recipe.text.strip() and (count := len(recipe.text.removesuffix("\n").split("\n")) - last):
        location = Location(recipe.feedstock.recipe, last + 1)
        yield Fault(
            location, "the recipe ends in blank lines", "delete them", Fix(location, "", Effect.NONE, count)
        )
