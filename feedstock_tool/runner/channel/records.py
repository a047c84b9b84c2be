"""The record of what a job made, and from what."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from feedstock_tool.diagnostics import Location, ToolError

FORMAT = 2  # format 1 differs only in how `inputs` is worked out
STATE = ".state"


@dataclass(frozen=True)
class JobRecord:
    inputs: str
    packages: Mapping[str, str]  # the sha256 of each, by its path in the channel
    # The same for each local job that it was compiled against.
    built_with: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    device_code: Sequence[str] = ()
    warnings: Sequence[str] = ()
    later_build: str = ""  # what became of a later build that has not replaced these packages
    failed_again: bool = False  # whether such a build failed with these very inputs
    built_with_copies: Sequence[str] = ()  # the paths of the packages that it used and no local job made
    format: int = FORMAT

    def content(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode()


class _Stored(msgspec.Struct):
    format: int


def read_record(path: Path) -> JobRecord | None:
    """A job's record, or None where it is missing or damaged, so that the job is built again."""
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Stored).format > FORMAT:
            raise ToolError(
                "a newer feedstock-tool built this channel", Location(path), "upgrade feedstock-tool"
            )
        record = msgspec.json.decode(content, type=JobRecord)
    except (OSError, ValueError, msgspec.MsgspecError):
        return None
    return (
        record
        if all(len(Path(name).parts) == 2 and name[0] not in "./" for name in record.packages)
        else None
    )
