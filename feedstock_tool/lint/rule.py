"""What a rule is, what it is given, and what it reports."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

from feedstock_tool.diagnostics import Location
from feedstock_tool.names import Names
from feedstock_tool.policy import Policy
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import Recipe


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Scope(Enum):
    """What a rule's function takes before its `Context`."""

    RECIPE = auto()  # a `Recipe`
    JOB = auto()  # a `Job`, once for each variant
    OUTPUT = auto()  # an `Output` and its `Job`
    ALL = auto()  # a `Product` for each package of every recipe that is checked


@dataclass(frozen=True)
class Fault:
    location: Location
    message: str
    help: str


@dataclass(frozen=True)
class Context:
    policy: Policy
    names: Names


@dataclass(frozen=True)
class Product:
    """What rules that compare feedstocks know of one package, in all its variants."""

    feedstock: Feedstock
    name: str
    version: str
    version_location: Location
    depends_on: frozenset[str]
    is_checked: bool  # false for a sibling that is read only to be compared with


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    scope: Scope
    summary: str
    reason: str
    bad: str
    good: str
    check: Callable[..., Iterable[Fault]]


def rule(severity: Severity, scope: Scope, *, bad: str, good: str) -> Callable[[Callable[..., Any]], Rule]:
    """Makes a rule of a function. Its name is the id; its docstring is a summary, and then the reason.

    An example is a meta.yaml. A line `--- PATH` begins another file.
    """

    def make(check: Callable[..., Iterable[Fault]]) -> Rule:
        summary, _, reason = inspect.cleandoc(check.__doc__ or "").partition("\n\n")
        wrong, right = (textwrap.dedent(example).strip("\n") + "\n" for example in (bad, good))
        return Rule(
            check.__name__.replace("_", "-"),
            severity,
            scope,
            summary,
            " ".join(reason.split()),
            wrong,
            right,
            check,
        )

    return make


def example_files(example: str) -> dict[str, str]:
    first, *rest = re.split(r"^--- (\S+)\n", example, flags=re.MULTILINE)
    return ({"recipe/meta.yaml": first} if first else {}) | dict(zip(rest[::2], rest[1::2], strict=True))


def products_of(recipe: Recipe, is_checked: bool) -> Sequence[Product]:
    found: dict[tuple[str, str], Product] = {}
    for output in (output for job in recipe.jobs for output in job.outputs):
        earlier = found.get((output.name, output.version))
        names = frozenset(requirement.name for requirement in output.required("run"))
        found[output.name, output.version] = Product(
            recipe.feedstock,
            output.name,
            output.version,
            earlier.version_location if earlier else output.version_node.location,
            names | earlier.depends_on if earlier else names,
            is_checked,
        )
    return list(found.values())
