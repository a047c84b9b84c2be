"""The files that a build has generated: PKG-INFO, a wheel's METADATA, and the folder beside them."""

import re

from packaging.metadata import parse_email

from feedstock_tool.archives import Tree
from feedstock_tool.project.licenses import classified_license, named_license
from feedstock_tool.project.model import Dependency, parsed
from feedstock_tool.project.readers.statement import (
    SCRIPT_GROUPS,
    Statement,
    home,
    in_section,
    ini,
    lines,
    scripts,
    text,
)

_METADATA = r"PKG-INFO|[^/]+\.dist-info/METADATA"
_INFO_FOLDER = r"((src|lib|python)/)?[^/]+\.(egg|dist)-info/"


def _text(tree: Tree, pattern: str) -> str:
    """The shallowest file whose name matches."""
    matches = re.compile(pattern).fullmatch
    name = min(filter(matches, tree), key=lambda name: (name.count("/"), name), default=None)
    return "" if name is None else tree[name].text()


def core_metadata(tree: Tree) -> Statement:
    raw, _ = parse_email(_text(tree, _METADATA))
    said = {key: text(value) for key, value in raw.items() if value != "UNKNOWN"}
    listed = parsed(raw.get("requires_dist", ()))
    # Before version 2.2, an sdist's PKG-INFO did not have to list them.
    lists_all = "PKG-INFO" not in tree or (
        not re.match(r"1\.|2\.[01]|$", said.get("metadata_version", ""))
        and "requires-dist" not in map(str.lower, raw.get("dynamic", ()))
    )
    is_listed = listed or (raw and lists_all)
    return Statement(
        said.get("name", ""),
        said.get("version", ""),
        said.get("summary", ""),
        said.get("home_page") or home(raw.get("project_urls", {})),
        named_license(said.get("license_expression") or said.get("license"))
        or classified_license(raw.get("classifiers", ())),
        said.get("requires_python", "").strip("\"'"),  # older setuptools passed on the quotes of setup.cfg
        required=listed if is_listed else None,
        optional=() if is_listed else None,
        extras=tuple(raw.get("provides_extra", ())),
        is_final=bool(raw) and lists_all,
    )


def info_folder(tree: Tree) -> Statement:
    """Without PKG-INFO beside it, such a folder is what some earlier build has left, and says nothing."""
    if not _text(tree, _METADATA):
        return Statement()
    listed: list[Dependency] = []
    heading = ""
    for line in lines(_text(tree, _INFO_FOLDER + r"requires\.txt")):
        if line.startswith("["):
            heading = line.strip("[]")
        else:
            listed += in_section(heading, [line])
    is_listed = listed or _text(tree, _INFO_FOLDER + r"SOURCES\.txt")
    groups = ini(_text(tree, _INFO_FOLDER + r"entry_points\.txt"))
    return Statement(
        required=tuple(listed) if is_listed else None,
        optional=() if is_listed else None,
        entry_points=scripts(*(groups.get(group, {}) for group in SCRIPT_GROUPS)),
        modules=tuple(lines(_text(tree, _INFO_FOLDER + r"top_level\.txt"))),
    )
