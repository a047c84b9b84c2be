"""What became of each group of feedstocks."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.discovery import Feedstock


class Status(StrEnum):
    CURRENT = "current"
    OUTDATED = "outdated"  # its edits are ready, and not written
    BUMPED = "bumped"
    SKIPPED = "skipped"  # it has no releases to follow, or a person has taken over
    FAILED = "failed"


class Change(NamedTuple):
    path: Path
    old: bytes | None  # None for a new file
    new: bytes | None  # None removes the file


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


class HeldBack(NamedTuple):
    """The newest sound release that a feedstock does not get."""

    version: str
    reason: str


class Followed(NamedTuple):
    """An edit that follows a change in upstream's source."""

    edit: str
    evidence: str


@dataclass
class Member:
    feedstock: Feedstock
    version: str = ""
    new_version: str = ""
    link: str = ""
    passed_over: dict[str, str] = field(default_factory=dict)  # the reason, by version
    notes: list[str] = field(default_factory=list)
    held_back: HeldBack | None = None
    followed: list[Followed] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    build_number: int | None = None  # the lowest that it has after a rebuild
    requires_partner: bool = False  # it requires a package of another member


@dataclass
class Outcome:
    members: list[Member]
    status: Status = Status.CURRENT
    target: str = ""  # the release, as upstream spells it
    rebuild_reason: str | None = None  # None unless it is a rebuild
    remark: str = ""
    error: ToolError | None = None
    branch: str = ""
    pull_request: str = ""

    @property
    def changes(self) -> list[Change]:
        return [change for member in self.members for change in member.changes]

    def fail(self, error: ToolError) -> None:
        self.status, self.error = Status.FAILED, error
        for member in self.members:
            member.changes, member.followed = [], []
