"""Runs the rules over feedstocks, and reports each fault once, with the variants that it affects."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from feedstock_tool.diagnostics import Location, UsageError, did_you_mean
from feedstock_tool.lint.rule import Context, Fault, Product, Rule, Scope, Severity, products_of
from feedstock_tool.lint.rules import all_rules
from feedstock_tool.recipe.discovery import Feedstock, feedstock_at
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.reader import ReadOptions, read_recipe

# A recipe is checked wherever its selectors let it be built, whether or not that is turned on yet.
_EVERYWHERE = ReadOptions(
    probe=True,
    pythons=("3.10", "3.11", "3.12", "3.13", "3.14"),
)


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    location: Location
    message: str
    help: str
    variants: tuple[str, ...] = ()  # the ids of the jobs that it affects
    variant_count: int = 0  # how many the recipe has


def find_rule(id: str) -> Rule:
    rules = {rule.id: rule for rule in all_rules()}
    if id not in rules:
        raise UsageError(
            f"there is no rule `{id}`", help=did_you_mean(id, rules, "`feedstock-tool rule` lists them")
        )
    return rules[id]


def choose_rules(select: Collection[str] = (), ignore: Collection[str] = ()) -> list[Rule]:
    """A recipe that cannot be read is reported whatever is selected, unless that is ignored by name."""
    ignored = [find_rule(id) for id in ignore]
    chosen = [find_rule(id) for id in dict.fromkeys([*select, "unreadable"])] if select else all_rules()
    return [rule for rule in chosen if rule not in ignored]


def lint(feedstocks: Sequence[Feedstock], rules: Sequence[Rule], context: Context) -> list[Finding]:
    findings: list[Finding] = []
    products: list[Product] = []
    for feedstock in feedstocks:
        recipe = read_recipe(feedstock, _EVERYWHERE)
        for rule in rules:
            findings += _findings(rule, _check(rule, recipe, context), len(recipe.jobs))
        products += products_of(recipe, is_checked=True)
    products += _partners(products, context)
    for rule in rules:
        if rule.scope is Scope.ALL:
            findings += _findings(rule, ((fault, "") for fault in rule.check(products, context)), 0)
    return sorted(findings, key=lambda finding: (finding.location, finding.rule, finding.message))


def _check(rule: Rule, recipe: Recipe, context: Context) -> Iterator[tuple[Fault, str]]:
    if rule.scope is Scope.RECIPE:
        yield from ((fault, "") for fault in rule.check(recipe, context))
    for job in recipe.jobs:
        if rule.scope is Scope.JOB:
            yield from ((fault, job.id) for fault in rule.check(job, context))
        elif rule.scope is Scope.OUTPUT:
            yield from (
                (fault, job.id) for output in job.outputs for fault in rule.check(output, job, context)
            )


def _findings(rule: Rule, faults: Iterable[tuple[Fault, str]], variant_count: int) -> Iterator[Finding]:
    affected: dict[Fault, dict[str, None]] = {}
    for fault, job in faults:
        affected.setdefault(fault, {})[job] = None
    for fault, jobs in affected.items():
        variants = tuple(filter(None, jobs))
        yield Finding(
            rule.id, rule.severity, fault.location, fault.message, fault.help, variants, variant_count
        )


def _partners(products: Sequence[Product], context: Context) -> list[Product]:
    """The packages that a package rule ties to those checked, where their feedstocks lie beside them."""
    checked = {product.name for product in products}
    folders = {
        product.feedstock.root / ".." / folder
        for product in products
        for rule in context.policy.for_package(product.name, "exact-pin")
        for name in rule.values
        if name not in checked
        for folder in (name, f"{name}-feedstock")
    }
    found = filter(None, map(feedstock_at, sorted(folders)))
    return [
        product for feedstock in found for product in products_of(read_recipe(feedstock, _EVERYWHERE), False)
    ]
