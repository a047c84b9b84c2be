"""A folder of source code as git sees it: its files without the ignored ones, its commit and its version."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from feedstock_tool.archives import MAX_MEMBERS, BadArchive, Member, Tree, below
from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.project.model import Project
from feedstock_tool.project.tags import TaggedVersion, asks_git, normal_version, release_tags, tagging_of
from feedstock_tool.settings import SETTINGS_FILE
from feedstock_tool.upstream.git_remotes import run_git

# A folder that holds one of these is a feedstock or a channel, which may lie in the project's own repository.
_OURS = ("/.feedstock-tool/origin.json", "/noarch/repodata.json")
_ENVIRONMENTS = ("/pyvenv.cfg", "/conda-meta/history")
# What setuptools leaves in a project's folder. It would package the stale files there again.
_LEFT_BY_A_BUILD = re.compile(r"((?:.*/)?)build/(?:lib|(?:lib|temp|bdist)\.[^/]+)/")


def _git(folder: Path, *arguments: str) -> str:
    return run_git(folder, f"read {folder} with git", "-c", "core.fsmonitor=false", *arguments)


def _is_repository(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").exists()


def _entries(listing: str) -> list[str]:
    return list(filter(None, listing.split("\0")))


@dataclass(frozen=True)
class WorkingTree:
    """`history` is the repository whose tags count, if that is not the folder's own."""

    folder: Path
    history: Path | None = None

    @cached_property
    def top(self) -> Path | None:
        """The root of the repository that this folder lies in, unless it is ignored or an untracked sdist."""
        folder = self.folder.resolve()
        top = next((place for place in (folder, *folder.parents) if _is_repository(place)), None)
        untracked = [] if (folder / "PKG-INFO").exists() else ["--cached", "--others", "--exclude-standard"]
        return top if top and (top == folder or _git(folder, "ls-files", "-z", *untracked)) else None

    @cached_property
    def _listed(self) -> list[str]:
        options = ["ls-files", "-z", "--cached", "--others", "--exclude=__pycache__/"]
        if self.top:  # where a stray PKG-INFO would tell of an earlier version
            listing = _git(self.folder, *options, "--exclude-standard", "--exclude=PKG-INFO")
        else:  # An sdist's .gitignore may name a generated file that the sdist needs.
            options += [] if (self.folder / "PKG-INFO").exists() else ["--exclude-standard"]
            with tempfile.TemporaryDirectory() as empty:
                _git(Path(empty), "init", "--quiet", "--bare")
                listing = _git(self.folder, f"--git-dir={empty}", "--work-tree=.", *options)
        return sorted({name.rstrip("/") for name in _entries(listing)})

    @cached_property
    def _left_out(self) -> tuple[str, ...]:
        """The folders that are no part of the source. A channel that git tracks is some test's data."""
        ends = [
            (name, end) for name in self._listed for end in (*_OURS, *_ENVIRONMENTS) if name.endswith(end)
        ]
        built = [
            found
            for found in map(_LEFT_BY_A_BUILD.match, self._listed)
            if found
            and any((self.folder / found[1] / name).exists() for name in ("setup.py", "pyproject.toml"))
        ]
        tracked = (
            set(_entries(_git(self.folder, "ls-files", "-z"))) if self.top and (ends or built) else set()
        )
        return (
            *(name.removesuffix(end) + "/" for name, end in ends if end == _OURS[0] or name not in tracked),
            *{found[0] for found in built} - {found[0] for found in built if found.string in tracked},
        )

    def _is_wanted_submodule(self, path: Path) -> bool:
        if not self.top or not (self.top / ".gitmodules").is_file():
            return False
        listing = _git(self.top, "config", "--file=.gitmodules", "-z", "--list")
        settings = dict(entry.partition("\n")[::2] for entry in _entries(listing))
        own = path.resolve().relative_to(self.top).as_posix()
        keys = (key.removesuffix(".path") for key, value in settings.items() if value == own)
        return any(settings.get(f"{key}.update") != "none" for key in keys)

    @cached_property
    def names(self) -> list[str]:
        """The paths of its files and links, with those of its submodules."""
        found = []
        for name in self._listed:
            path = self.folder / name
            if name.startswith(self._left_out) or name == SETTINGS_FILE:
                continue
            if path.is_symlink() or path.is_file():
                found.append(name)
            elif _is_repository(path):
                found += (f"{name}/{inner}" for inner in WorkingTree(path).names)
            elif self._is_wanted_submodule(path):
                help = "run `git submodule update --init --recursive`"
                raise ToolError(f"the submodule {shown(path)} is not checked out", help=help)
        if len(found) > MAX_MEMBERS:
            raise BadArchive(f"the source has more than the limit of {MAX_MEMBERS:,} files")
        return found

    def tree(self) -> Tree:
        def content(path: Path) -> Iterator[bytes]:
            yield os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()

        paths = {name: self.folder / name for name in self.names}
        return {
            name: Member(
                "symlink" if path.is_symlink() else "regular", path.lstat().st_size, partial(content, path)
            )
            for name, path in paths.items()
        }

    def copy_to(self, target: Path) -> Path:
        for name in self.names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.folder / name, target / name, follow_symlinks=False)
        return target

    @property
    def _own_paths(self) -> list[str]:
        return ["--", ".", *(f":(exclude,literal){name}" for name in (*self._left_out, SETTINGS_FILE))]

    @cached_property
    def commit(self) -> str:
        """The commit that is checked out; empty outside a repository, and before its first commit."""
        return _git(self.folder, "rev-parse", "--revs-only", "HEAD") if self.top else ""

    def changes(self) -> list[str]:
        """The files that differ from the commit, or that it lacks."""
        if not self.top:
            return []
        options = ["--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=none", "--no-renames"]
        status = _git(self.folder, "--no-optional-locks", "status", *options, *self._own_paths)
        own = self.folder.resolve().relative_to(self.top)
        entries = ((entry[:2], Path(entry[3:]).relative_to(own).as_posix()) for entry in _entries(status))
        listed = set(self._listed)
        return [name for state, name in entries if state != "??" or name in listed]

    def tagged_version(self, project: Project, subfolder: str) -> TaggedVersion:
        """The version that the tags give.

        In a working tree, a commit that changes only its feedstock does not count. Otherwise committing a
        rendered recipe would outdate it.
        """
        if not self.commit:
            return TaggedVersion()
        git = partial(_git, self.history or self.folder)
        place, tagging = self.folder.resolve() / subfolder, tagging_of(below(self.tree(), subfolder))
        names = git("tag", "--merged", self.commit).split()
        tags = tagging.tags(names, [project.name, place.name], place != self.top)
        nearest = (
            git("describe", "--tags", "--abbrev=0", *(f"--match={t}" for t in tags), self.commit)
            if tags
            else ""
        )
        alike = git("tag", "--points-at", f"refs/tags/{nearest}^{{commit}}").split() if nearest else []
        tag = max((tags[name] for name in alike if name in tags), default=None)
        since = f"refs/tags/{nearest}..{self.commit}" if nearest else self.commit
        commits = git(
            "rev-list", since, *([] if self.history else ["--full-history", *self._own_paths])
        ).split()
        if commits and git("rev-parse", "--is-shallow-repository") == "true":
            return TaggedVersion()
        version = tagging.version_after(tag, len(commits), [*commits, self.commit][0])
        if nearest and place == self.top and not tagging.chooses_tags:
            later = git("tag", "--merged", self.commit, "--no-merged", f"refs/tags/{nearest}").split()
            if other := next(iter(release_tags(later)), None):
                return version._replace(doubt=f"the tag {other} is nearer than {nearest}")
        return version

    def version(self, project: Project, subfolder: str) -> str:
        """The version that its files or its tags settle, in the normal spelling; or else nothing."""
        if asks_git(project, below(self.tree(), subfolder)):
            return self.tagged_version(project, subfolder).text
        return normal_version(project.version)
