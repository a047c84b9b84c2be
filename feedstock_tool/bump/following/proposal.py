"""An edit that would follow upstream, before it is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.recipe.editing.text import Edit
from feedstock_tool.recipe.proof import Claim, nothing
from feedstock_tool.versions import package_name


def on_requirement(name: str) -> Claim:
    """The claim of an edit that changes only the requirements on one package."""
    return lambda difference: all(
        package_name(fact.text) == name and not {"requirements", "requires"}.isdisjoint(fact.keys)
        for fact in difference.facts
    )


@dataclass(frozen=True)
class Proposal:
    """A suggested change to a recipe. If it has no `edits`, or they fail, `evidence` becomes a note."""

    evidence: str
    summary: str = ""
    edits: Sequence[Edit] = ()
    claim: Claim = nothing
    spec: str = ""  # a requirement that the edits bring, which the channels should be able to meet
    removed_files: Sequence[Path] = ()
    caveat: str = ""  # what the maintainer has to look at all the same
