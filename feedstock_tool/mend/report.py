"""What `build` tells of the edits that it has made, and of the remedy for a failure."""

import hashlib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from feedstock_tool.diagnostics import ToolError, counted, printable, shown
from feedstock_tool.mend.case import Case, Surroundings
from feedstock_tool.mend.diagnosis import next_mends
from feedstock_tool.mend.remedy import Mend
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.runner.results import Result, Status

Mends = Mapping[Feedstock, Sequence[Mend]]


def remedies_for(results: Sequence[Result], around: Surroundings) -> dict[Feedstock, list[Mend]]:
    """The likeliest remedies for the first failure of each feedstock. They have not been tried."""
    found: dict[Feedstock, list[Mend]] = {}
    for result in (result for result in results if result.status is Status.FAILED):
        if (feedstock := result.job.feedstock) not in found:
            found[feedstock] = []
            with suppress(ToolError, OSError):  # the failure itself is the news
                found[feedstock] = next_mends(Case(result, around), feedstock, ())
    return found


def as_text(made: Mends, proposed: Mends) -> Iterator[str]:
    for feedstock, mends in made.items():
        if mends:
            yield from ("", f"{counted(len(mends), 'edit')} of {feedstock.name}:", *_described(mends))
    for feedstock, mends in proposed.items():
        if mends:
            yield from (
                "",
                f"a remedy for {feedstock.name}, which `build --fix` would try:",
                *_described(mends),
            )


def _described(mends: Sequence[Mend]) -> Iterator[str]:
    for mend in mends:
        yield printable(f"  {mend.remedy.summary}")
        yield from (printable(f"    because: {line}") for line in mend.evidence)
        yield from filter(None, [textwrap.indent(mend.diff.removesuffix("\n"), "    ")])


def as_json(mend: Mend) -> dict[str, object]:
    """`changes` lets `bump --mends` make the same edit on another machine."""
    changes = [
        {
            "file": shown(path),
            "old_sha256": None if old is None else hashlib.sha256(old).hexdigest(),
            "new": (new or b"").decode(errors="surrogateescape"),
        }
        for path, old, new in mend.changes
    ]
    cause = mend.remedy.cause
    return {
        "cause": {"kind": cause.kind, "subject": cause.subject},
        "edit": mend.remedy.summary,
        "evidence": mend.evidence,
        "diff": mend.diff,
        "changes": changes,
    }
