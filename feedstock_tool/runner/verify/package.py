"""Runs the checks that need only a package's own files."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from feedstock_tool.credentials import Secrets
from feedstock_tool.cuda.device_code import DeviceCode
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.findings import Finding, fault
from feedstock_tool.runner.verify.contents import check_contents
from feedstock_tool.runner.verify.device_code import Verdict, check_device_code

_METADATA = (".json", ".yaml", ".yml", ".template", ".toml", ".txt", ".sh", ".py")


def verify(
    job: Job, unpacked: Path, secrets: Secrets, channels: Sequence[str], stood_in: Collection[DeviceCode] = ()
) -> Verdict:
    index = json.loads((unpacked / "info/index.json").read_bytes())
    files = files_of(unpacked)
    verdict = check_device_code(job, index, files, channels, stood_in)
    contents = check_contents(job, index, _paths(unpacked).keys(), files)
    findings = (*_check_metadata(unpacked, secrets), *contents, *verdict.findings)
    return Verdict(verdict.code, [finding.about(index["name"]) for finding in findings])


def files_of(unpacked: Path) -> dict[str, Path]:
    """The regular files that a package installs, by their paths in it."""
    return {name: path for name, path in _paths(unpacked).items() if path.is_file() and not path.is_symlink()}


def _paths(unpacked: Path) -> dict[str, Path]:
    paths = {path.relative_to(unpacked).as_posix(): path for path in sorted(unpacked.rglob("*"))}
    return {name: path for name, path in paths.items() if name.partition("/")[0] != "info"}


def _check_metadata(unpacked: Path, secrets: Secrets) -> Iterator[Finding]:
    """A package's recipe and channel URLs reach every user, so they must hold no secret."""
    for path in (path for path in sorted(unpacked.glob("info/**/*")) if path.suffix in _METADATA):
        if path.is_file() and secrets.are_in(path.read_text(encoding="utf-8", errors="replace")):
            message = f"{path.relative_to(unpacked)} in the package holds a channel's password or token"
            yield fault(message, "take it out of the recipe's files")
