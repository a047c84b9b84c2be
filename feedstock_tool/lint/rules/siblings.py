"""Feedstocks that depend on each other."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from feedstock_tool.diagnostics import shown
from feedstock_tool.lint.products import Need, Product
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import is_static
from feedstock_tool.versions import admits, is_exactly, is_older, is_same, lowest_admitted

Makers = Mapping[str, list[Product]]


def _makers(products: Sequence[Product]) -> Makers:
    by_name: dict[str, list[Product]] = {}
    for product in products:
        by_name.setdefault(product.name, []).append(product)
    return by_name


def _uses(products: Sequence[Product]) -> Iterator[tuple[Product, Need, list[Product]]]:
    """Each requirement on a package that another feedstock makes, with its makers."""
    makers = _makers(products)
    for product in (product for product in products if product.is_checked):
        for need in product.needs:
            others = [other for other in makers.get(need.name, ()) if other.recipe != product.recipe]
            if others and all(other.version and is_static(other.version) for other in others):
                yield product, need, others


def _partners(product: Product, context: Context) -> Iterator[str]:
    used = {need.name for need in product.needs if need.is_run}
    for package_rule in context.policy.for_package(product.name):
        if package_rule.check in ("exact-pin", "lockstep"):
            yield from (
                n
                for n in package_rule.values
                if n != product.name and (n in used or package_rule.check == "lockstep")
            )


@rule(
    Severity.ERROR,
    bad="""
--- lint_rules/tern.yaml
- package: tern-kernels
  lockstep: tern
  reason: A mismatch fails at import.
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.5.0
requirements:
  host:
    - python
  run:
    - python
""",
    good="""
--- lint_rules/tern.yaml
- package: tern-kernels
  lockstep: tern
  reason: A mismatch fails at import.
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - python
""",
)
def lockstep(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """Two feedstocks that must have one version differ.

    A `lockstep` or `exact-pin` package rule ties them. The partner is looked for among the recipes that are
    checked, and in the folder of its name beside this feedstock.
    """
    makers = _makers(products)
    reported = set()
    for product in (product for product in products if product.is_checked):
        for name in _partners(product, context):
            partners = makers.get(name, [])
            comparable = partners and all(is_static(p.version) for p in (product, *partners))
            if (
                comparable
                and not any(is_same(p.version, product.version) for p in partners)
                and (name, product.name) not in reported
            ):
                reported.add((product.name, name))
                message = (
                    f"{product.name} is at {product.version}, but {shown(partners[0].root)} builds "
                    f"{name} {partners[0].version}"
                )
                yield Fault(product.location(product.version_line), message, "move both to the same version")


@rule(
    Severity.ERROR,
    bad="""
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.3.0
requirements:
  host:
    - python
  run:
    - python
""",
    good="""
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - python
""",
)
def unsatisfied_pin(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """A requirement rules out the version that the package's own feedstock builds.

    It is an error where it needs a newer version, or exactly this package's own. Otherwise an older build may
    still be in the channel, and it is a warning.
    """
    for product, need, makers in _uses(products):
        is_tied = need.is_run and need.name in _partners(product, context)  # other rules report these
        if not is_tied and not any(admits(need.versions, maker.version) for maker in makers):
            floor = lowest_admitted(need.versions)
            is_error = is_exactly([need.versions], product.version) or (
                floor and all(is_older(m.version, floor) for m in makers)
            )
            message = (
                f"{shown(makers[0].root)} builds {need.name} {makers[0].version}, which "
                f"`{need.versions}` rules out"
            )
            severity = Severity.ERROR if is_error else Severity.WARNING
            yield Fault(
                product.location(need.line, need.column), message, "move one of the two", severity=severity
            )


@rule(
    Severity.ERROR,
    bad="""
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - python
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern-kernels/recipe/conda_build_config.yaml
python:
  - 3.12
  - 3.13
--- tern/recipe/conda_build_config.yaml
python:
  - 3.12
  - 3.11
""",
    good="""
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - python
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern-kernels/recipe/conda_build_config.yaml
python:
  - 3.12
  - 3.13
--- tern/recipe/conda_build_config.yaml
python:
  - 3.12
  - 3.13
""",
)
def unserved_variant(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """A variant pins a sibling's package exactly, and the sibling builds none that goes with it.

    That variant can be built but not tested or installed: the platform, Python, toolkit or capability is
    missing.
    """
    for product, need, makers in _uses(products):
        pinned = [
            maker for maker in makers if need.versions != "*" and is_exactly([need.versions], maker.version)
        ]
        offered = {build for maker in pinned for build in maker.builds}
        for build in sorted(product.needs[need], key=str) if pinned else ():
            if not any(other.serves(build) for other in offered):
                labels = ("{}", "Python {}", "CUDA {}", "capability {}")
                wanted = ", ".join(
                    label.format(value) for label, value in zip(labels, build, strict=True) if value
                )
                message = f"{shown(pinned[0].root)} builds no {need.name} for {wanted}"
                yield Fault(
                    product.location(need.line, need.column),
                    message,
                    "give both the same matrix, or skip this variant",
                )
                break


@rule(
    Severity.ERROR,
    bad="""
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern-kernels
""",
    good="""
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - tern ==1.4.0
--- tern/recipe/meta.yaml
package:
  name: tern
  version: 1.4.0
requirements:
  host:
    - python
  run:
    - python
""",
)
def dependency_cycle(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """Feedstocks need each other's packages.

    Neither can be built and tested first.
    """
    edges: dict[str, dict[str, tuple[Product, Need]]] = {}
    for product, need, makers in _uses(products):
        for maker in (maker for maker in makers if admits(need.versions, maker.version)):
            edges.setdefault(product.recipe, {}).setdefault(maker.recipe, (product, need))
    while True:
        try:
            TopologicalSorter(edges).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
        product, need = edges[cycle[0]].pop(cycle[1])
        message = (
            f"feedstocks depend on each other: {' → '.join(Feedstock(Path(recipe)).name for recipe in cycle)}"
        )
        yield Fault(
            product.location(need.line, need.column),
            message,
            "move one of the requirements to `run_constrained`",
        )
