"""Reads a project from the files of a source or of a wheel. Each kind of file has a module."""

import configparser
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from packaging.utils import canonicalize_name

from feedstock_tool.archives import Tree, below, with_links_followed
from feedstock_tool.credentials import without_credentials
from feedstock_tool.project.licenses import license_files_in, license_in
from feedstock_tool.project.model import Dependency, Project
from feedstock_tool.project.modules import imports_another_project, modules_of
from feedstock_tool.project.readers.generated import core_metadata, info_folder
from feedstock_tool.project.readers.poetry import poetry
from feedstock_tool.project.readers.pyproject import backend_of, pyproject
from feedstock_tool.project.readers.setuptools import extensions, setup_cfg, setup_py
from feedstock_tool.project.readers.statement import Computed, Listed, Statement

_Value = TypeVar("_Value")
_GENERATED = {core_metadata: "the metadata", info_folder: "the metadata"}
_WRITTEN = {
    pyproject: "pyproject.toml",
    poetry: "pyproject.toml",
    setup_py: "setup.py",
    setup_cfg: "setup.cfg",
    extensions: "setup.py",
}
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, RecursionError, configparser.Error)
_WITHOUT_SETUPTOOLS = re.compile(
    r"hatchling|flit|poetry|pdm|maturin|mesonpy|scikit_build_core\.build|uv_build"
)
_BINARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd)$")


def read_project(source: Tree, folder: str = "", is_edited: bool = False) -> Project:
    """The project in a folder of a source, or in a wheel. The first file that has a field decides it.

    What a build has generated comes first, unless the source `is_edited` since.
    """
    source = with_links_followed(source)
    tree = below(source, folder)
    statements = list(_statements(tree, is_edited))

    def first(field: Callable[[Statement], _Value]) -> _Value:
        return next(filter(None, map(field, statements)), field(Statement()))

    required, unknown = _dependencies(statements)
    optional = next((s.optional for s in statements if isinstance(s.optional, tuple)), ())
    dependencies = tuple(dict.fromkeys([*required, *optional]))
    own = [f"{folder}/{name}".lstrip("/") for name in license_files_in(tree)]
    license_files = tuple(own or license_files_in(source))
    name, compiles = first(lambda s: s.name), first(lambda s: s.compiles)
    modules = modules_of(name, tree, first(lambda s: s.modules), compiles)
    if not dependencies:  # A plugin in a namespace may leave its host program unnamed.
        modules = tuple(m for m in modules if "." not in m or not imports_another_project(m, tree))
    script = next((s.required for s in statements if isinstance(s.required, Computed)), None)
    script = None if unknown or any(s.is_final for s in statements) else script
    extras = {canonicalize_name(extra) for extra in first(lambda s: s.extras) if extra}
    return Project(
        name,
        first(lambda s: s.version),
        first(lambda s: s.summary),
        without_credentials(first(lambda s: s.home)),
        first(lambda s: s.license) or license_in(source, license_files),
        license_files,
        first(lambda s: s.requires_python),
        dependencies,
        first(lambda s: s.build_dependencies),
        first(lambda s: s.entry_points),
        modules,
        compiles,
        has_binaries=any(_BINARY.search(name) and not name.startswith("test") for name in tree),
        has_own_backend=first(lambda s: s.has_own_backend),
        empty_extras=tuple(sorted(extras - {found.group for found in dependencies})),
        unknown=unknown,
        is_one_outcome=script is not None,
        varies=script.why if script and script.by_machine else "",
        computed=first(lambda s: s.computed),
    )


def is_project(tree: Tree) -> bool:
    """Whether pip could install a tree. A pyproject.toml that only configures tools does not count."""
    return any(statement.is_description for statement in _statements(tree, True))


def damage_in(tree: Tree) -> str:
    """Which of a project's files cannot be parsed, and why; or nothing."""
    return next((s.required.why for s in _statements(tree, True) if isinstance(s.required, _Malformed)), "")


def _statements(tree: Tree, is_edited: bool) -> Iterator[Statement]:
    """What each file says. One that the project's backend does not read is a leftover, and says nothing."""
    backend, ignored = backend_of(tree), list[Callable[[Tree], Statement]]()
    if _WITHOUT_SETUPTOOLS.match(backend):
        ignored += [setup_py, setup_cfg, extensions]
    if not backend.startswith("poetry") and (backend or "setup.py" in tree):
        ignored.append(poetry)
    for reader, file in (_WRITTEN | _GENERATED if is_edited else _GENERATED | _WRITTEN).items():
        try:
            yield Statement() if reader in ignored else reader(tree)
        except MALFORMED as error:
            cause = str(error).partition("\n")[0][:100]
            yield Statement(required=_Malformed(f"{file} cannot be read: {cause}"))


class _Malformed(Computed):
    """A file that may have listed the dependencies."""


def _dependencies(statements: Sequence[Statement]) -> tuple[tuple[Dependency, ...], str]:
    """The first list that a file gives, and why it may be incomplete."""
    said: list[Listed] = [statement.required for statement in statements if statement.required is not None]
    computed = next((listed for listed in said if isinstance(listed, Computed)), None)
    for statement in statements:
        if isinstance(statement.required, tuple):
            # setup.py overrides setup.cfg, but what a build has generated holds the outcome.
            is_overridden = (
                computed is said[0] and not isinstance(computed, _Malformed) and statement.is_description
            )
            return statement.required, computed.why if computed and is_overridden else ""
    is_described = any(statement.is_description for statement in statements)
    return (), computed.why if computed else "" if is_described else "no file lists them"
