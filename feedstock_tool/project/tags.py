"""The version that git's tags give a project, where its build asks git for one."""

import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from feedstock_tool.archives import Tree
from feedstock_tool.files import read_table
from feedstock_tool.project.model import Project
from feedstock_tool.project.readers import MALFORMED
from feedstock_tool.project.readers.pyproject import at
from feedstock_tool.project.readers.setup_script import NotLiteral, Script
from feedstock_tool.project.readers.statement import file_text, ini, text

_PLAIN_PREFIX = r"((release|rel|version|ver)s?[-_/.]?)?v?\.?"
_ANY_PREFIX = r"[\w-]+-v?"  # which setuptools-scm accepts
_NEXT_RELEASE = "guess-next-dev"
_AFTER_A_RELEASE = {"post-release": "{}.post{}", "no-guess-dev": "{}.post1.dev{}", "only-version": "{}"}
_TABLES = (
    *("setuptools_scm", "hatch.version", "hatch.version.raw-options", "pdm.version", "versioneer"),
    *("poetry-dynamic-versioning", "uv-dynamic-versioning"),
)


class Tag(NamedTuple):
    version: Version
    prefix: str  # what stands before the version in its name


class TaggedVersion(NamedTuple):
    text: str = ""  # empty if the tags cannot tell
    prefix: str = "v"
    doubt: str = ""  # why the project's own build may give another


@dataclass(frozen=True)
class Tagging:
    """A project's settings for its version plugin, under setuptools-scm's names."""

    prefix: str | None = None
    regex: str = ""
    globs: tuple[str, ...] = ()
    fallback: str = ""
    scheme: str = _NEXT_RELEASE
    local_scheme: str = ""

    def tags(self, names: Collection[str], own_names: Collection[str], in_subfolder: bool) -> dict[str, Tag]:
        """The tags of the project's releases."""
        names = [name for name in names if any(fnmatchcase(name, glob) for glob in self.globs or ["*"])]
        if self.regex:
            with suppress(re.error):
                return _matching(names, re.compile(self.regex))
        if self.prefix is not None:
            return _with_prefix(names, re.escape(self.prefix))
        return own_tags(names, own_names, in_subfolder) or _with_prefix(names, _ANY_PREFIX)

    @property
    def chooses_tags(self) -> bool:
        return bool(self.regex or self.globs or self.prefix is not None)

    def version_after(self, tag: Tag | None, distance: int, commit: str) -> TaggedVersion:
        """The version some commits after a tag, as setuptools-scm spells it."""
        prefix = tag.prefix if tag else "v" if self.prefix is None else self.prefix
        if tag and not distance:
            return TaggedVersion(str(tag.version), prefix)
        last = Version((tag.version if tag else Version(normal_version(self.fallback) or "0.0")).public)
        if (form := _AFTER_A_RELEASE.get(self.scheme)) and not (last.is_postrelease or last.is_devrelease):
            public = form.format(last, distance)
        elif last.is_devrelease:
            public = f"{str(last).partition('.dev')[0]}.dev{distance}"
        else:
            public = re.sub(r"\d+$", lambda number: f"{int(number[0]) + 1}.dev{distance}", str(last))
        local = "" if self.local_scheme == "no-local-version" else f"+g{commit[:9]}"
        is_known = self.scheme in (_NEXT_RELEASE, *_AFTER_A_RELEASE)
        return TaggedVersion(public + local, prefix, "" if is_known else f"its scheme is {self.scheme}")


