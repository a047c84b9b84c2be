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
    old: bytes
    new: bytes


@dataclass
class Member:
    feedstock: Feedstock
    version: str = ""
    new_version: str = ""
    link: str = ""
    passed_over: dict[str, str] = field(default_factory=dict)  # the reason, by version
    notes: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


@dataclass
class Outcome:
    members: list[Member]
    status: Status = Status.CURRENT
    target: str = ""  # the release, as upstream spells it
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
            member.changes = []
