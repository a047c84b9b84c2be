"""The checks behind the package rules of `lint_rules/`."""

from collections.abc import Collection, Iterator, Sequence

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, shown
from feedstock_tool.lint.rule import Context, Fault, Product, Scope, Severity, rule
from feedstock_tool.recipe.model import Job, Output, Pin, Requirement, is_static
from feedstock_tool.versions import admits, is_exactly, is_same, is_within, package_name, version_range

_PINNED = """
--- lint_rules/tern.yaml
- package: tern-kernels
  exact-pin: tern
  reason: A mismatch fails at import.
--- tern-kernels/recipe/meta.yaml
package:
  name: tern-kernels
  version: 1.4.0
requirements:
  run:
    - tern {}
"""
_PARTNER = "--- tern/recipe/meta.yaml\npackage:\n  name: tern\n  version: {}"
_REQUIRING = """
package:
  name: tern
requirements:
  run:
    - {}
--- lint_rules/tern.yaml
- package: tern
  {}
  reason: {}
"""
_CUDNN = ("requires: cudnn >=9.1", "It calls functions that came with cuDNN 9.1.")
_CUDA_12 = ('toolkits: ">=12,<13"', "Its wheels link against CUDA 12.")


def _named(output: Output, names: Collection[str], *sections: str) -> list[Requirement]:
    return [requirement for requirement in output.required(*sections) if requirement.name in names]


def _ranges(requirements: Sequence[Requirement]) -> list[str] | None:
    """The versions that each requirement admits, or None where that cannot be known."""
    if any(
        not is_static(requirement.text) or requirement.pin is Pin.COMPATIBLE for requirement in requirements
    ):
        return None
    ranges = [version_range(requirement.text) for requirement in requirements]
    return None if None in ranges else list(filter(None, ranges))


def _run_section(output: Output) -> Location:
    return output.node["requirements"]["run"].key_location


@rule(Severity.ERROR, Scope.OUTPUT, bad=_PINNED.format("=1.4.0"), good=_PINNED.format("==1.4.0"))
def exact_pin(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package does not pin its partner to exactly its own version.

    An `exact-pin` package rule names a partner that works only at the same version. The package must
    depend on it, or on one of the alternatives listed. `=1.4.0` is not exact: it admits 1.4.0.1.
    """
    for package_rule in context.policy.for_package(output.name, "exact-pin"):
        partners = [name for name in package_rule.values if _named(output, [name], "run")]
        if not partners:
            message = f"{output.name} must depend on {' or '.join(package_rule.values)}"
            help = f"add `{package_rule.value} =={{{{ version }}}}` to `run`. {package_rule.reason}"
            yield Fault(_run_section(output), message, help)
        for partner in partners if is_static(output.version) else ():
            requirements = _named(output, [partner], "run")
            if (ranges := _ranges(requirements)) is not None and not is_exactly(ranges, output.version):
                message = f"{output.name} must pin {partner} to its own version, {output.version}"
                help = f"write `{partner} =={{{{ version }}}}`. {package_rule.reason}"
                yield Fault(requirements[0].node.location, message, help)


@rule(
    Severity.ERROR,
    Scope.ALL,
    bad=_PINNED.format("==1.4.0") + _PARTNER.format("1.5.0"),
    good=_PINNED.format("==1.4.0") + _PARTNER.format("1.4.0"),
)
def lockstep(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """Two feedstocks that must have one version differ.

    A package with an `exact-pin` rule cannot be installed while its partner's feedstock builds another
    version. The partner is looked for among the recipes that are checked, and in the folder beside this one.
    """
    by_name: dict[str, list[Product]] = {}
    for product in products:
        by_name.setdefault(product.name, []).append(product)
    for product in products:
        rules = context.policy.for_package(product.name, "exact-pin") if product.is_checked else []
        for name in (name for found in rules for name in found.values if name in product.depends_on):
            partners = by_name.get(name, [])
            comparable = partners and all(is_static(p.version) for p in (product, *partners))
            if comparable and not any(is_same(p.version, product.version) for p in partners):
                where = shown(partners[0].feedstock.root)
                message = (
                    f"{product.name} is at {product.version}, but {where} builds {name} {partners[0].version}"
                )
                yield Fault(product.version_location, message, "move both to the same version")


@rule(
    Severity.ERROR,
    Scope.OUTPUT,
    bad=_REQUIRING.format("libcudnn 9.*", *_CUDNN),
    good=_REQUIRING.format("libcudnn >=9.8,<10", *_CUDNN),
)
def required_dependency(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A run dependency that a package needs is missing, or admits versions that don't work.

    A `requires` package rule gives a match spec. `run` must admit nothing outside it, under any of the
    library's names.
    """
    for package_rule in context.policy.for_package(output.name, "requires"):
        for wanted in package_rule.values:
            requirements = _named(output, context.names.aliases(package_name(wanted)), "run")
            versions = version_range(wanted) or "*"
            if not requirements:
                message = f"{output.name} must depend on {wanted}"
                yield Fault(_run_section(output), message, f"add it to `run`. {package_rule.reason}")
            elif (ranges := _ranges(requirements)) is not None and not is_within(ranges, versions):
                message = f"{output.name} needs {wanted}, but `{requirements[0].text}` does not ensure it"
                help = (
                    f"write `{requirements[0].name} {versions}`, or a narrower range. {package_rule.reason}"
                )
                yield Fault(requirements[0].node.location, message, help)


@rule(
    Severity.ERROR,
    Scope.OUTPUT,
    bad=_REQUIRING.format("cuda-version >=12", *_CUDA_12),
    good=_REQUIRING.format("cuda-version >=12,<13", *_CUDA_12),
)
def unsupported_toolkit(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A package is built with, or can be installed with, a CUDA version that it does not support.

    A `toolkits` package rule gives the range. It is compared with `cuda_compiler_version`, or, in a
    recipe without that key, with `cuda-version` in `run`.
    """
    for package_rule in context.policy.for_package(output.name, "toolkits"):
        supported = f"{output.name} supports only CUDA {package_rule.value}"
        requirements = _named(output, ["cuda-version"], "run", "run_constrained")
        if job.toolkit and not admits(package_rule.value, job.toolkit):
            help = f"remove {job.toolkit} from `cuda_compiler_version`. {package_rule.reason}"
            yield Fault(
                job.where_set(TOOLKIT_KEY) or output.version_node.location,
                f"{supported}, not {job.toolkit}",
                help,
            )
        elif (
            not job.toolkit
            and (ranges := _ranges(requirements))
            and not is_within(ranges, package_rule.value)
        ):
            help = f"write `cuda-version {package_rule.value}`. {package_rule.reason}"
            yield Fault(
                requirements[0].node.location,
                f"{supported}, but `{requirements[0].text}` admits others",
                help,
            )
