"""An edit that would follow upstream, before it is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.recipe.editing.text import Edit


@dataclass(frozen=True)
class Proposal:
    """A suggested change to a recipe. If it has no `edits`, or they fail, `evidence` becomes a note."""

    evidence: str
    summary: str = ""
    edits: Sequence[Edit] = ()
    package: str = ""  # the one whose requirements the edits may change
    spec: str = ""  # a requirement that the edits bring, which the channels should be able to meet
    removed_files: Sequence[Path] = ()
    caveat: str = ""  # what the maintainer has to look at all the same
