"""Which releases are newer than a feedstock's, and why one of them is not wanted."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from packaging.version import InvalidVersion, Version

from feedstock_tool.bump.releases import Release
from feedstock_tool.bump.steps import step_between
from feedstock_tool.bump.subject import Subject
from feedstock_tool.settings import STEPS, Settings
from feedstock_tool.versions import admits, parse_version

UNPARSED = "it is not a version"
YANKED = "it is yanked"
_FIRST_YEAR = 1900
_SAFE = re.compile(r"\d[\w.+!-]{0,63}", re.ASCII)  # what may be written into YAML, Jinja and a branch's name


def is_version(text: str) -> bool:
    return _SAFE.fullmatch(text) is not None and ".." not in text and not text.endswith((".", ".lock"))


@lru_cache(maxsize=4096)  # each candidate is compared with every release
def _standard(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def rank(version: str, current: str) -> Any:
    """A sort key for a version, or None if it cannot be compared with the current one.

    The order is PEP 440's, or conda's where the current version does not follow PEP 440, like `1.1.1w`.
    """
    if not is_version(version):
        return None
    if _standard(current) is not None:
        return _standard(version)
    shapes = {re.sub(r"[a-z]\b", "a", re.sub(r"\d+", "0", text)) for text in (version, current)}
    return parse_version(version.replace("-", "_")) if len(shapes) == 1 or _standard(version) else None


def _numbers(version: str) -> tuple[int, ...]:
    leading = re.match(r"\d{1,18}(\.\d{1,18})*", version)
    return tuple(map(int, leading[0].split("."))) if leading else ()


def newer(releases: Sequence[Release], current: str) -> tuple[list[Release], list[Release]]:
    """The releases newer than `current`, newest first, and the unparsable ones that don't look older."""
    own = rank(current, current)
    ranked = [(rank(release.version, current), release) for release in releases]
    later = [pair for pair in ranked if pair[0] is not None and own is not None and pair[0] > own]
    later.sort(key=lambda pair: (pair[0], not pair[1].obstacle), reverse=True)
    odd = [
        release for place, release in ranked if place is None and not _looks_older(release.version, current)
    ]
    return [release for _, release in later], odd


def _looks_older(version: str, current: str) -> bool:
    numbers = _numbers(version)
    return bool(numbers) and numbers <= _numbers(current)


def flaw_of(release: Release, current: str, is_named: bool) -> str:
    """Why a release should not be packaged, or "". Naming it with `--to` overrides mere doubts."""
    if release.is_yanked:
        return YANKED
    if release.obstacle or is_named:
        return release.obstacle
    standard = _standard(release.version)
    if standard and standard.is_prerelease:
        return "it is a pre-release"
    if release.doubt or (standard and standard.local):
        return release.doubt or "it is a local version"
    if release.tag and _numbers(release.version)[0] >= _FIRST_YEAR and _numbers(current)[0] < _FIRST_YEAR / 2:
        return "its tag looks like a date, and the current one does not"
    return ""


def ruled_out(subject: Subject, version: str, settings: Settings) -> str:
    """The setting by which a feedstock does not take a version, if there is one."""
    ignored = [
        versions
        for pattern, ranges in settings.bump_ignore.items()
        for versions in ranges
        if fnmatchcase(subject.name, pattern)
    ]
    if any(admits(versions, version.replace("-", "_")) for versions in ignored):
        return "bump-ignore lists it"
    updates = subject.sweep.forge_config["bot"]["version_updates"]
    if updates["skip"].is_set or version in updates["exclude"].texts:
        return "conda-forge.yml excludes it"
    limits = [step for pattern, step in settings.bump_step.items() if fnmatchcase(subject.name, pattern)]
    step = step_between(subject.spelled, version)
    if limits and STEPS.index(step) > STEPS.index(limits[-1]):
        return f"it is a {step} step, and bump-step is {limits[-1]}"
    return ""
