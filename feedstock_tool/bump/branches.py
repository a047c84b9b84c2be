"""A group's changes as one commit on a branch of its own. The working tree and HEAD stay as they are."""

import hashlib
import re
import tempfile
from pathlib import Path

import git

from feedstock_tool.bump.outcome import Outcome, Status
from feedstock_tool.diagnostics import ToolError, UsageError, shown
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.upstream.git_remotes import FETCH_SECONDS, run_git

# A commit is the bot's while this names its tree, which any amendment or rebase by a person changes.
_TRAILER = "Feedstock-Tool-Tree"
_IDENTITY = {"user.name": "feedstock-tool", "user.email": "feedstock-tool@noreply.invalid"}


def branch_prefix(outcome: Outcome, base: str = "") -> str:
    """The start of a group's branch names. `base` is the target branch, or empty for the default one."""
    name = re.sub(r"[^\w+-]+", "-", outcome.members[0].feedstock.name, flags=re.ASCII).strip("-")
    kind = "bump" if outcome.rebuild_reason is None else "rebuild"
    return f"{kind}{base and f'-{base}'}/{name or 'feedstock'}/"


def branch_name(outcome: Outcome, base: str = "") -> str:
    """The name of the branch for a group's changes.

    Rebuilds for different reasons get different branches, so that closing one does not stop the other.
    """
    if (reason := outcome.rebuild_reason) is None:
        return branch_prefix(outcome, base) + outcome.target
    first = outcome.members[0]
    parts = [
        first.version,
        str(first.build_number),
        reason and hashlib.sha256(reason.encode()).hexdigest()[:7],
    ]
    return branch_prefix(outcome, base) + re.sub(r"[^\w.+-]|\.\.+", "-", "-".join(filter(None, parts)))


def title(outcome: Outcome) -> str:
    names = [re.sub(r"[^\w.+-]+", "-", member.feedstock.name) for member in outcome.members if member.changes]
    listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
    return f"Bump {listed} to {outcome.target}" if outcome.rebuild_reason is None else f"Rebuild {listed}"


class Repository:
    def __init__(self, inside: Path) -> None:
        try:
            with git.Repo(inside, search_parent_directories=True) as repository:
                self.top = Path(repository.working_dir).resolve()
                if not repository.head.is_valid():
                    raise UsageError(
                        f"the repository at {shown(self.top)} has no commit", help="commit first"
                    )
        except git.InvalidGitRepositoryError:
            help = "leave out --commit and --pr to edit the files in place"
            raise UsageError(f"{shown(inside)} is not in a git repository", help=help) from None

    def git(self, *arguments: str, **environment: str) -> str:
        return run_git(self.top, f"run git {arguments[0]}", *arguments, seconds=FETCH_SECONDS, **environment)

    def _name(self, path: Path) -> str:
        return path.resolve().relative_to(self.top).as_posix()

    def commit(self, outcome: Outcome, parent: str, parent_name: str) -> str:
        """Commits a group's changes on top of `parent`, and returns the hash. No branch points at it yet."""
        self._check_same(outcome, parent, parent_name)
        with tempfile.TemporaryDirectory() as scratch:
            index, content = {"GIT_INDEX_FILE": f"{scratch}/index"}, Path(scratch, "content")
            self.git("read-tree", parent, **index)
            for path, _, new in outcome.changes:
                name = self._name(path)
                if new is None:
                    self.git("update-index", "--force-remove", "--", name, **index)
                    continue
                content.write_bytes(new)
                blob = self.git("hash-object", "-w", f"--path={name}", str(content))
                mode = self.git("ls-tree", parent, "--", name)[:6] or "100644"
                self.git("update-index", "--add", "--cacheinfo", f"{mode},{blob},{name}", **index)
            tree = self.git("write-tree", **index)
        configured = self.git("config", "--list", "--name-only").split()
        identity = []
        for key, text in _IDENTITY.items():
            if key not in configured:
                identity += ["-c", f"{key}={text}"]
        message = "\n\n".join(filter(None, [title(outcome), outcome.rebuild_reason, f"{_TRAILER}: {tree}"]))
        return run_git(self.top, "commit", *identity, "commit-tree", tree, "-p", parent, "-m", message)

    def _check_same(self, outcome: Outcome, parent: str, parent_name: str) -> None:
        """Raises if the feedstocks differ from `parent`, as the commit would bring those changes along."""
        for feedstock in (member.feedstock for member in outcome.members):
            read = [
                feedstock.recipe_folder,
                feedstock.root / FORGE_CONFIG,
                *(c.path for c in outcome.changes),
            ]
            paths = [f":(literal){self._name(path)}" for path in read]
            differing = self.git(
                "diff", "--name-only", parent, "--", *paths, GIT_OPTIONAL_LOCKS="0"
            ).splitlines()
            if not self.git("ls-tree", parent, "--", self._name(feedstock.recipe)):
                differing.append(self._name(feedstock.recipe))
            if differing:
                help = (
                    "commit or stash that first"
                    if parent_name == "HEAD"
                    else "pull, or commit and push, first"
                )
                raise ToolError(f"{differing[0]} differs from {parent_name}", help=help)

    def is_ours(self, commit: str) -> bool:
        tree, _, message = self.git(
            "show", "--no-patch", "--no-show-signature", "--format=%T%n%B", commit
        ).partition("\n")
        return f"{_TRAILER}: {tree}" in message

    def says_the_same(self, outcome: Outcome, one: str, other: str) -> bool:
        paths = [f":(literal){self._name(change.path)}" for change in outcome.changes]
        return not self.git("diff", "--name-only", one, other, "--", *paths)

    def point(self, branch: str, commit: str, outcome: Outcome) -> str:
        """Points a local branch at a commit, unless it already has these changes or a person's work.

        Returns "created", "updated", "unchanged" or "taken over".
        """
        found = self.git("for-each-ref", "--format=%(objectname) %(worktreepath)", f"refs/heads/{branch}")
        tip, _, checked_out = found.partition(" ")
        if tip and not self.is_ours(tip):
            return "taken over"
        if tip and self.says_the_same(outcome, tip, commit):
            return "unchanged"
        if checked_out.strip():
            return "taken over"
        self.git("update-ref", f"refs/heads/{branch}", commit, tip)
        return "updated" if tip else "created"

    def put_on_branch(self, outcome: Outcome) -> None:
        outcome.branch = branch_name(outcome)
        result = self.point(outcome.branch, self.commit(outcome, "HEAD", "HEAD"), outcome)
        if result == "taken over":
            outcome.status = Status.SKIPPED
            outcome.remark = f"a person is at work on the branch {outcome.branch}"
        else:
            outcome.remark = f"the branch {outcome.branch} is {result}"
