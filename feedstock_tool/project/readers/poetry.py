"""Poetry's own table in pyproject.toml. Its library is slow to import, and few projects need it."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name
from poetry.core.constraints.version import parse_constraint
from poetry.core.factory import Factory
from poetry.core.version.helpers import format_python_constraint

from feedstock_tool.archives import Tree
from feedstock_tool.project.licenses import named_license
from feedstock_tool.project.model import Dependency, parsed
from feedstock_tool.project.readers.pyproject import at
from feedstock_tool.project.readers.statement import Statement, file_text, scripts, text


def poetry(tree: Tree) -> Statement:
    tools = at(tomllib.loads(file_text(tree, "pyproject.toml")), "tool")
    table = at(tools, "poetry")
    listed = dict(at(table, "dependencies")) | at(table, "group.main.dependencies")
    python = listed.pop("python", "")
    commands = {
        name: entry.get("callable") or (entry.get("type") == "console" and entry.get("reference"))
        if isinstance(entry, dict)
        else entry
        for name, entry in at(table, "scripts").items()
    }
    extras = {extra: list(map(canonicalize_name, names)) for extra, names in at(table, "extras").items()}
    found = tuple(found for name, entry in listed.items() for found in _dependencies(name, entry, extras))
    is_placeholder = at(tools, "poetry-dynamic-versioning.enable")
    return Statement(
        text(table.get("name")),
        "" if is_placeholder else text(table.get("version")),
        text(table.get("description")),
        text(table.get("homepage") or table.get("repository")),
        named_license(table.get("license")),
        _pythons(python) if python not in ("", "*") else "",
        required=found if listed else None,
        extras=tuple(extras),
        entry_points=scripts(commands),
        compiles=isinstance(build := table.get("build"), str) or "script" in (build or ()),
        is_description="name" in table,
    )


def _pythons(versions: str) -> str:
    return format_python_constraint(parse_constraint(versions))


def _dependencies(name: str, entries: Any, extras: Mapping[str, Sequence[str]]) -> Iterator[Dependency]:
    """One for each range of Pythons that has its own bound, and for each extra that lists it."""
    for entry in entries if isinstance(entries, list) else [entries]:
        table = {"version": entry} if isinstance(entry, str) else dict(entry)
        address = "".join(table.pop(key, "") for key in ("git", "url", "path", "file"))
        requirement = Factory.create_dependency(name, {"version": "*", **table}).to_pep_508()
        groups = [extra for extra, names in extras.items() if canonicalize_name(name) in names]
        for group in groups or ([] if table.get("optional") else [""]):
            yield from (
                replace(found, address=address and _as_url(address)) for found in parsed([requirement], group)
            )


def _as_url(address: str) -> str:
    return address if "://" in address else f"file://{address}"
