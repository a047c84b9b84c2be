"""Checks a commit of a repository out into the cache, with its submodules and with git's own logins."""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from feedstock_tool.diagnostics import ToolError, did_you_mean
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.git_remotes import run_git
from feedstock_tool.upstream.working_trees import WorkingTree

_BRANCH_OF_HEAD = "refs/remote-head"
_LOGIN_HELP = (
    "check the address; for a private repository, see that `git ls-remote ADDRESS` asks for no password"
)


def without_login(address: str) -> str:
    """The address as a recipe may hold it. With SSH, the user's name is part of the place, and no secret."""
    parts = urlsplit(address)
    login, at, host = parts.netloc.rpartition("@")
    user = f"{login.partition(':')[0]}{at}" if parts.scheme == "ssh" else ""
    return address.replace(parts.netloc, user + host, 1) if at else address


@dataclass(frozen=True)
class Repository:
    """`address` may hold a login, which is written nowhere."""

    address: str
    mirrors: Mapping[str, str]
    is_offline: bool = False

    @property
    def _plain(self) -> str:
        return without_login(self.address)

    @property
    def _clone(self) -> Path:
        return cache_folder("downloads") / f"{hashlib.sha256(self._plain.encode()).hexdigest()[:24]}.git"

    def checkout(self, revision: str) -> WorkingTree:
        """The files of a tag, a branch or a commit. No revision stands for the default branch."""
        with FileLock(cache_folder("locks") / self._clone.name):
            commit = self._commit_of(revision)
            folder = self._clone.with_suffix(f".{commit}")
            if not folder.exists():
                self._check_out(commit, folder)
        return WorkingTree(folder, self._clone)

    def current(self, revision: str) -> WorkingTree:
        """The same, after fetching, unless the revision is a commit that has been fetched before."""
        if self._known(revision) != revision or not revision:
            self.update()
        return self.checkout(revision)

    def update(self) -> None:
        """Fetches its branches and tags. Without a network, what was fetched before is used."""
        if self.is_offline and not self._plain.startswith("file:"):
            if not self._known(_BRANCH_OF_HEAD):
                raise ToolError(f"{self._plain} has not been fetched before", help="leave out --offline")
            return
        with FileLock(cache_folder("locks") / self._clone.name):
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            try:
                self._fetch(f"+HEAD:{_BRANCH_OF_HEAD}")
            except ToolError:  # its default branch was never pushed, so only a named revision can be had
                self._git(self._clone, "update-ref", "-d", _BRANCH_OF_HEAD)

    def _commit_of(self, revision: str) -> str:
        names = [f"refs/tags/{revision}", f"refs/heads/{revision}"] if revision else [_BRANCH_OF_HEAD]
        is_commit = re.fullmatch(r"[0-9a-f]{7,64}", revision) is not None
        commits = [commit for name in names if (commit := self._known(name))]
        if len(set(commits)) > 1:
            message = f"{self._plain} has both a tag and a branch `{revision}`"
            raise ToolError(message, help=f"write @{names[0]} or @{names[1]}")
        is_whole = is_commit or revision.startswith(("refs/tags/", "refs/heads/"))
        if commit := commits[0] if commits else self._known(revision) if is_whole else "":
            return commit
        # A commit that no branch holds, or a reference such as that of a pull request.
        if not self.is_offline and ((is_commit and len(revision) >= 40) or revision.startswith("refs/")):
            try:
                self._fetch(f"+{revision}:refs/asked-for")
                return self._known("refs/asked-for")
            except ToolError:
                self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                if commit := self._known(revision):
                    return commit
        listed = self._git(
            self._clone, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags", "refs/heads"
        )
        what = f"tag, branch or commit `{revision}`" if revision else "default branch"
        help = did_you_mean(revision, listed.split(), "name one after an @")
        raise ToolError(f"{self._plain} has no {what}", help=help)

    def _known(self, name: str) -> str:
        try:
            arguments = ["rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
            return self._git(self._clone, *arguments) if self._clone.exists() else ""
        except ToolError:
            return ""

    def _fetch(self, *references: str) -> None:
        self._git(self._clone.parent, "init", "--quiet", "--bare", self._clone.name)
        try:
            self._git(
                self._clone,
                "fetch",
                "--quiet",
                "--prune",
                "--no-write-fetch-head",
                "--",
                self._plain,
                *references,
            )
        except ToolError as error:
            raise ToolError(error.message, help=_LOGIN_HELP) from None

    def _check_out(self, commit: str, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            work = Path(scratch, "work")
            self._git(work.parent, "clone", "--quiet", "--no-checkout", "--", str(self._clone), work.name)
            self._git(work, "remote", "set-url", "origin", "--", self._plain)
            self._git(work, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit)
            # A repository elsewhere must not bring one of this machine's into a package.
            is_local = self._plain.startswith("file:") or any(
                m.startswith(("file:", "/")) for m in self.mirrors.values()
            )
            protocols = (["file"] if is_local else []) + (
                [] if self.is_offline else ["https", "http", "git", "ssh"]
            )
            update = ["submodule", "update", "--quiet", "--init", "--recursive"]
            self._git(work, "-c", "core.autocrlf=false", *update, GIT_ALLOW_PROTOCOL=":".join(protocols))
            work.rename(folder)

    def _git(self, folder: Path, *arguments: str, **environment: str) -> str:
        """The login and the mirrors are given as rewritten addresses, which hold for submodules too."""
        plain, given = (urlsplit(text)._replace(path="/").geturl() for text in (self._plain, self.address))
        rewritten = {**({plain: given} if plain != given else {}), **self.mirrors}
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for number, (start, replacement) in enumerate(rewritten.items(), count):
            environment[f"GIT_CONFIG_KEY_{number}"] = f"url.{replacement}.insteadOf"
            environment[f"GIT_CONFIG_VALUE_{number}"] = start
        environment["GIT_CONFIG_COUNT"] = str(count + len(rewritten))
        return run_git(folder, f"fetch {self._plain}", *arguments, **environment)  # type: ignore[arg-type]