def tagging_of(tree: Tree) -> Tagging:
    options: dict[str, Any] = {}
    with suppress(*MALFORMED):
        options |= ini(file_text(tree, "setup.cfg"), ("=", ":")).get("versioneer", {})
    with suppress(*MALFORMED):
        tools = at(tomllib.loads(file_text(tree, "pyproject.toml")), "tool")
        for table in _TABLES:
            options |= {key.replace("-", "_"): value for key, value in at(tools, table).items()}
    with suppress(NotLiteral, SyntaxError, *MALFORMED):
        options |= Script(tree).argument("use_scm_version")
    command = options.get("git_describe_command") or at(options, "scm.git.describe_command") or ""
    words = " ".join(map(str, command)) if isinstance(command, list) else text(command)
    globs = [*re.findall(r"""--match[= ]['"]?([^\s'"]+)""", words), text(options.get("tag_filter"))]
    prefix = options.get("tag_prefix")
    if start := text(options.get("pattern_prefix")):
        prefix = f"{start}v"
    return Tagging(
        text(prefix).strip("'\"") if prefix is not None else None,
        text(options.get("tag_regex") or options.get("tag_pattern")),
        tuple(filter(None, globs)),
        text(options.get("fallback_version")),
        text(options.get("version_scheme")) or _NEXT_RELEASE,
        text(options.get("local_scheme")),
    )


def own_tags(names: Collection[str], own_names: Collection[str], in_subfolder: bool) -> dict[str, Tag]:
    """The plain tags, and those that begin with one of a project's names.

    A project in a subfolder may share its repository, so it takes plain ones only if it has no others.
    """
    starts = "|".join(
        re.escape(canonicalize_name(name)).replace(r"\-", "[-_.]") for name in own_names if name
    )
    named = _with_prefix(names, rf"({starts or '(?!)'})[-_/@=]*v?")
    return named if named and in_subfolder else named | _with_prefix(names, _PLAIN_PREFIX)


def release_tags(names: Collection[str]) -> dict[str, Tag]:
    """The tags that look like a release of some project."""
    return _with_prefix(names, f"{_PLAIN_PREFIX}|{_ANY_PREFIX}")


def _with_prefix(names: Collection[str], prefix: str) -> dict[str, Tag]:
    return _matching(names, re.compile(rf"(?:{prefix})(?P<version>\d.*)", re.IGNORECASE))


def _matching(names: Collection[str], pattern: re.Pattern[str]) -> dict[str, Tag]:
    group: str | int = "version" if "version" in pattern.groupindex else min(pattern.groups, 1)
    found = {}
    for parts in filter(None, map(pattern.match, names)):
        if normal_version(written := parts[group] or ""):
            start = parts.start(group) + written.startswith(("v", "V"))
            found[parts.string] = Tag(Version(written), parts.string[:start])
    return found


def archived_version(tree: Tree, project: Tree) -> TaggedVersion:
    """What `git archive` has written into .git_archival.txt, which a forge's tarball has in place of tags."""
    said = re.search(
        r"(?m)^describe-name: (\S+?)(?:-(\d+)-g([0-9a-f]+))?$", file_text(tree, ".git_archival.txt")
    )
    tagging = tagging_of(project)
    tag = tagging.tags([said[1]], (), False).get(said[1]) if said else None
    return tagging.version_after(tag, int(said[2] or 0), said[3] or "") if said and tag else TaggedVersion()


def asks_git(project: Project, tree: Tree) -> bool:
    """Whether the project's build takes its version from tags."""
    table = read_table("names")
    plugins = {*table["version-variables"], *table["version-from-repository"]}
    if not re.search(r"""source\s*=\s*["']scm["']""", file_text(tree, "pyproject.toml")):
        plugins.discard("pdm-backend")
    is_named = not plugins.isdisjoint(found.name for found in project.build_dependencies)
    script = file_text(tree, "setup.py")
    is_used = re.search(r"use_scm_version|versioneer|\bgit\W{1,4}describe\b", script)
    gives_its_own = re.search(r"\bversion\s*=", script) and not re.search(r"scm|version(eer|ingit)", script)
    return not project.version and bool(is_used or (is_named and not gives_its_own))


def normal_version(text: str) -> str:
    """A version as a built package spells it, or nothing if the text is none."""
    try:
        return str(Version(text))
    except InvalidVersion:
        return ""
