"""The size of the step between two versions, in the words of semantic versioning."""

import re

import semver


def step_between(old: str, new: str) -> str:
    """`major`, `minor` or `patch`. A version counts by its first three numbers, and a new epoch is major."""
    (old_epoch, before), (new_epoch, after) = _parsed(old), _parsed(new)
    if new_epoch != old_epoch or after >= before.bump_major():
        return "major"
    return "minor" if after >= before.bump_minor() else "patch"


def _parsed(version: str) -> tuple[str, semver.Version]:
    epoch, _, release = version.rpartition("!")
    leading = re.search(r"\d{1,18}([._-]\d{1,18}){0,2}", release)
    major, minor, patch, *_ = (*map(int, re.findall(r"\d+", leading[0] if leading else "")), 0, 0, 0)
    return epoch, semver.Version(major, minor, patch)
