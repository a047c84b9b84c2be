"""What every step has."""

import re
from abc import ABC, abstractmethod

from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.outline import Entry
from feedstock_tool.recipe.editing.recipe_text import RecipeText, recipe_text
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.recipe.proof import Difference


class Step(ABC):
    may_change_nothing = False  # in the variants that there are

    @abstractmethod
    def made(self, job: Job, reason: str) -> Feedstock | None:
        """The job's feedstock with the edit pending, or None where its recipe has no place for it."""

    @abstractmethod
    def claims(self, difference: Difference) -> bool:
        """Whether the step means to bring a difference."""


def text_of(job: Job) -> RecipeText:
    return recipe_text(job.feedstock.recipe.name, job.feedstock.content(job.feedstock.recipe))


def comment(reason: str) -> str:
    """A reason as a comment. It may quote a log, so it keeps nothing that Jinja or a selector could read."""
    return "# " + re.sub(r"[^\w .,:;+/<>=!'`()-]", "", reason)


def output_named(job: Job, name: str) -> Output | None:
    """One of a recipe's listed outputs. Without a name, or without such a list, it is the top level."""
    listed = job.outputs if job.document["outputs"] else ()
    return next((output for output in listed if output.name == name), None)


def key_in(text: RecipeText, job: Job, output: str, key: str) -> Entry | None:
    """The entry of a key such as `build`, at the top level or in one output."""
    if not (own := output_named(job, output)):
        return text.section(key)
    start = own.node.location.line
    later = (other.node.location.line for other in job.outputs if other.node.location.line > start)
    end = min(later, default=len(text.lines) + 1)
    entries = (entry for entry in text.with_key(key) if start <= entry.line < end)
    return next(
        (entry for entry in entries if entry.path in (("outputs", key), ("outputs", "then", key))), None
    )


def child(text: RecipeText, parent: Entry, key: str) -> Entry | None:
    return next((e for e in text.below(parent) if e.key and e.path == (*parent.path, key)), None)


def indent_below(text: RecipeText, parent: Entry) -> str:
    first = next((entry for entry in text.below(parent) if entry.line > parent.line), None)
    line = text.written(text.line(first.line)) if first else ""
    return " " * (len(line) - len(line.lstrip()) if first else parent.column + 2)


def last_line(text: RecipeText, key: Entry) -> int:
    """The last line of a key's value, which may be a block of text."""
    last = max(entry.line for entry in (key, *text.below(key)))
    for number in range(last + 1, len(text.lines) + 1):
        line = text.written(text.line(number))
        if line.strip() and len(line) - len(line.lstrip()) <= key.column:
            break
        last = number if line.strip() else last
    return last
