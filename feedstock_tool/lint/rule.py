"""What a rule is, what it is given, and what it reports."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from feedstock_tool.cuda.toolkits import Toolkits
from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.products import Product
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.shell import ShellScript
from feedstock_tool.names import Names
from feedstock_tool.policy import Policy
from feedstock_tool.recipe.model import Job, Output, Recipe


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Effect(Enum):
    """What a fix means to change in the rendered recipe. `lint --fix` holds it back if anything else does."""

    NONE = auto()
    VALUE = auto()  # that which is written on its line, or the key of that
    CONDITION = auto()  # the variants in which its line counts, with those under it
    NUMBER = auto()  # wherever a number is used, it gets back the digits that were lost


class Fix(NamedTuple):
    """New text for a span. With `lines`, that many whole lines are replaced instead."""

    span: Location
    text: str
    effect: Effect
    lines: int = 0


def replacing(location: Location, old: str, new: str, effect: Effect = Effect.VALUE) -> Fix | None:
    """A fix for text from `location` on. There is none where the text is not written out, but computed."""
    span = location.find(old)
    is_single = old and location.excerpt.count(old, location.column - 1) == 1
    return Fix(span, new, effect) if span and is_single else None


class Fault(NamedTuple):
    location: Location
    message: str
    help: str
    fix: Fix | None = None
    severity: Severity | None = None  # where it differs from the rule's
    jobs: tuple[str, ...] = ()  # those that it affects, for a rule that sees the whole recipe


class Context(NamedTuple):
    policy: Policy
    names: Names
    rule_ids: frozenset[str]
    toolkits: Toolkits
    channels: tuple[str, ...] = ()  # those that `--channel` names; without any, no rule uses the network


# A rule's signature says what it is given, and so how often it runs.
RecipeCheck = Callable[[Recipe, Context], Iterable[Fault]]
JobCheck = Callable[[Job, Context], Iterable[Fault]]  # once for each variant
OutputCheck = Callable[[Output, Job, Context], Iterable[Fault]]
ShellCheck = Callable[[ShellScript, Context], Iterable[Fault]]
BatchCheck = Callable[[BatchScript, Context], Iterable[Fault]]
ChangeCheck = Callable[[Recipe, Recipe, Context], Iterable[Fault]]  # the recipe at an earlier commit, and now
SetCheck = Callable[
    [Sequence[Product], Context], Iterable[Fault]
]  # the packages of all recipes that are checked
Check = RecipeCheck | JobCheck | OutputCheck | ShellCheck | BatchCheck | ChangeCheck | SetCheck


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    docstring: str
    bad: str
    good: str
    check: Check

    @cached_property
    def given(self) -> tuple[object, ...]:
        """The types of the check's parameters."""
        return tuple(kind for name, kind in self.check.__annotations__.items() if name != "return")

    @property
    def summary(self) -> str:
        return self.docstring.partition("\n\n")[0]

    @property
    def reason(self) -> str:
        return " ".join(self.docstring.partition("\n\n")[2].split())


def rule(severity: Severity, *, bad: str, good: str) -> Callable[[Check], Rule]:
    """Makes a rule of a function. Its name is the id; its docstring is a summary, and then the reason.

    An example is a meta.yaml. A line `--- PATH` begins another file; those in `before/` are the last
    commit's.
    """

    def make(check: Check) -> Rule:
        wrong, right = (example.strip("\n") + "\n" for example in (bad, good))
        return Rule(check.__name__.replace("_", "-"), severity, check.__doc__ or "", wrong, right, check)

    return make


def example_files(example: str) -> dict[str, str]:
    first, *rest = re.split(r"^--- (\S+)\n", example, flags=re.MULTILINE)
    return ({"recipe/meta.yaml": first} if first else {}) | dict(zip(rest[::2], rest[1::2], strict=True))
