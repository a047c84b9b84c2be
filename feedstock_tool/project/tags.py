"""The version that git's tags give a project, where its build asks git for one."""

import re
from collections.abc import Collection
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from feedstock_tool.archives import Tree
from feedstock_tool.files import read_table
from feedstock_tool.names import canonical
from feedstock_tool.project.model import Project

_PLAIN_PREFIX = r"((release|rel|version|ver)s?[-_/.]?)?v?\.?"
_AFTER_A_RELEASE = {"post-release": "{}.post{}", "no-guess-dev": "{}.post1.dev{}", "only-version": "{}"}


class Tag(NamedTuple):
    version: Version
    prefix: str  # what stands before the version in its name


def own_tags(names: Collection[str], own_names: Collection[str]) -> dict[str, Tag]:
    """The tags of a project's releases: those that begin with one of its names, or else the plain ones."""
    starts = "|".join(re.escape(canonical(name)).replace(r"\-", "[-_.]") for name in own_names if name)
    for prefixes in (rf"({starts or '(?!)'})[-_/@=]*v?", _PLAIN_PREFIX):
        found = {}
        for name in names:
            try:
                if parts := re.fullmatch(rf"(?P<prefix>{prefixes})(?P<version>\d.*)", name, re.IGNORECASE):
                    found[name] = Tag(Version(parts["version"]), parts["prefix"])
            except InvalidVersion:
                continue
        if found:
            return found
    return {}


def asks_git(project: Project, tree: Tree) -> bool:
    """Whether the project's build takes its version from tags."""
    table = read_table("names")
    plugins = {*table["version-variables"], *table["version-from-repository"]}
    is_named = not plugins.isdisjoint(found.name for found in project.build_dependencies)
    script = tree["setup.py"].text() if "setup.py" in tree else ""
    is_used = re.search(r"use_scm_version|versioneer|\bgit\W{1,4}describe\b", script)
    return not project.version and (is_named or bool(is_used))


def version_after(tag: Version | None, distance: int, commit: str, tree: Tree) -> str:
    """The version some commits after a tag, as setuptools-scm spells it with the project's settings."""
    if tag and not distance:
        return str(tag)
    settings = "".join(tree[name].text() for name in ("pyproject.toml", "setup.py") if name in tree)
    last = Version((tag or Version("0.0")).public)
    form = next((form for name, form in _AFTER_A_RELEASE.items() if name in settings), None)
    if form and not (last.is_postrelease or last.is_devrelease):
        public = form.format(last, distance)
    elif last.is_devrelease:
        public = f"{str(last).partition('.dev')[0]}.dev{distance}"
    else:
        public = re.sub(r"\d+$", lambda number: f"{int(number[0]) + 1}.dev{distance}", str(last))
    return public if "no-local-version" in settings else f"{public}+g{commit[:9]}"


def normal_version(text: str) -> str:
    """A version as a built package spells it, or nothing if the text is none."""
    try:
        return str(Version(text))
    except InvalidVersion:
        return ""
