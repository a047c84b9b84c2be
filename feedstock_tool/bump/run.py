"""Works out the edits for many feedstocks. Requests run side by side; one thread reads the recipes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from feedstock_tool.bump.choice import rank
from feedstock_tool.bump.completion import Completer
from feedstock_tool.bump.delivery import failing
from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.groups import Ties
from feedstock_tool.bump.inspection import Inspection, inspected
from feedstock_tool.bump.origins import lookup_for
from feedstock_tool.bump.outcome import Member, Outcome, Status
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.rebuild import rebuild
from feedstock_tool.bump.releases import Release, Unfollowable, Upstream
from feedstock_tool.bump.selection import Selector
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.policy import load_policy
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.saving import finish_saving
from feedstock_tool.recipe.reader import load_pinning
from feedstock_tool.settings import Settings

_LOOKUPS_AT_ONCE = 50
_DOWNLOADS_AT_ONCE = 16

_Members = dict[Subject, Member]
_Inspecting = list[tuple[Draft, Future[Inspection]]]


@dataclass(frozen=True)
class Request:
    """What the command line asks for."""

    version: str | None = None  # the one to go to, in place of the newest
    rebuild_reason: str | None = None  # None unless build numbers are to be raised
    is_in_place: bool = False  # the files here will be edited, so a save that was killed may be finished


class Bumper:
    def __init__(self, settings: Settings, request: Request, announce: Callable[[str], None]) -> None:
        self._request, self._named = request, request.version
        self._pinning = load_pinning(settings.pinning)
        self._policy = load_policy(settings.root)
        self._upstream, channels = Upstream(settings, announce), Channels(settings.channels)
        self._selector = Selector(self._upstream, channels, self._policy, request.version)
        self._completer = Completer(self._upstream, channels)
        self._lookups = ThreadPoolExecutor(_LOOKUPS_AT_ONCE)
        self._fetches = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        self._downloads = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        self._listings: dict[Subject, Future[Sequence[Release]]] = {}

    def outcomes(self, feedstocks: Sequence[Feedstock]) -> list[Outcome]:
        """Works out the outcome of each group of feedstocks, with its changes, and writes none of them."""
        try:
            return sorted(self._outcomes(feedstocks), key=lambda outcome: outcome.members[0].feedstock.root)
        finally:
            for pool in (self._fetches, self._downloads):
                pool.shutdown(wait=False, cancel_futures=True)
            self._lookups.shutdown(cancel_futures=True)  # one that nobody waited for must not outlive the run

    def _outcomes(self, feedstocks: Sequence[Feedstock]) -> Iterator[Outcome]:
        subjects, unreadable = [], []
        for feedstock in feedstocks:
            try:
                subjects.append(self._read(feedstock))
                self._ask(subjects[-1])
            except ToolError as error:
                unreadable.append(Outcome([Member(feedstock)], Status.FAILED, error=error))
        ties = Ties(self._policy)
        groups = ties.groups(ties.with_siblings(subjects, feedstocks, self._read))
        if self._named and len(groups) > 1:
            help = "give one feedstock; those in lockstep with it follow"
            raise UsageError(f"--to names one version, for {len(groups)} unrelated feedstocks", help=help)
        for subject in (subject for group in groups for subject in group if subject not in self._listings):
            self._ask(subject)
        pending = []
        for group in groups:
            members = {subject: Member(subject.feedstock, subject.version) for subject in group}
            outcome = Outcome(list(members.values()))
            with failing(outcome):
                others = [other.members[0].feedstock for other in unreadable]
                if (reason := self._request.rebuild_reason) is not None:
                    ties.check_readable(group, others)
                    rebuild(outcome, members, reason)
                elif drafts := next(choices := self._choices(outcome, members), None):
                    ties.check_readable(group, others)
                    pending.append((outcome, members, self._inspect(drafts), choices))
            yield outcome
        for outcome, members, inspecting, choices in pending:
            with failing(outcome):
                while inspecting and not self._complete(outcome, members, inspecting):
                    inspecting = self._inspect(next(choices, []))
        yield from unreadable

    def _read(self, feedstock: Feedstock) -> Subject:
        if self._request.is_in_place:
            finish_saving(feedstock.root)
        return Subject(feedstock, self._pinning)

    def _ask(self, subject: Subject) -> None:
        is_needed = self._request.rebuild_reason is None
        if (
            is_needed
            and subject.main
            and (lookup := lookup_for(subject.main, subject.spelled, self._upstream))
        ):
            self._listings[subject] = self._lookups.submit(lookup)

    def _releases(self, subject: Subject) -> Sequence[Release] | None:
        """Waits for the list of a feedstock's upstream releases. None if its recipe has no source."""
        if subject.main is None:
            return None
        if rank(subject.spelled, subject.spelled) is None:
            raise Unfollowable(f"its version, `{subject.version}`, cannot be compared with a release")
        if subject not in self._listings:
            raise Unfollowable(
                "its source is at no known place that lists releases; name a version with --to"
            )
        try:
            return self._listings[subject].result()
        except ToolError as error:
            error.location = subject.main.address_node.location
            raise

    def _choices(self, outcome: Outcome, members: _Members) -> Iterator[list[Draft]]:
        """The group's drafts for each release that it can take, the newest first."""
        listings: dict[Subject, Sequence[Release] | None] = dict.fromkeys(members)
        reason = "it has no source to follow"
        for subject in members:
            try:
                listings[subject] = self._releases(subject)
            except Unfollowable as error:
                reason = str(error)
        if not self._named and all(releases is None for releases in listings.values()):
            outcome.status, outcome.remark = Status.SKIPPED, reason
            return iter(())
        return self._selector.drafts(members, listings)

    def _inspect(self, drafts: Sequence[Draft]) -> _Inspecting:
        return [
            (
                draft,
                self._fetches.submit(
                    inspected, draft, self._own_commit(draft.subject), self._upstream, self._downloads
                ),
            )
            for draft in drafts
        ]

    def _own_commit(self, subject: Subject) -> str:
        """The commit of the release that a feedstock is at, if upstream lists one."""
        listing = self._listings.get(subject)
        releases = listing.result() if listing and not listing.exception() else ()
        return next((release.commit for release in releases if release.version == subject.spelled), "")

    def _complete(self, outcome: Outcome, members: _Members, inspecting: _Inspecting) -> bool:
        """Finishes a group's drafts. False if a source contradicts its tag, so the next release is tried."""
        for draft, _ in inspecting:
            member = members[draft.subject]
            outcome.target, member.new_version, member.link = (
                draft.release.version,
                draft.version,
                draft.release.link,
            )
        work = [(draft, future.result()) for draft, future in inspecting]
        for draft, found in work:
            if (other := found.other_version(draft)) and self._named:
                members[draft.subject].notes.append(f"the source calls itself {other}")
            elif other:
                for member in members.values():
                    member.passed_over[outcome.target] = (
                        f"the source of {draft.release.tag} calls itself {other}"
                    )
                    member.new_version = member.link = ""
                return False
        self._completer.complete(members, work)
        outcome.status = Status.OUTDATED
        return True
