"""The names of required packages: near misses, and with `--channel`, what the channels lack."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.diagnostics import ToolError, UsageError, closest
from feedstock_tool.files import read_table
from feedstock_tool.lint.products import Need, Product
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.spelling import Speller
from feedstock_tool.names import builtin_names, common_packages, normal_name
from feedstock_tool.platforms import DEFAULT_PLATFORM
from feedstock_tool.recipe.model import Job, Output, is_static
from feedstock_tool.versions import admits

_PLATFORM_SUFFIX = re.compile(r"_(linux|osx|win)-\w+$")
_SHORTEST = 6  # nearly every shorter name is one letter from another


@cache
def _well_known() -> dict[str, str]:
    """Each name by its form without separators."""
    cuda = (name for component in builtin_names().cuda.values() for name in component.names)
    return {re.sub(r"[-_.]", "", name): name for name in sorted({*common_packages(), *cuda})}


@cache
def _speller() -> Speller:
    return Speller(_well_known().values())


@cache
def _lookalikes() -> frozenset[str]:
    return frozenset(read_table("conda_forge")["lookalikes"].split())


@lru_cache(maxsize=4096)
def near_miss(name: str) -> str | None:
    """The well-known package that a name is a slip for, or differs from only in its separators."""
    stem = _PLATFORM_SUFFIX.sub("", name)
    if stem in common_packages() or stem == CAPABILITY_PACKAGE or stem.startswith("__"):
        return None
    meant = _well_known().get(re.sub(r"[-_.]", "", stem)) or (
        _speller().meant(stem) if len(stem) >= _SHORTEST else None
    )
    if meant is None and stem.startswith(("cuda-", "libcu")):
        meant = closest(stem, (known for known in _speller().words if known[:5] == stem[:5]), 0.88)
    return meant + name[len(stem) :] if meant and meant != stem else None


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - setuptols
""",
    good="""
requirements:
  run:
    - setuptools
""",
)
def misspelled_package(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement's name is a near miss of a common package of conda-forge.

    The environment does not solve. To conda, `-`, `_` and `.` are different characters. `--channel` checks
    all names for certain.
    """
    for requirement in output.required():
        meant = None if requirement.toolchain else near_miss(requirement.name)
        if (
            meant
            and requirement.name not in _lookalikes()
            and all(o.name != requirement.name for o in job.outputs)
        ):
            location = requirement.node.location
            fix = (
                replacing(location, requirement.name, meant)
                if normal_name(meant) == normal_name(requirement.name)
                else None
            )
            yield Fault(
                location,
                f"conda-forge is not known to have `{requirement.name}`",
                f"did you mean `{meant}`?",
                fix,
            )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - wren >=2
--- channel/noarch/repodata.json
{"packages.conda": {"wren-1.0-0.conda":
  {"name": "wren", "version": "1.0", "build": "0", "build_number": 0}}}
""",
    good="""
requirements:
  run:
    - wren >=1
--- channel/noarch/repodata.json
{"packages.conda": {"wren-1.0-0.conda":
  {"name": "wren", "version": "1.0", "build": "0", "build_number": 0}}}
""",
)
def missing_package(products: Sequence[Product], context: Context) -> Iterator[Fault]:
    """The channels lack a required package, or have no version of it that fits.

    The environment does not solve, and for a `run` requirement that shows only after the build. This is
    checked only with `--channel`. Packages of the feedstocks that are linted count as there.
    """
    if not context.channels:
        return
    from feedstock_tool.upstream.channels import builds_of, gateway

    reader, made = gateway(), {product.name for product in products} | {CAPABILITY_PACKAGE}

    @cache
    def builds_for(name: str, platform: str) -> list[tuple[str, str]]:
        """The version and the build string of each, the newest last."""
        try:
            builds = builds_of(context.channels, name, platform, reader)
        except ToolError as error:
            raise UsageError(error.message.partition("\n")[0], help=error.help) from None
        return [
            (str(build.version), str(build.build))
            for build in sorted(builds, key=lambda build: build.version)
        ]

    for product in (product for product in products if product.is_checked):
        for need, builds in product.needs.items():
            if need.name not in made and not need.name.startswith("__") and is_static(need.name):
                for platform in sorted({build.platform or DEFAULT_PLATFORM for build in builds}):
                    if fault := _lacking(product, need, platform, builds_for(need.name, platform)):
                        yield fault
                        break


def _lacking(product: Product, need: Need, platform: str, builds: Sequence[tuple[str, str]]) -> Fault | None:
    strings = [string for version, string in builds if admits(need.versions, version)]
    if any(fnmatchcase(string, need.build or "*") for string in strings):
        return None
    location = product.location(need.line, need.column)
    if strings:
        return Fault(
            location, f"no such {need.name} for {platform} has a build {need.build}", f"one has {strings[-1]}"
        )
    if builds:
        return Fault(
            location, f"no {need.name} for {platform} is {need.versions}", f"the newest is {builds[-1][0]}"
        )
    help = (
        f"did you mean `{meant}`?"
        if (meant := near_miss(need.name))
        else f"check the name; if it is a project on PyPI, render pypi:{need.name}"
    )
    return Fault(location, f"the channels have no {need.name} for {platform}", help)
