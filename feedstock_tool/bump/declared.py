"""What one release of a Python project declares."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

from feedstock_tool.names import canonical
from feedstock_tool.upstream.archives import Tree
from feedstock_tool.upstream.project import Project, read_project

Listed = Mapping[str, Sequence[Requirement]]  # by a project's canonical name; markers may split an entry


@dataclass(frozen=True)
class Declaration:
    project: Project
    version: str
    run: Listed
    optional: Listed  # what only extras need
    build: Listed
    is_complete: bool  # false where its requirements may be computed by code, which is not run


def declaration_in(tree: Tree) -> Declaration:
    from feedstock_tool.upstream.metadata import written_in  # slow to import

    project, written = read_project(tree), written_in(tree)
    requirements = _parsed([*project.requires, *written.optional])
    run = [r for r in requirements if "extra" not in str(r.marker)]
    return Declaration(
        project,
        written.version or project.version,
        _by_name(run),
        _by_name(r for r in requirements if r not in run),
        _by_name(_parsed(project.build_requires)),
        bool(project.requires) or written.lists_all,
    )


def _parsed(texts: Iterable[str]) -> list[Requirement]:
    found = []
    for text in texts:
        with suppress(InvalidRequirement):
            found.append(Requirement(text))
    return list(dict.fromkeys(found))


def _by_name(requirements: Iterable[Requirement]) -> Listed:
    found: dict[str, list[Requirement]] = {}
    for requirement in requirements:
        found.setdefault(canonical(requirement.name), []).append(requirement)
    return found
