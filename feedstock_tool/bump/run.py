"""Works out the edits for many feedstocks. Requests run side by side; one thread reads the recipes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from feedstock_tool.bump import fetching, notes, rewrite
from feedstock_tool.bump.choice import rank
from feedstock_tool.bump.delivery import failing
from feedstock_tool.bump.draft import Draft, Move
from feedstock_tool.bump.groups import Ties
from feedstock_tool.bump.origins import lookup_for
from feedstock_tool.bump.outcome import Change, Member, Outcome, Status
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.releases import Release, Unfollowable, Upstream
from feedstock_tool.bump.selection import Selector
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.lint.engine import Linter
from feedstock_tool.policy import load_policy
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.reader import load_pinning
from feedstock_tool.settings import Settings

_LOOKUPS_AT_ONCE = 50
_DOWNLOADS_AT_ONCE = 16


@dataclass
class _Fetched:
    digests: dict[tuple[str, ...], fetching.Digests] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Bumper:
    """`named` is the version to go to, in place of the newest."""

    def __init__(self, settings: Settings, named: str | None, announce: Callable[[str], None]) -> None:
        self._settings, self._named, self._announce = settings, named, announce
        self._pinning = load_pinning(settings.pinning)
        self._policy = load_policy(settings.root)
        self._upstream = Upstream(settings)
        self._selector = Selector(self._upstream, Channels(settings.channels), self._policy, named)
        self._lookups = ThreadPoolExecutor(_LOOKUPS_AT_ONCE)
        self._fetches = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        self._downloads = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        self._listings: dict[Subject, Future[Sequence[Release]]] = {}

    def outcomes(self, feedstocks: Sequence[Feedstock]) -> list[Outcome]:
        """Nothing is written: a group that is out of date comes with its changes."""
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
                drafts = self._drafts(outcome, members)
                if drafts:
                    ties.check_readable(group, [other.members[0].feedstock for other in unreadable])
                fetches = [(draft, self._fetches.submit(self._fetch, draft)) for draft in drafts]
                pending.append((outcome, members, fetches))
            yield outcome
        for outcome, members, fetches in pending:
            with failing(outcome):
                self._complete(outcome, members, [(draft, fetch.result()) for draft, fetch in fetches])
        yield from unreadable

    def _read(self, feedstock: Feedstock) -> Subject:
        return Subject(feedstock, self._pinning)

    def _ask(self, subject: Subject) -> None:
        if subject.main and (lookup := lookup_for(subject.main, subject.spelled, self._upstream)):
            self._listings[subject] = self._lookups.submit(lookup)

    def _releases(self, subject: Subject) -> Sequence[Release] | None:
        """Waits for its lookup. None where it has no source."""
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

    def _drafts(self, outcome: Outcome, members: dict[Subject, Member]) -> list[Draft]:
        listings: dict[Subject, Sequence[Release] | None] = dict.fromkeys(members)
        reason = "it has no source to follow"
        for subject in members:
            try:
                listings[subject] = self._releases(subject)
            except Unfollowable as error:
                reason = str(error)
        if not self._named and all(releases is None for releases in listings.values()):
            outcome.status, outcome.remark = Status.SKIPPED, reason
            return []
        drafts = self._selector.drafts(members, listings)
        for draft in drafts:
            outcome.target = draft.release.version
            members[draft.subject].new_version = draft.version
            members[draft.subject].link = draft.release.link
        return drafts

    def _fetch(self, draft: Draft) -> _Fetched:
        moves = {move.new.address: move for move in draft.moves if move.is_moved}
        result = _Fetched()
        with tempfile.TemporaryDirectory(prefix="feedstock-tool-", ignore_cleanup_errors=True) as scratch:
            files = {}
            work = {
                a: self._downloads.submit(self._download, draft, m, Path(scratch)) for a, m in moves.items()
            }
            for address, download in work.items():
                if found := download.result():
                    files[address], result.digests[address] = found
            result.notes = notes.from_sources(draft, files, self._upstream, Path(scratch))
        return result

    def _download(self, draft: Draft, move: Move, folder: Path) -> tuple[Path, fetching.Digests] | None:
        try:
            if not move.new.is_git:
                self._announce(f"fetching {move.new.name}")
                return fetching.download(move.new, move.file, self._upstream, folder)
            if not (draft.release.tag and draft.main and move.old.project == draft.main.old.project):
                fetching.check_tag(move.new, self._upstream)
            return None
        except ToolError as error:
            error.location = move.old.address_node.location
            raise

    @cached_property
    def _linter(self) -> Linter:
        return Linter.configured(self._settings)

    def _complete(
        self, outcome: Outcome, members: dict[Subject, Member], work: list[tuple[Draft, _Fetched]]
    ) -> None:
        edited = {subject: subject.feedstock for subject in members}
        for draft, fetched in work:
            subject, member = draft.subject, members[draft.subject]
            text, remarks = rewrite.completed(draft, fetched.digests)
            edited[subject] = replace(subject.feedstock, draft=text.plain)
            member.notes += [
                *fetched.notes,
                *notes.from_recipe(draft, text, self._upstream),
                *draft.notes,
                *remarks,
            ]
            member.changes = [Change(subject.feedstock.recipe, subject.text.raw.encode(), text.raw.encode())]
            for path, content in rewrite.derived_files(edited[subject]).items():
                old = path.read_bytes()
                member.changes.append(
                    Change(path, old, content.replace(b"\n", b"\r\n") if b"\r\n" in old else content)
                )
        if work:
            rewrite.check_lint(list(edited.values()), self._linter)
            outcome.status = Status.OUTDATED
