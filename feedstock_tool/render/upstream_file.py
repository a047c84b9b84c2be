"""What a render found on the network, kept so that the next one gives the same recipe without it."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec

from feedstock_tool.convert.evidence import Evidence, Finding, Kind
from feedstock_tool.convert.facts import Facts
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text
from feedstock_tool.project.model import Project, parsed
from feedstock_tool.upstream.releases import IndexRelease, ReleaseFile

FORMAT = 1
UPSTREAM = ".feedstock-tool/upstream.json"
_MAX_BYTES = 50_000_000  # it holds the downloaded patches
# The fields of a `Project` that are stored in the form of PEP 508, with their keys.
_AS_TEXTS = {"dependencies": "requires", "build_dependencies": "build_requires"}
_LEFT_OUT_IF_EMPTY = ("empty_extras", "unknown", "is_one_outcome", "varies", "computed")
_TABLES = ("sha256", "patches", "versions", "channel", "wrong", "extras", "namesakes")


class _Finding(msgspec.Struct):
    kind: str
    value: str
    file: str
    line: int


class _Survey(msgspec.Struct):
    version: int
    findings: list[_Finding]


class _Release(msgspec.Struct):
    project: str
    version: str
    requires_python: str
    is_yanked: bool
    files: dict[str, str]  # the algorithm and the digest of each, with a space between them


class _Record(msgspec.Struct, rename={"project_source": "project-source"}):
    """The content of upstream.json."""

    sha256: dict[str, str] = {}
    patches: dict[str, str] = {}
    versions: dict[str, str] = {}
    channel: dict[str, bool] = {}
    wrong: dict[str, str] = {}
    extras: dict[str, str] = {}
    namesakes: dict[str, str] = {}
    project: dict[str, Any] | None = None
    project_source: str = ""
    survey: _Survey | None = None
    release: _Release | None = None


def upstream_content(facts: Facts) -> bytes | None:
    record: dict[str, object] = {name: dict(getattr(facts, name)) for name in _TABLES if getattr(facts, name)}
    if facts.project and facts.project_key != ".":  # a local source is read anew each time
        record |= {"project": _stored_project(facts.project), "project-source": facts.project_key}
        if facts.evidence:
            findings = list(map(asdict, facts.evidence.findings))
            record["survey"] = {"version": facts.evidence.version, "findings": findings}
    if facts.release:
        files = {file.name: " ".join(file.checksum or ()) for file in facts.release.files}
        record["release"] = asdict(facts.release) | {"files": files}
    return (json.dumps({"format": FORMAT, **record}, indent=2) + "\n").encode() if record else None


def stored_facts(folder: Path) -> Facts:
    path = folder / UPSTREAM
    if not path.exists():
        return Facts()
    try:
        record = json.loads(read_text(path, _MAX_BYTES))
        if record["format"] > FORMAT:
            raise ToolError(
                "a newer feedstock-tool wrote this feedstock", Location(path), "upgrade feedstock-tool"
            )
        stored = msgspec.convert(record, _Record)
        project = None if stored.project is None else _project(stored.project)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError):
        help = "restore it from git, or delete it and render with a network"
        raise ToolError("the feedstock's record of its upstream is damaged", Location(path), help) from None
    return Facts(
        **{name: getattr(stored, name) for name in _TABLES},
        project=project,
        project_key=stored.project_source,
        evidence=_evidence(stored.survey) if stored.survey else None,
        release=_release(stored.release) if stored.release else None,
    )


def _stored_project(project: Project) -> dict[str, object]:
    stored: dict[str, object] = {}
    for name, value in ((field.name, getattr(project, field.name)) for field in fields(project)):
        if name in _AS_TEXTS:
            stored[_AS_TEXTS[name]] = list(map(str, value))
        elif value or name not in _LEFT_OUT_IF_EMPTY:
            stored[name] = value
    return stored


def _project(stored: dict[str, Any]) -> Project:
    lists = {name: parsed(msgspec.convert(stored.get(key, []), list[str])) for name, key in _AS_TEXTS.items()}
    return msgspec.convert(
        stored | {name: list(map(asdict, listed)) for name, listed in lists.items()}, Project
    )


def _evidence(survey: _Survey) -> Evidence:
    """A kind of finding that only another release knows is passed over."""
    known = (found for found in survey.findings if found.kind in list(Kind))
    return Evidence(tuple(Finding(Kind(f.kind), f.value, f.file, f.line) for f in known), survey.version)


def _release(stored: _Release) -> IndexRelease:
    digests = {name: text.partition(" ") for name, text in stored.files.items()}
    files = (
        ReleaseFile(name, (kind, digest) if digest else None) for name, (kind, _, digest) in digests.items()
    )
    return IndexRelease(
        stored.project, stored.version, tuple(files), stored.requires_python, stored.is_yanked
    )
