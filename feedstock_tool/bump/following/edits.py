"""Gathers the proposals for a recipe, and makes those that read back as they were meant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following import other_facts, python_floor
from feedstock_tool.bump.following.items import removing_requirements
from feedstock_tool.bump.following.proposal import Proposal
from feedstock_tool.bump.following.requirements import Comparison
from feedstock_tool.bump.inspection import Inspection
from feedstock_tool.bump.outcome import Followed
from feedstock_tool.bump.patches import Fit
from feedstock_tool.bump.pins import Channels
from feedstock_tool.bump.rewrite import with_recipe
from feedstock_tool.names import Names
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.editing.text import Edit
from feedstock_tool.recipe.proof import unclaimed


@dataclass
class Result:
    text: RecipeText
    followed: list[Followed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    removed_files: list[Path] = field(default_factory=list)


def proposals_for(
    draft: Draft, text: RecipeText, found: Inspection, names: Names, channels: Channels
) -> list[Proposal]:
    proposals = [*of_patches(draft, text, found), *other_facts.proposals(draft, text, found)]
    if found.declared:
        old, new = found.declared
        proposals += python_floor.proposals(draft, text, old.requires_python, new.requires_python)
        proposals += Comparison(draft, text, *found.declared, names, channels).proposals()
    return proposals


def of_patches(draft: Draft, text: RecipeText, found: Inspection) -> Iterator[Proposal]:
    yield from (
        Proposal(f"the patch {name} no longer applies")
        for name, fits in found.patches.items()
        if Fit.FAILS in fits
    )
    yield from (
        Proposal(f"the patch {name} may be in this release already; it stays, since that is not proved")
        for name, fits in found.patches.items()
        if Fit.PERHAPS_MERGED in fits or (Fit.MERGED in fits and len(fits) > 1)
    )
    merged = [name for name, fits in found.patches.items() if fits == {Fit.MERGED}]
    lines = {
        name: [e.line for e in text.entries if "patches" in e.path and text[e.value] == name]
        for name in merged
    }
    all_edits = removing_requirements(text, [line for name in merged for line in lines[name]])
    folder = draft.subject.sweep.folder
    for name in merged:
        others = (folder.text(other) or "" for other in folder.names if other.endswith((".sh", ".bat")))
        is_used_elsewhere = text.code.count(name) > len(lines[name]) or any(name in other for other in others)
        yield Proposal(
            f"the patch {name} is in this release already",
            f"removed the patch {name}",
            all_edits if lines[name] else [],
            lambda found: (
                not found.new and "patches" in found.facts[0].keys and found.facts[0].text in merged
            ),
            caveat="the comment above it is still there"
            if any(map(text.has_comment_above, lines[name]))
            else "",
            removed_files=[] if is_used_elsewhere else [folder.path / name],
        )


def made(
    draft: Draft, feedstock: Feedstock, text: RecipeText, proposals: Sequence[Proposal], channels: Channels
) -> Result:
    """Applies the proposals in turn. One that changes more than it claims becomes a note."""
    result, taken = Result(text), list[Edit]()
    for proposal in proposals:
        edited = text.edited([*taken, *proposal.edits])
        before, after = (with_recipe(feedstock, side) for side in (result.text, edited))
        if not proposal.edits or unclaimed(before, after, proposal.claim, draft.subject.sweep.options):
            result.notes.append(proposal.evidence)
            continue
        taken += proposal.edits
        result.text = edited
        result.followed.append(Followed(proposal.summary, proposal.evidence.partition("; the recipe has")[0]))
        result.removed_files += proposal.removed_files
        if proposal.caveat:
            result.notes.append(f"{proposal.summary}, but {proposal.caveat}")
        if proposal.spec and channels.lacks(proposal.spec):
            result.notes.append(f"the channels have nothing that meets `{proposal.spec}` yet")
    result.followed = list(dict.fromkeys(result.followed))
    return result
