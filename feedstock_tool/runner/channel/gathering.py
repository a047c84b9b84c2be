"""Brings the outputs of several machines into one channel."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from feedstock_tool.diagnostics import ToolError, UsageError, shown
from feedstock_tool.files import digest_of
from feedstock_tool.runner.channel.index.card_patches import is_guard
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.channel.package_files import check_whole, packages_in


def gather(channel: LocalChannel, folders: Sequence[Path]) -> None:
    """Copies in the packages, records and logs of each folder, once all of them are found whole."""
    parts = [LocalChannel(folder, channel.platform) for folder in folders]
    hashes: dict[Path, str] = {}
    for part in parts:
        if not packages_in(part.folder) and not (part.folder / "logs").is_dir():
            raise UsageError(
                f"{shown(part.folder)} is no output of `build`", help="give the folder above linux-64/"
            )
        hashes |= checked_hashes(part)
        for package in packages_in(part.folder):
            check_whole(package)
    with channel.indexing_once():
        for part in parts:
            _copy_packages(part, channel, hashes)
    for part in parts:
        withdrawn = {
            name: why
            for name, why in part.withdrawn().items()
            if not is_guard(name) and not _was_replaced(channel.folder / name, hashes.get(part.folder / name))
        }
        if withdrawn:
            channel.withdraw(withdrawn)
        for log in (*part.folder.glob("logs/*.log"), *part.folder.glob("logs/*.calls.jsonl")):
            shutil.copyfile(log, channel.folder / "logs" / log.name)
    for part in parts:
        for name in (name for record in part.job_records().values() for name in record.packages):
            if not (channel.folder / name).exists():
                raise ToolError(
                    f"{shown(part.folder)} lacks {name}, which its job made", help="copy it again"
                )


def _was_replaced(copy: Path, sha256: str | None) -> bool:
    return sha256 is not None and copy.exists() and digest_of(copy) != sha256


def _copy_packages(part: LocalChannel, channel: LocalChannel, hashes: Mapping[Path, str]) -> None:
    records = part.job_records()
    others = [
        path
        for path in packages_in(part.folder)
        if not is_guard(path.name) and not (channel.folder / path.relative_to(part.folder)).exists()
    ]
    recorded = {part.folder / name for record in records.values() for name in record.packages}
    channel.add(path for path in others if path not in recorded)
    for job_id, record in records.items():
        if all(hashes.get(part.folder / name) == sha256 for name, sha256 in record.packages.items()):
            channel.add([part.folder / name for name in record.packages], job_id, record)


def checked_hashes(channel: LocalChannel) -> dict[Path, str]:
    """The hash of each package. One that a job has recorded must be the file that the job made."""
    recorded: dict[Path, set[str]] = {}
    for record in channel.job_records().values():
        for name, sha256 in record.packages.items():
            recorded.setdefault(channel.folder / name, set()).add(sha256)
    hashes = {path: digest_of(path) for path in packages_in(channel.folder)}
    for path, sha256 in hashes.items():
        if sha256 not in recorded.get(path, [sha256]):
            check_whole(path)  # which names the likelier cause
            message = f"{shown(path)} is not the file that its job made"
            raise ToolError(message, help="copy it again, or remove it and run `build`")
    return hashes
