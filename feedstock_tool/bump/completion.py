"""Turns the drafts of a group into its changes, once their sources are inspected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from feedstock_tool.bump import notes, rewrite
from feedstock_tool.bump.conversion import Conversions, Converted, argument_for, is_convertible
from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following.edits import made, of_patches, proposals_for
from feedstock_tool.bump.inspection import Inspection
from feedstock_tool.bump.outcome import Member
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.releases import Upstream
from feedstock_tool.bump.subject import Subject
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import recipe_text

Work = Sequence[tuple[Draft, Inspection]]


@dataclass(frozen=True)
class Completer:
    upstream: Upstream
    channels: Channels

    @cached_property
    def _linter(self) -> Linter:
        """An open item of the conversion does not stop a bump. It stops the build, until it is settled."""
        return Linter.configured(self.upstream.settings, ignore=["open-item"])

    @cached_property
    def _conversions(self) -> Conversions:
        return Conversions(self.upstream.settings, self.upstream.announce)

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
            subject, member = draft.subject, members[draft.subject]
            partners = {name for other in members if other is not subject for name in other.packages}
            converts = may_follow and is_convertible(subject)
            if converted := self._converted(draft, partners, member) if converts else None:
                edited[subject] = self._merged(draft, found, member, converted)
            else:  # where the merge is left to a person, further edits would only add to the clash
                edited[subject] = self._edited(draft, found, member, may_follow and not converts)
            member.changes = rewrite.changes_of(edited[subject])
            member.requires_partner = any(r.name in partners for o in subject.outputs for r in o.required())
        return self._linter.new_error([subject.feedstock for subject in members], list(edited.values()))

    def _converted(self, draft: Draft, partners: set[str], member: Member) -> Converted | None:
        try:
            return self._conversions.converted(draft, partners)
        except ToolError as error:
            command = f"feedstock-tool render '{argument_for(draft)}'"
            member.notes.append(
                f"the new release's conversion is not merged, since {error.message}; run {command}"
            )
            return None

    def _merged(self, draft: Draft, found: Inspection, member: Member, converted: Converted) -> Feedstock:
        """The conversion knows nothing of the maintainer's patches, so those are looked after here."""
        feedstock = converted.feedstock
        text = recipe_text(feedstock.recipe.name, feedstock.content(feedstock.recipe))
        result = made(draft, feedstock, text, list(of_patches(draft, text, found)), self.channels)
        from_recipe = notes.from_recipe(draft, result.text, self.upstream)
        member.notes += dict.fromkeys([*found.notes, *converted.notes, *result.notes, *from_recipe])
        if draft.obstacle and text.with_key("patches"):
            member.notes.append("the patches are not checked")
        member.followed = [*converted.followed, *result.followed]
        return rewrite.edited(feedstock, result.text, result.removed_files)

    def _edited(self, draft: Draft, found: Inspection, member: Member, may_follow: bool) -> Feedstock:
        if draft.obstacle:
            raise draft.obstacle
        feedstock, text = draft.subject.feedstock, rewrite.with_hashes(draft, found.digests)
        proposals = proposals_for(draft, text, found, self.upstream.names, self.channels)
        proposals = proposals if may_follow else [replace(proposal, edits=()) for proposal in proposals]
        result = made(draft, feedstock, text, proposals, self.channels)
        text, remarks = rewrite.with_build_number(draft, result.text)
        from_recipe = notes.from_recipe(draft, text, self.upstream)
        member.notes += dict.fromkeys([*found.notes, *result.notes, *from_recipe, *draft.notes, *remarks])
        member.followed = result.followed
        return rewrite.edited(feedstock, text, result.removed_files)
