"""The repository's copy on a forge, as git reaches it."""

import base64
import os
import re
from functools import cached_property
from urllib.parse import urlsplit

from feedstock_tool.bump.branches import Repository
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.upstream import github
from feedstock_tool.upstream.git_remotes import FETCH_SECONDS, run_git

REMOTE = "origin"


class Remote:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        if REMOTE not in repository.git("remote").split():
            raise UsageError(f"the repository has no remote {REMOTE}", help="add it, or use --commit")
        self._address = repository.git("config", f"remote.{REMOTE}.url")
        self._fetched: set[str] = set()

    @property
    def name(self) -> str:
        """The `owner/repository` in the remote's URL."""
        return "/".join(re.split(r"[:/]", self._address.rstrip("/").removesuffix(".git"))[-2:])

    def is_on(self, host: str) -> bool:
        return re.match(rf"(\w+://)?([^/]*@)?{re.escape(host)}[:/]", self._address.lower()) is not None

    @cached_property
    def heads(self) -> dict[str, str]:
        """Each branch's commit, before this run pushed any."""
        listing = self._git("ls-remote", "--heads", REMOTE)
        rows = (line.partition("\trefs/heads/") for line in listing.splitlines())
        return {name: commit for commit, _, name in rows}

    @cached_property
    def default_branch(self) -> str:
        found = re.match(r"ref: refs/heads/(\S+)", self._git("ls-remote", "--symref", REMOTE, "HEAD"))
        return found[1] if found else ""

    @cached_property
    def base(self) -> str:
        """The current branch if the remote has it, and else the remote's default."""
        if (current := self._repository.git("branch", "--show-current")) in self.heads:
            return current
        if not self.default_branch:
            raise ToolError(f"{REMOTE} has no branch to propose against", help="push your branch first")
        return self.default_branch

    def fetch(self, branch: str) -> str:
        """Fetches a branch and returns its commit, or "" if the remote has no such branch."""
        if branch not in self.heads:
            return ""
        if branch not in self._fetched:  # every group asks for the base
            self._git(
                "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", REMOTE, f"refs/heads/{branch}"
            )
            self._fetched.add(branch)
        return self.heads[branch]

    def push(self, commit: str, branch: str) -> None:
        """Force-pushes a commit to a branch. Fails if someone has moved the branch since it was listed."""
        lease = f"--force-with-lease=refs/heads/{branch}:{self.heads.get(branch, '')}"
        self._git("push", "--quiet", lease, REMOTE, f"{commit}:refs/heads/{branch}")

    def _git(self, *arguments: str) -> str:
        what = f"{'push to' if arguments[0] == 'push' else 'read'} {REMOTE}"
        return run_git(self._repository.top, what, *arguments, seconds=FETCH_SECONDS, **self._credentials)

    @cached_property
    def _credentials(self) -> dict[str, str]:
        """Environment variables that give git the token as a header, only for the token's own forge."""
        address = urlsplit(self._address)
        if address.scheme not in ("http", "https") or address.netloc.lower() not in (
            github.own_host(),
            urlsplit(github.own_api()).netloc.lower(),
        ):
            return {}
        secret = base64.b64encode(f"x-access-token:{github.own_token()}".encode()).decode()
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + 2)}
        # The empty value drops a header that the checkout left.
        for number, value in enumerate(["", f"Authorization: Basic {secret}"], first):
            variables[f"GIT_CONFIG_KEY_{number}"] = f"http.{address.scheme}://{address.netloc}/.extraheader"
            variables[f"GIT_CONFIG_VALUE_{number}"] = value
        return variables
