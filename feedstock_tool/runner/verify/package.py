"""Runs every check on one unpacked package."""

import json
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.credentials import Secrets
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.verify.contents import check_contents
from feedstock_tool.runner.verify.device_code import Verdict, check_device_code

_METADATA = (".json", ".yaml", ".yml", ".template", ".toml", ".txt", ".sh", ".py")


def verify(job: Job, unpacked: Path, secrets: Secrets, channels: Sequence[str]) -> Verdict:
    """Raises a failure where the package is wrong, and gives its device code and the warnings."""
    _check_metadata(unpacked, secrets)
    index = json.loads((unpacked / "info/index.json").read_bytes())
    paths = {path.relative_to(unpacked).as_posix(): path for path in sorted(unpacked.rglob("*"))}
    paths = {name: path for name, path in paths.items() if name.partition("/")[0] != "info"}
    files = {name: path for name, path in paths.items() if path.is_file() and not path.is_symlink()}
    warnings = list(check_contents(job, index, paths.keys(), files))
    verdict = check_device_code(job, index, files, channels)
    return Verdict(verdict.code, [f"{index['name']}: {text}" for text in (*warnings, *verdict.warnings)])


def _check_metadata(unpacked: Path, secrets: Secrets) -> None:
    """Raises if a package's metadata holds a secret: its recipe and channel URLs reach every user."""
    for path in (path for path in sorted(unpacked.glob("info/**/*")) if path.suffix in _METADATA):
        if path.is_file() and secrets.are_in(path.read_text(encoding="utf-8", errors="replace")):
            message = f"{path.relative_to(unpacked)} in the package holds a channel's password or token"
            raise Failure(Stage.VERIFY, message, help="take it out of the recipe's files")
