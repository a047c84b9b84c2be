"""The newest release that every feedstock of a group can take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from feedstock_tool.bump.choice import UNPARSED, flaw_of, newer, rank, ruled_out
from feedstock_tool.bump.conversion import is_convertible
from feedstock_tool.bump.draft import Draft, drafted, hindered
from feedstock_tool.bump.groups import ruled_partners
from feedstock_tool.bump.outcome import HeldBack, Member
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.releases import PassedOver, Release, Upstream
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.policy import Policy
from feedstock_tool.versions import is_older

Listings = Mapping[Subject, Sequence[Release] | None]  # None for one whose source lists no releases


@dataclass(frozen=True)
class Selector:
    upstream: Upstream
    channels: Channels
    policy: Policy
    named: str | None

    def drafts(self, members: Mapping[Subject, Member], listings: Listings) -> Iterator[list[Draft]]:
        """Yields the group's drafts for each release that it can take, the newest first.

        Records in `members` why the other releases are passed over.
        """
        for subject, releases in listings.items():
            self._remark(members[subject], subject, releases)
        for version in [self.named] if self.named else _candidates(listings):
            drafts, reasons = self._at(version, listings)
            if not reasons:
                yield drafts
                continue
            blamed, reason = next(iter(reasons.items()))
            if self.named:
                raise ToolError(
                    f"{blamed.name} cannot go to {version}: {reason}", help="name another version"
                )
            for subject, member in members.items():
                member.passed_over[version] = reasons.get(subject) or f"{blamed.name} cannot follow: {reason}"
                release = _find(listings[subject] or (), version, subject)
                is_wanted = release and not flaw_of(release, subject.spelled, is_named=False)
                if (
                    is_wanted
                    and not member.held_back
                    and is_older(subject.version, version.replace("-", "_"))
                ):
                    member.held_back = HeldBack(version, member.passed_over[version])

    def _remark(self, member: Member, subject: Subject, releases: Sequence[Release] | None) -> None:
        if releases is None:
            return
        if not self.named:
            _, odd = newer(releases, subject.spelled)
            member.passed_over |= {release.version: UNPARSED for release in odd}
        own = _find(releases, subject.spelled, subject)
        if own is None:
            member.notes.append(f"upstream does not list the current version, {subject.spelled}")
        elif own.is_yanked:
            member.notes.append(f"the current version, {subject.spelled}, is yanked")

    def _at(self, version: str, listings: Listings) -> tuple[list[Draft], dict[Subject, str]]:
        """The group's drafts at a version, and the reason for each feedstock that cannot take it."""
        reasons: dict[Subject, str] = {}
        moving = {}
        for subject, releases in listings.items():
            place, own = rank(version, subject.spelled), rank(subject.spelled, subject.spelled)
            release = Release(version) if releases is None else _find(releases, version, subject)
            if place is None or own is None:
                reasons[subject] = f"it cannot be compared with {subject.spelled}"
            elif place < own:
                reasons[subject] = f"it is older than {subject.spelled}"
            elif place == own:
                continue
            elif release is None:
                reasons[subject] = "upstream has no such release"
            elif flaw := flaw_of(release, subject.spelled, self.named is not None):
                reasons[subject] = flaw
            elif not self.named and (rule := ruled_out(subject, release.version, self.upstream.settings)):
                reasons[subject] = rule
            else:
                moving[subject] = release
        if reasons:
            return [], reasons
        made = frozenset().union(*(subject.packages for subject in listings))
        drafts = []
        for subject, release in moving.items():
            try:
                drafts.append(self._drafted(subject, release, made))
                self.channels.check(drafts[-1], made)
            except PassedOver as passed:
                reasons[subject] = str(passed)
        return drafts, reasons

    def _drafted(self, subject: Subject, release: Release, made: frozenset[str]) -> Draft:
        try:
            return drafted(subject, release, made | ruled_partners(subject, self.policy), self.upstream)
        except ToolError as error:
            if not is_convertible(subject):
                raise
            return hindered(subject, release, error)


def _candidates(listings: Listings) -> list[str]:
    """The versions that are new to any member, the newest first, each as the first member spells it."""
    scheme = next(iter(listings)).spelled
    ranked: dict[Any, str] = {}
    for subject, releases in listings.items():
        later, _ = newer(releases or (), subject.spelled)
        for release in later:
            if (place := rank(release.version, scheme)) is not None:
                ranked.setdefault(place, release.version)
    return [ranked[place] for place in sorted(ranked, reverse=True)]


def _find(releases: Sequence[Release], version: str, subject: Subject) -> Release | None:
    """The release of a version. Of two tags for it, the one that the recipe can name is preferred."""
    place = rank(version, subject.spelled)

    def is_equal(other: str) -> bool:
        other_place = rank(other, subject.spelled)  # conda's versions cannot be compared with None
        return other == version or (place is not None and other_place is not None and other_place == place)

    equal = (release for release in releases if is_equal(release.version))
    return min(equal, key=lambda release: (bool(release.obstacle), release.version != version), default=None)
