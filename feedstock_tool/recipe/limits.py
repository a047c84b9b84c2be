"""Limits on the work that a recipe may ask for."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.tags import jinja_tags
from feedstock_tool.yaml_nodes import Node

MAX_RECIPE_BYTES = 256_000
MAX_RENDERED_BYTES = 10_000_000  # of all the distinct variants of a recipe
MAX_VARIANTS = 2048  # of one recipe on one platform
MAX_STEPS = 100_000  # loop turns and calls, for one variant
MAX_VALUE_SIZE = 1_000_000  # characters and items, in one value or in the whole rendered recipe
MAX_INTEGER_BITS = 1024
MAX_READ_VALUES = 200_000  # of YAML, in all the variants of a recipe
MAX_WORDS = 50_000  # of Jinja to compile, with its tags and arithmetic, for all the variants of a recipe
MAX_SECONDS = 2.0  # of processor time to run them

# Functions whose result can be as large as the product of their arguments' sizes.
_FORMATTERS = frozenset(["format", "format_map", "strftime", "%"])
_PADDERS = frozenset(["center", "expandtabs", "indent", "ljust", "rjust", "tojson", "wordwrap", "zfill"])
_AMPLIFIERS = _PADDERS | {"batch", "join", "replace", "round", "slice", "to_bytes", "translate"}
_WIDE_FIELD = re.compile(r"(%|\{[^{}]*:)[^a-zA-Z}]*(\d{5}|[*{])")


class LimitError(Exception):
    """Raised inside a template, where the line is not known."""


class TooMuchWork(ToolError):
    """A limit was passed, so that no further variant of the recipe is read."""


class Tally:
    """Counts the YAML that is read of one recipe."""

    def __init__(self) -> None:
        self._values = 0

    def count(self, document: Node) -> None:
        self._values += sum(1 for _ in document.walk())
        if self._values > MAX_READ_VALUES:
            message = f"the variants together pass the limit of {MAX_READ_VALUES:,} values"
            raise TooMuchWork(message, document.location, "use fewer variants")


def size_of(value: object) -> int:
    """A value's characters and items, counted no further than the limit."""
    if isinstance(value, str):
        return len(value)
    size, pending = 0, [value]
    while pending and size <= MAX_VALUE_SIZE:
        item = pending.pop()
        size += len(item) + 1 if isinstance(item, str | bytes) else 1
        if isinstance(item, Mapping):
            pending += item.items()
        elif isinstance(item, list | tuple | set):
            pending += item
        elif isinstance(item, int) and item.bit_length() > MAX_INTEGER_BITS:
            raise LimitError(f"a number passes the limit of {MAX_INTEGER_BITS} bits")
        size = size if len(pending) <= MAX_VALUE_SIZE else len(pending)
    return size


def check_size(size: float) -> None:
    if size > MAX_VALUE_SIZE:
        raise LimitError(f"a value passes the limit of {MAX_VALUE_SIZE:,} characters or items")


def check_arguments(name: str, subject: object, arguments: Iterable[object]) -> None:
    """Refuses, before it is made, a result that would be far too large."""
    if name == "*" and isinstance(subject, int):
        (subject,), arguments = arguments, [subject]
    for argument in arguments:
        if name == "**" and isinstance(subject, int) and isinstance(argument, int):
            if (subject.bit_length() - 1) * argument > MAX_INTEGER_BITS:
                raise LimitError(f"a power passes the limit of {MAX_INTEGER_BITS} bits")
        elif name == "*" and isinstance(argument, int) and not isinstance(subject, int | float):
            check_size(size_of(subject) * argument)
        elif name in _FORMATTERS:
            check_size(MAX_VALUE_SIZE + 1 if _WIDE_FIELD.search(f"{subject}") else 0)
            check_size(size_of(subject) * size_of(argument) / 50)
        elif name in _AMPLIFIERS:
            factor = abs(argument) if isinstance(argument, int) else size_of(argument)
            check_size(size_of(subject) * factor / 50)


class Meter:
    """Counts one recipe's work."""

    def __init__(self) -> None:
        self._steps = self._produced = self._words = 0
        self._spent = self._started = 0.0

    def __enter__(self) -> None:
        self._steps = self._produced = 0
        self._started = time.process_time()
        self.step()

    def __exit__(self, *_: object) -> None:
        self._spent += time.process_time() - self._started

    def compiling(self, source: str) -> None:
        self._words += sum(1 + len(re.findall(r"\w+|[+*~]", tag)) for tag in jinja_tags(source))
        if self._words > MAX_WORDS:
            raise LimitError(f"the variants together pass the limit of {MAX_WORDS:,} words of Jinja")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock for work of bounded size, so that a slow machine refuses no extra recipes."""
        started = time.process_time()
        try:
            yield
        finally:
            self._spent -= time.process_time() - started

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise LimitError(f"the template passes the limit of {MAX_STEPS:,} loop turns and calls")
        if self._spent + time.process_time() - self._started > MAX_SECONDS:
            raise LimitError(f"the template passes the limit of {MAX_SECONDS:g} seconds")

    def each(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self.step()
            yield item

    def value(self, value: Any) -> Any:
        """Passes a value on, unless it is too large, alone or with all those before it."""
        self.step()
        size = size_of(value)
        check_size(size)
        self._produced += size
        check_size(self._produced / 50)
        return value
