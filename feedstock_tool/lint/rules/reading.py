"""Whether a recipe can be read, and is finished."""

from collections.abc import Iterator, Sequence

from feedstock_tool.diagnostics import Location, closest, did_you_mean
from feedstock_tool.lint.products import Product
from feedstock_tool.lint.rule import Context, Effect, Fault, Fix, Severity, rule
from feedstock_tool.lint.suppression import SUPPRESSION, suppressed_ids
from feedstock_tool.recipe.markers import conflicts, open_items
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.selectors import InvalidSelector
from feedstock_tool.recipe.variant_files import UnevenZip

# What recipe.yaml has in place of the names of meta.yaml.
_IN_RECIPE_YAML = {
    "PKG_HASH": "hash",
    "PKG_BUILDNUM": "build_number",
    "CONDA_PY": "python | version_to_buildstring",
}


@rule(Severity.ERROR, bad="package:\n  name: {{ name", good="package:\n  name: tern")
def unreadable(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe or one of its files cannot be read.

    Its text, selectors, Jinja or YAML are faulty, or it passes a limit. A variant that cannot be read
    cannot be built, and no other rule has checked it.
    """
    for problem in recipe.problems:
        if not isinstance(problem, InvalidSelector | UnevenZip):  # these have rules of their own
            yield Fault(problem.location or Location(recipe.feedstock.recipe), problem.message, problem.help)


@rule(
    Severity.ERROR,
    bad="""
source:
  # TODO(feedstock-tool): the patch fix.patch is not beside the spec
  path: ..
""",
    good="source:\n  path: ..",
)
def open_item(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """An open item is left.

    `render` leaves one wherever it could neither translate nor safely drop a part of the spec. A build
    would lack that part.
    """
    for location, message in open_items(recipe.folder):
        yield Fault(location, message or "an open item is left", "do what the comment says, then delete it")


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
--- recipe/build.sh
<<<<<<< edited
make all
=======
make
>>>>>>> spec
""",
    good="""
package:
  name: tern
--- recipe/build.sh
make all
""",
)
def merge_conflict(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A merge left conflict markers.

    Rendering a newer spec leaves git's markers where it and a maintainer changed the same lines.
    """
    for location in conflicts(recipe.folder):
        yield Fault(
            location, "a merge conflict is not resolved", "keep the right lines, and delete the markers"
        )


@rule(
    Severity.ERROR,
    bad="""
{% set version = "1.4" %}
package:
  version: {{ verison }}
""",
    good="""
{% set version = "1.4" %}
package:
  version: {{ version }}
""",
)
def undefined_variable(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A template uses a variable that nothing defines.

    The build tool refuses the recipe. A name that could be a key of conda-forge's pinning gives a warning,
    unless `--pinning` is given. One in capitals is taken for a variable of the build's environment.
    """
    variant_lines = recipe.variant_file.lines if recipe.variant_file else []
    for entry in recipe.undefined:
        is_listed = any(line.startswith(f"{entry.name}:") and "#" not in line for line in variant_lines)
        if recipe.feedstock.is_v1 and entry.name in _IN_RECIPE_YAML:
            meant_there = _IN_RECIPE_YAML[entry.name]
            fix = Fix(entry.location, meant_there, Effect.VALUE) if meant_there == "hash" else None
            yield Fault(entry.location, f"only meta.yaml has `{entry.name}`", f"write `{meant_there}`", fix)
        elif not entry.in_condition and not entry.name.isupper() and not is_listed:
            known = {setter.name for setter in recipe.written.setters} | {
                k for v in recipe.variants for k in v.values
            }
            meant = closest(entry.name, known - {entry.name}, 0.8)
            is_certain = recipe.knows_all_keys or (meant and meant not in _near_pins(recipe))
            help = f"did you mean `{meant}`?" if meant else "define it, here or in a variant file"
            severity = Severity.ERROR if is_certain else Severity.WARNING
            yield Fault(entry.location, f"`{entry.name}` is not defined", help, severity=severity)


def _near_pins(recipe: Recipe) -> set[str]:
    """The built-in keys. conda-forge's pinning has many more that resemble them."""
    return {key for variants in recipe.variants for key in variants.values if key not in variants.nodes}


@rule(
    Severity.WARNING,
    bad="package:\n  name: tern  # feedstock-tool: ignore missing-test",
    good="package:\n  name: tern  # feedstock-tool: ignore missing-tests",
)
def unknown_suppression(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """An `ignore` comment names a rule that does not exist.

    It suppresses nothing.
    """
    for found in SUPPRESSION.finditer(recipe.text):
        for id in suppressed_ids(found):
            if id not in context.rule_ids:
                help = did_you_mean(id, context.rule_ids, "`feedstock-tool rule` lists them")
                yield Fault(recipe.span(*found.span()), f"there is no rule `{id}`", help)


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern
--- lint_rules/tern.yaml
- package: tern.
  requires: numpy
  reason: It imports it.
""",
    good="""
package:
  name: tern
--- lint_rules/tern.yaml
- package: tern
  requires: python
  reason: It imports it.
""",
)
def idle_package_rule(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """A package rule names its package with a stray character at one end.

    It never applies.
    """
    for package_rule in context.policy.rules:
        for name in (name for name in package_rule.packages if name != name.strip(".-")):
            yield Fault(
                package_rule.location, f"no package is called `{name}`", f"write `{name.strip('.-')}`"
            )
