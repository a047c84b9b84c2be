"""The form of a recipe's text."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Fix, Scope, Severity, rule
from feedstock_tool.recipe.model import Recipe

_SET = re.compile(r"\{%\s*set\s+(\w+)\s*=\s*(\S(?:[^%\n]*?\S)?)\s*%\}")
_EXPRESSION = re.compile(r"\{\{(?![-+])[ \t]*([^{}\s](?:[^{}\n]*?[^{}\s+-])?)[ \t]*\}\}")


@rule(
    Severity.WARNING, Scope.RECIPE, bad="package:\n  name: {{'tern'}}", good="package:\n  name: {{ 'tern' }}"
)
def jinja_spacing(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A Jinja tag is not spaced as `{{ x }}` or `{% set x = y %}`.

    conda-forge's bots find the version and build number by that form.
    """
    for pattern, form in ((_SET, "{{% set {} = {} %}}"), (_EXPRESSION, "{{{{ {} }}}}")):
        for found in pattern.finditer(recipe.text if "endraw" not in recipe.text else ""):
            is_jinja = not recipe.feedstock.is_v1 or recipe.text.endswith("$", 0, found.start())
            if (
                (tidy := form.format(*found.groups())) != found[0]
                and is_jinja
                and "\n" not in found[0]
                and not found[0].endswith("-%}")
            ):
                location = recipe.span(*found.span())
                if not location.excerpt.lstrip().startswith("#"):
                    yield Fault(
                        location,
                        "the Jinja tag is not in its usual form",
                        f"write `{tidy}`",
                        Fix(location, tidy),
                    )


@rule(Severity.WARNING, Scope.RECIPE, bad="package:\n  name: tern\n \n", good="package:\n  name: tern")
def trailing_blank_lines(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe ends in blank lines.

    conda-forge's linter refuses them.
    """
    last = recipe.text.rstrip().count("\n") + 1
    if recipe.text.strip() and (count := len(recipe.text.removesuffix("\n").split("\n")) - last):
        location = Location(recipe.feedstock.recipe, last + 1)
        yield Fault(location, "the recipe ends in blank lines", "delete them", Fix(location, "", lines=count))
