"""Adds the edits of `build --fix` to a bump, from the JSON that it wrote on another machine.

That machine ran upstream's code, so its file is not trusted. It can change only a bumped recipe, its scripts
and its variant file, and only where those are as it found them.
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from feedstock_tool.bump.outcome import Change, Followed, Member, Outcome, content_of
from feedstock_tool.diagnostics import Location, UsageError
from feedstock_tool.files import read_text
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE

_MOST_BYTES = 50_000_000


class _Change(msgspec.Struct):
    file: str
    old_sha256: str | None
    new: str


class _Edit(msgspec.Struct):
    edit: str
    evidence: list[str]
    changes: list[_Change]


class MendedJob(msgspec.Struct):
    feedstock: str
    failure: str | None
    edits: list[_Edit]


def read_mends(path: Path) -> list[MendedJob]:
    try:
        return msgspec.json.decode(read_text(path, _MOST_BYTES), type=list[MendedJob])
    except msgspec.MsgspecError as error:
        help = "give the output of `build --fix --output-format json`"
        raise UsageError(f"--mends: {error}", Location(path), help) from None


def add_mends(outcomes: Sequence[Outcome], jobs: Sequence[MendedJob]) -> None:
    for member in (member for outcome in outcomes for member in outcome.members if member.changes):
        own = [job for job in jobs if job.feedstock == member.feedstock.name]
        for edit in own[0].edits if own else ():
            if not edit.changes or not _make(member, edit):
                member.notes.append(f"a rehearsal found that it helps to {edit.edit}; that is not done here")
                break
            member.followed.append(Followed(edit.edit, f"a rehearsal showed: {'; '.join(edit.evidence)}"))
        if failure := next((job.failure for job in own if job.failure), None):
            member.notes.append(f"its rehearsal failed ({failure}), and no remedy helped")


def _make(member: Member, edit: _Edit) -> bool:
    """Makes all of an edit's changes, or none."""
    changes = {os.path.abspath(change.path): change for change in member.changes}  # noqa: PTH100
    feedstock = member.feedstock
    for change in edit.changes:
        name = Path(change.file).name
        path = feedstock.recipe_folder / name
        is_allowed = name in (feedstock.recipe.name, VARIANT_FILE, V1_VARIANT_FILE) or name.endswith(".sh")
        key = os.path.abspath(path)  # noqa: PTH100 (`resolve` would follow links)
        if not is_allowed or path.is_symlink() or key != os.path.abspath(change.file):  # noqa: PTH100
            return False
        earlier = changes.get(key) or Change(path, content_of(path), content_of(path))
        if (earlier.new and hashlib.sha256(earlier.new).hexdigest()) != change.old_sha256:
            return False
        changes[key] = earlier._replace(new=change.new.encode())
    member.changes = list(changes.values())
    return True
