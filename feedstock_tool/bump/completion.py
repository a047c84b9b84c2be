"""Turns the drafts of a group into its changes, once their sources are inspected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from feedstock_tool.bump import notes, rewrite
from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following.edits import made, proposals_for
from feedstock_tool.bump.inspection import Inspection
from feedstock_tool.bump.outcome import Member
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.recipe.discovery import Feedstock

Work = Sequence[tuple[Draft, Inspection]]


@dataclass(frozen=True)
class Completer:
    upstream: Upstream
    channels: Channels

    @cached_property
    def _linter(self) -> Linter:
        return Linter.configured(self.upstream.settings)

    def complete(self, members: Mapping[Subject, Member], work: Work) -> None:
        """Fills in each member's changes. Edits that follow upstream become notes if they fail lint."""
        earlier_notes = {subject: list(member.notes) for subject, member in members.items()}
        error = self._attempt(members, work, self.upstream.settings.bump_follows_upstream)
        if error and any(member.followed for member in members.values()):
            for subject, member in members.items():
                member.notes = [
                    *earlier_notes[subject],
                    f"no requirement was edited, or else {error.message}",
                ]
            error = self._attempt(members, work, may_follow=False)
        if error:
            message = f"the bumped recipe would have a new lint error: {error.message} [{error.rule}]"
            raise ToolError(message, error.location, error.help)

    def _attempt(self, members: Mapping[Subject, Member], work: Work, may_follow: bool) -> Finding | None:
        edited = {subject: subject.feedstock for subject in members}
        for draft, found in work:
            subject = draft.subject
            edited[subject] = self._edited(draft, found, members[subject], may_follow)
            partners = {name for other in members if other is not subject for name in other.packages}
            members[subject].requires_partner = any(
                r.name in partners for o in subject.outputs for r in o.required()
            )
        return self._linter.new_error([subject.feedstock for subject in members], list(edited.values()))

    def _edited(self, draft: Draft, found: Inspection, member: Member, may_follow: bool) -> Feedstock:
        text = rewrite.with_hashes(draft, found.digests)
        proposals = proposals_for(draft, text, found, self.upstream.names, self.channels)
        result = made(
            draft, text, proposals if may_follow else [replace(p, edits=()) for p in proposals], self.channels
        )
        text, remarks = rewrite.with_build_number(draft, result.text)
        from_recipe = notes.from_recipe(draft, text, self.upstream)
        member.notes += dict.fromkeys([*found.notes, *result.notes, *from_recipe, *draft.notes, *remarks])
        feedstock = rewrite.edited(draft.subject.feedstock, text, result.removed_files)
        member.followed, member.changes = result.followed, rewrite.changes_of(feedstock)
        return feedstock
