"""What a rule is, what it is given, and what it reports."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from feedstock_tool.diagnostics import Location
from feedstock_tool.names import Names
from feedstock_tool.policy import Policy


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Scope(Enum):
    """What a rule's function takes before its `Context`."""

    RECIPE = auto()  # a `Recipe`
    JOB = auto()  # a `Job`, once for each variant
    OUTPUT = auto()  # an `Output` and its `Job`
    CHANGE = auto()  # the `Recipe` at an earlier commit, and now
    ALL = auto()  # a `Product` for each package of every recipe that is checked


class Fix(NamedTuple):
    """New text for a span. With `lines`, that many whole lines are replaced instead."""

    span: Location
    text: str
    lines: int = 0


def replacing(location: Location, old: str, new: str) -> Fix | None:
    """A fix for text from `location` on. There is none where the text is not written out, but computed."""
    span = location.find(old)
    return Fix(span, new) if span and old and location.excerpt.count(old, location.column - 1) == 1 else None


class Fault(NamedTuple):
    location: Location
    message: str
    help: str
    fix: Fix | None = None
    severity: Severity | None = None  # where it differs from the rule's
    jobs: tuple[str, ...] = ()  # those that it affects, for a rule that sees the whole recipe


@dataclass(frozen=True)
class Context:
    policy: Policy
    names: Names
    rule_ids: frozenset[str]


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

    An example is a meta.yaml. A line `--- PATH` begins another file; those in `before/` are the last
    commit's.
    """

    def make(check: Callable[..., Iterable[Fault]]) -> Rule:
        summary, _, reason = inspect.cleandoc(check.__doc__ or "").partition("\n\n")
        wrong, right = (example.strip("\n") + "\n" for example in (bad, good))
        id = check.__name__.replace("_", "-")
        return Rule(id, severity, scope, summary, " ".join(reason.split()), wrong, right, check)

    return make


def example_files(example: str) -> dict[str, str]:
    first, *rest = re.split(r"^--- (\S+)\n", example, flags=re.MULTILINE)
    return ({"recipe/meta.yaml": first} if first else {}) | dict(zip(rest[::2], rest[1::2], strict=True))
