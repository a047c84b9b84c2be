"""The check of an edit: it states what may differ, and nothing else does, in any variant."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.matrices import ReadOptions
from feedstock_tool.recipe.meaning import SKIPPED, UNREADABLE, Fact, meanings


class Difference(NamedTuple):
    """A fact that has changed, gone or come in some variant."""

    old: Fact | None
    new: Fact | None

    @property
    def facts(self) -> list[Fact]:
        return [fact for fact in self if fact]

    @property
    def is_skip(self) -> bool:
        return self.facts[0].keys[-1] in (SKIPPED, "skip")

    def replaces(self, old: str, new: str) -> bool:
        """Whether a value differs only in having one text where it had another."""
        if not self.old or not self.new:
            return False
        return self.old.keys == self.new.keys and (
            self.old.text.replace(new, old) == self.new.text.replace(new, old)
        )

    def __str__(self) -> str:
        old, new = self
        if new and new.keys == (UNREADABLE,):
            return "the recipe would be unreadable"
        if self.is_skip:
            return f"a variant would be {'skipped' if new else 'built that is skipped now'}"
        if old and new:
            return f"`{old.text}` in {old.section} would become `{new.text}`"
        return f"{self.facts[0].section} would {'gain' if new else 'lose'} `{self.facts[0].text}`"


Claim = Callable[[Difference], bool]  # whether an edit means to bring a difference


def nothing(difference: Difference) -> bool:
    """The claim of an edit that only changes how the recipe is written."""
    return False


def unclaimed(before: Feedstock, after: Feedstock, claim: Claim, options: ReadOptions) -> Difference | None:
    """A difference that an edit brings and does not state. The edit may be saved only if there is none."""
    return next((found for found in differences(before, after, options) if not claim(found)), None)


def differences(before: Feedstock, after: Feedstock, options: ReadOptions) -> Iterator[Difference]:
    """A variant that could not be read before has no meaning to keep."""
    for old, new in zip(*meanings([before, after], options), strict=True):
        states = [
            side[0] if side and side[0].keys in ((SKIPPED,), (UNREADABLE,)) else None for side in (old, new)
        ]
        if old == new or (states[0] and states[0].keys == (UNREADABLE,)):
            continue
        if any(states):
            yield Difference(*states)
            continue
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
            if kind != "equal":
                yield from map(Difference._make, zip_longest(old[start:end], new[new_start:new_end]))
