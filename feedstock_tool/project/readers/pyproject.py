"""pyproject.toml: its standard tables, and what the backends add to them."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from feedstock_tool.archives import Tree
from feedstock_tool.project.licenses import classified_license, named_license
from feedstock_tool.project.model import parsed
from feedstock_tool.project.readers.statement import (
    Computed,
    Listed,
    Statement,
    assigned_version,
    file_text,
    home,
    lines,
    listed_in,
    scripts,
    text,
    together,
    version_of_attribute,
)

Table = Mapping[str, Any]
_NATIVE_BACKENDS = re.compile(r"maturin|mesonpy|scikit_build|sipbuild|py_build_cmake|cmeel")


def at(table: Any, path: str) -> Any:
    """The value under a dotted path of keys, or an empty table."""
    for key in path.split("."):
        table = table.get(key, {}) if isinstance(table, dict) else {}
    return table


def backend_of(tree: Tree) -> str:
    """The name of the build backend, which is setuptools too where another one is told to run that."""
    with suppress(ValueError, RecursionError):
        document = tomllib.loads(file_text(tree, "pyproject.toml"))
        is_run = at(document, "tool.pdm.build.run-setuptools")
        return "setuptools" if is_run else text(at(document, "build-system.build-backend"))
    return ""


def pyproject(tree: Tree) -> Statement:
    document = tomllib.loads(content := file_text(tree, "pyproject.toml"))
    project, system, tools = (at(document, name) for name in ("project", "build-system", "tool"))
    backend, license = text(system.get("build-backend")), project.get("license")
    # These backends ask for a further package once they have read their own table.
    asked_for = {
        "setuptools": at(tools, "pdm.build.run-setuptools"),
        "setuptools-scm": "setuptools_scm" in str(at(tools, "scikit-build.metadata.version.provider")),
    }
    hatch = at(tools, "hatch.build")
    hatch_tables = [hatch, at(hatch, "targets.wheel")]
    hatch_tables += [hook for table in hatch_tables for hook in at(table, "hooks").values()]
    for_hooks = [
        entry
        for table in hatch_tables
        if table.get("enable-by-default", True)
        for entry in at(table, "dependencies")
    ]
    legacy = at(tools, "flit.metadata")
    groups = {
        extra: listed_in(tree, lines(entry["file"]), extra)
        for extra, entry in at(tools, "setuptools.dynamic.optional-dependencies").items()
    } | {extra: parsed(texts, extra) for extra, texts in at(project, "optional-dependencies").items()}
    return Statement(
        text(project.get("name") or legacy.get("dist-name") or legacy.get("module")),
        text(project.get("version")) or (_dynamic_version(tree, project, tools, backend) if project else ""),
        text(project.get("description")),
        home(at(project, "urls")),
        named_license(license.get("text") if isinstance(license, dict) else license)
        or classified_license(project.get("classifiers", ())),
        text(project.get("requires-python")),
        required=_required(tree, project, tools, backend),
        optional=together(groups.values()) if groups else None,
        extras=tuple(extra for extra, listed in groups.items() if not isinstance(listed, Computed)),
        build_dependencies=parsed(
            [*system.get("requires", ()), *filter(asked_for.get, asked_for), *for_hooks]
        ),
        entry_points=scripts(at(project, "scripts"), at(project, "gui-scripts")),
        compiles=bool(_NATIVE_BACKENDS.match(backend) or "ext-modules" in content),
        has_own_backend="backend-path" in system and not system.get("requires"),
        is_description=bool(project or legacy),
    )


def _required(tree: Tree, project: Table, tools: Table, backend: str) -> Listed:
    if "dependencies" in project:
        return parsed(project["dependencies"])
    hook = at(tools, "hatch.metadata.hooks.requirements_txt")
    if (
        files := at(tools, "setuptools.dynamic.dependencies.file")
        or hook.get("files")
        or hook.get("filename")
    ):
        return listed_in(tree, lines(files))
    if legacy := at(tools, "flit.metadata"):
        return parsed(legacy.get("requires", ()))
    is_left = "dependencies" in project.get("dynamic", ()) or re.match("poetry|$", backend)
    if project and not is_left:
        return ()
    has_own_reader = re.match(r"setuptools|poetry|pbr|$", backend) is not None
    if not has_own_reader and (not project or "dependencies" in project.get("dynamic", ())):
        return Computed(f"pyproject.toml leaves them to {backend}")
    return None


def _found_by(pattern: str, source: str) -> str:
    with suppress(re.error):
        groups = found.groupdict() if (found := re.search(pattern, source, re.MULTILINE)) else {}
        return next(iter(groups.values())) or "" if len(groups) == 1 else ""
    return ""


def _dynamic_version(tree: Tree, project: Table, tools: Table, backend: str) -> str:
    """The version, where a backend is told to take it from a literal in some file."""
    of_setuptools = at(tools, "setuptools.dynamic.version")
    if "attr" in of_setuptools:
        return version_of_attribute(tree, of_setuptools["attr"])
    if "file" in of_setuptools:
        return "".join(file_text(tree, name) for name in lines(of_setuptools["file"])).strip()
    for table in (
        at(tools, "hatch.version"),
        at(tools, "pdm.version"),
        at(tools, "scikit-build.metadata.version"),
    ):
        source = file_text(tree, text(table.get("path") or table.get("input")))
        if source and table.get("source", "file") in ("file", "regex", "code"):
            if pattern := text(table.get("pattern") or table.get("regex")):
                return _found_by(pattern, source)
            return assigned_version(source) or assigned_version(source, "VERSION")
    if backend.startswith("flit_core"):
        module = at(tools, "flit.module").get("name") or project["name"].replace("-", "_")
        return version_of_attribute(tree, f"{module}.__version__")
    if backend == "maturin":
        manifest = file_text(tree, at(tools, "maturin").get("manifest-path", "Cargo.toml"))
        return text(at(tomllib.loads(manifest), "package.version"))
    if backend == "mesonpy":
        found = re.search(r"\bproject\([^)]*?\bversion\s*:\s*'(\d[^']*)'", file_text(tree, "meson.build"))
        return found[1] if found else ""
    return ""
