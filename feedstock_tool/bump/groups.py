"""Feedstocks that must have one version: by a package rule, or by an exact pin on their own version."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from feedstock_tool.bump.draft import pins_exactly
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text
from feedstock_tool.policy import Policy
from feedstock_tool.recipe.discovery import Feedstock, feedstock_at


def ruled_partners(subject: Subject, policy: Policy) -> set[str]:
    """The packages that `exact-pin` and `lockstep` rules tie to a feedstock's version.

    Where an `exact-pin` rule lists alternatives, only those that the recipe requires count.
    """
    used = {requirement.name for output in subject.outputs for requirement in output.required("run")}
    return {
        name
        for package in sorted(subject.packages)
        for rule in policy.for_package(package, "exact-pin", "lockstep")
        for name in rule.values
        if rule.check == "lockstep" or name in used or len(rule.values) == 1
    }


class Ties:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._wanted: dict[Subject, dict[str, bool]] = {}
        self._unreadable: list[Feedstock] = []

    def _partners(self, subject: Subject) -> dict[str, bool]:
        """Maps each package tied to a feedstock to whether the tie holds even at different versions."""
        if subject not in self._wanted:
            pins = {
                requirement.name: "{{" in subject.text[subject.text.line(requirement.node.location.line)]
                for output in subject.outputs
                for requirement in output.required("build", "host", "run", "run_constrained")
                if pins_exactly(requirement.text, subject.version)
            }
            found = pins | dict.fromkeys(ruled_partners(subject, self._policy), True)
            self._wanted[subject] = {name: found[name] for name in found.keys() - subject.packages}
        return self._wanted[subject]

    def _holds(self, subject: Subject, other: Subject) -> bool:
        partners = self._partners(subject)
        return any(
            partners[name] or subject.version == other.version for name in other.packages & partners.keys()
        )

    def are_tied(self, one: Subject, other: Subject) -> bool:
        return self._holds(one, other) or self._holds(other, one)

    def with_siblings(
        self, subjects: Sequence[Subject], given: Sequence[Feedstock], read: Callable[[Feedstock], Subject]
    ) -> list[Subject]:
        """Adds tied feedstocks from neighbouring folders, so that naming half of a pair bumps both."""
        known = {os.path.realpath(feedstock.root) for feedstock in given}
        holders = {
            Path(os.path.normpath(s.feedstock.root / ".."))
            for s in subjects
            if not _stands_alone(s.feedstock)
        }
        unread = {f: _text(f) for holder in sorted(holders) for f in _feedstocks_in(holder, known)}
        found, beside = list(subjects), list[Subject]()
        for subject in found:
            words = subject.packages | self._partners(subject).keys() | self._named_by_rules(subject)
            for feedstock in [f for f, text in unread.items() if any(word in text for word in words)]:
                del unread[feedstock]
                try:
                    beside.append(read(feedstock))
                except ToolError:
                    self._unreadable.append(feedstock)
            found += [other for other in beside if other not in found and self.are_tied(subject, other)]
        return found

    def check_readable(self, group: Sequence[Subject], unreadable: Sequence[Feedstock]) -> None:
        """Raises if a feedstock that cannot be read seems to belong to this group."""
        for subject, feedstock in itertools.product(group, [*unreadable, *self._unreadable]):
            pins = (rf"{re.escape(package)}[ =]*\$?\{{\{{ *version" for package in subject.packages)
            partners = {*self._partners(subject), *self._named_by_rules(subject)}
            if feedstock.name.removesuffix("-feedstock") in partners or re.search(
                "|".join(pins), _text(feedstock)
            ):
                message = f"{feedstock.name} must move with {subject.name}, and cannot be read"
                raise ToolError(message, Location(feedstock.recipe), "lint it")

    def _named_by_rules(self, subject: Subject) -> set[str]:
        rules = (rule for rule in self._policy.rules if rule.check in ("exact-pin", "lockstep"))
        return {name.strip("*") for r in rules if subject.packages & set(r.values) for name in r.packages}

    def groups(self, subjects: Sequence[Subject]) -> list[list[Subject]]:
        makers: dict[str, list[Subject]] = {}
        for subject in subjects:
            for package in subject.packages:
                makers.setdefault(package, []).append(subject)
        group_of = {subject: [subject] for subject in subjects}
        for subject in subjects:
            for other in (other for name in self._partners(subject) for other in makers.get(name, ())):
                if group_of[other] is not group_of[subject] and self._holds(subject, other):
                    joined = sorted(group_of[subject] + group_of[other], key=lambda member: member.name)
                    group_of |= dict.fromkeys(joined, joined)
        return list({id(group): group for group in group_of.values()}.values())


def _stands_alone(feedstock: Feedstock) -> bool:
    """Whether a feedstock is a repository of its own, so that the folders beside it are unrelated."""
    return (feedstock.root / ".git").exists()


def _feedstocks_in(holder: Path, known: set[str]) -> Iterator[Feedstock]:
    with suppress(OSError):
        for folder in sorted(holder.iterdir()):
            if folder.name.startswith(".") or os.path.realpath(folder) in known:
                continue
            if (found := feedstock_at(folder)) and not _stands_alone(found):
                yield found


def _text(feedstock: Feedstock) -> str:
    with suppress(ToolError):
        return f"{feedstock.name} {read_text(feedstock.recipe)}".lower()
    return ""
