"""What a Python project's source says of itself. None of its code is run."""

import re
from dataclasses import dataclass, fields
from typing import Any

from feedstock_tool.files import MAX_FILE_BYTES
from feedstock_tool.upstream.archives import Tree, below
from feedstock_tool.upstream.licenses import license_of_text, named_license
from feedstock_tool.upstream.modules import imports_another_project, modules_of

_LICENSE_FILE = re.compile(r"(?i)(\w+[.-])?((un)?licen[cs]e|copying|notice)([._-][\w.-]*)?(?<!\.py)")
_BINARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd)$")


@dataclass(frozen=True)
class Project:
    name: str = ""
    version: str = ""
    summary: str = ""
    home: str = ""
    license: str = ""  # an SPDX expression
    license_files: tuple[str, ...] = ()  # from the top of the source
    requires_python: str = ""
    requires: tuple[str, ...] = ()
    build_requires: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    compiles: bool = False  # its build files name an extension
    has_binaries: bool = False
    has_own_backend: bool = False  # it builds itself, so its dependencies are needed in the build


def read_project(source: Tree, folder: str = "", is_edited: bool = False) -> Project:
    """The project in a folder of a source, or in a wheel. The first file that has a field decides it."""
    from feedstock_tool.upstream import metadata  # slow to import, and of no use offline

    tree = below(source, folder)
    found: dict[str, Any] = {}
    for said in metadata.statements(tree, is_edited):
        said["license"] = named_license(said.get("license"))
        for field in fields(Project):
            value = said.get(field.name)
            if isinstance(value, list | tuple):
                value = tuple(item for item in value if isinstance(item, str))
            if value and type(value) is type(field.default):
                found.setdefault(field.name, value)
    own = [f"{folder}/{name}".lstrip("/") for name in _license_files(tree)]
    license_files = tuple(own or _license_files(source))
    modules = modules_of(found.get("name", ""), tree, found.get("modules", ()), "compiles" in found)
    if "requires" not in found:  # A plugin in a namespace may leave its host program unnamed.
        modules = tuple(
            name for name in modules if "." not in name or not imports_another_project(name, tree)
        )
    derived: dict[str, Any] = {
        "license": found.get("license") or _license_in(source, license_files),
        "license_files": license_files,
        "modules": modules,
        "has_binaries": any(_BINARY.search(name) and not name.startswith("test") for name in tree),
    }
    return Project(**found | derived)


def _license_in(source: Tree, names: tuple[str, ...]) -> str:
    """The licence of the one licence file at the top, by its wording."""
    depth = min((name.count("/") for name in names), default=0)
    top = [source[name] for name in names if name.count("/") == depth and "notice" not in name.lower()]
    if len(top) != 1 or top[0].size > MAX_FILE_BYTES:
        return ""
    return license_of_text(b"".join(top[0].chunks()).decode(errors="replace"))


def is_license_file(name: str) -> bool:
    return _LICENSE_FILE.fullmatch(name) is not None


def _license_files(tree: Tree) -> list[str]:
    def is_license(name: str) -> bool:
        place, _, file = name.rpartition("/")
        if re.fullmatch(r"(?i)licenses|[^/]+\.dist-info/licenses(/.*)?", place):
            return True
        return (
            re.fullmatch(r"([^/]+\.dist-info)?", place) is not None
            and _LICENSE_FILE.fullmatch(file) is not None
        )

    found = sorted(name for name, member in tree.items() if member.kind != "directory" and is_license(name))
    return found if any("notice" not in name.lower() for name in found) else []
