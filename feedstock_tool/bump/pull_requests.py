"""Pushes a group's branch, and keeps one pull request open for it."""

import base64
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from feedstock_tool.bump.branches import Repository, branch_prefix, title
from feedstock_tool.bump.choice import rank
from feedstock_tool.bump.outcome import Outcome, Status
from feedstock_tool.bump.report import pull_request_text
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.upstream import github
from feedstock_tool.upstream.downloads import Unavailable
from feedstock_tool.upstream.git_remotes import run_git

REMOTE = "origin"


@dataclass(frozen=True)
class _PullRequest:
    number: int
    branch: str
    link: str


class Proposer:
    """For one repository. What is wrong with the set-up is found here, before any lookup."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        if REMOTE not in repository.git("remote").split():
            raise UsageError(f"the repository has no remote {REMOTE}", help="add it, or use --commit")
        self._address = repository.git("config", f"remote.{REMOTE}.url")
        path = re.split(r"[:/]", self._address.rstrip("/").removesuffix(".git"))
        self._name = "/".join(path[-2:])
        is_public = re.match(rf"(\w+://)?([^/]*@)?{re.escape(github.own_host())}[:/]", self._address.lower())
        if not github.own_api() or not (is_public or os.environ.get("GITHUB_API_URL")):
            help = "set GITHUB_SERVER_URL and GITHUB_API_URL for that forge"
            raise UsageError(f"the remote {REMOTE} is not on {github.PUBLIC_HOST}", help=help)
        if not github.own_token():
            raise UsageError(
                "--pr needs a token", help="set GITHUB_TOKEN, with write access to contents and pull requests"
            )
        self._api = github.Api(github.own_api(), github.own_token())
        self._pulls = f"/repos/{self._name}/pulls"

    def propose(self, outcome: Outcome) -> None:
        repository = self._repository
        branch = outcome.branch = branch_prefix(outcome) + outcome.target
        own = next((pull for pull in self._open if pull.branch == branch), None)
        if (
            closed := None
            if own
            else next((p for p in self._listed("closed", branch) if p.branch == branch), None)
        ):
            outcome.status, outcome.pull_request = Status.SKIPPED, closed.link
            outcome.remark = "its pull request was closed"
            return
        commit = repository.commit(outcome, self._fetched(self._base), f"{REMOTE}/{self._base}")
        tip = self._fetched(branch) if branch in self._heads else ""
        if tip and not repository.is_ours(tip):
            outcome.status, outcome.pull_request = Status.SKIPPED, own.link if own else ""
            outcome.remark = f"a person has pushed to {branch}"
            return
        is_same = bool(tip) and repository.says_the_same(outcome, tip, commit)
        if not is_same:
            lease = f"--force-with-lease=refs/heads/{branch}:{tip}"
            self._remote("push", "--quiet", lease, REMOTE, f"{commit}:refs/heads/{branch}")
        repository.point(branch, tip if is_same else commit, outcome)
        text = {"title": title(outcome), "body": pull_request_text(outcome)}
        outcome.remark = (
            f"its pull request is {'opened' if own is None else 'unchanged' if is_same else 'updated'}"
        )
        if own is None:
            own = _read(
                self._api.call("POST", self._pulls, "the pull request", head=branch, base=self._base, **text)
            )
        elif not is_same:
            self._api.call("PATCH", f"{self._pulls}/{own.number}", "the pull request", **text)
        outcome.pull_request = own.link
        self._supersede(outcome, own)

    def _supersede(self, outcome: Outcome, own: _PullRequest) -> None:
        prefix, target = branch_prefix(outcome), outcome.target
        for pull in (pull for pull in self._open if pull.branch.startswith(prefix)):
            place = rank(pull.branch.removeprefix(prefix), target)
            if place is None or place >= rank(target, target):
                continue
            if pull.branch in self._heads and not self._repository.is_ours(self._fetched(pull.branch)):
                outcome.remark += f"; #{pull.number} stays open, as a person has pushed to it"
                continue
            self._api.call("PATCH", f"{self._pulls}/{pull.number}", "the older pull request", state="closed")
            comments = f"/repos/{self._name}/issues/{pull.number}/comments"
            self._api.call("POST", comments, "a comment", body=f"Superseded by #{own.number}.")
            outcome.remark += f", and supersedes #{pull.number}"

    @cached_property
    def _open(self) -> list[_PullRequest]:
        return list(self._listed("open"))

    def _listed(self, state: str, branch: str = "") -> Iterator[_PullRequest]:
        """Not those from forks, where anyone can give a branch any name. Gitea ignores `head`."""
        query = {"head": f"{self._name.partition('/')[0]}:{branch}"} if branch else {}
        for entry in self._api.pages(self._pulls, f"the pull requests of {self._name}", state=state, **query):
            pull = _read(entry)
            if (entry["head"].get("repo") or {}).get("id") == entry["base"]["repo"]["id"]:
                yield pull

    @cached_property
    def _heads(self) -> dict[str, str]:
        rows = (
            line.partition("\trefs/heads/")
            for line in self._remote("ls-remote", "--heads", REMOTE).splitlines()
        )
        return {name: commit for commit, _, name in rows}

    @cached_property
    def _base(self) -> str:
        """The current branch if the remote has it, and else the remote's default."""
        if (current := self._repository.git("branch", "--show-current")) in self._heads:
            return current
        if found := re.match(r"ref: refs/heads/(\S+)", self._remote("ls-remote", "--symref", REMOTE, "HEAD")):
            return found[1]
        raise ToolError(f"{REMOTE} has no branch to propose against", help="push your branch first")

    def _fetched(self, branch: str) -> str:
        self._remote("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", REMOTE, f"refs/heads/{branch}")
        return self._heads[branch]

    def _remote(self, *arguments: str) -> str:
        what = f"{'push to' if arguments[0] == 'push' else 'read'} {REMOTE}"
        return run_git(self._repository.top, what, *arguments, seconds=600, **self._credentials)

    @cached_property
    def _credentials(self) -> dict[str, str]:
        """git gets the token as a header, through its environment, and only for the token's own forge."""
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


def _read(entry: Any) -> _PullRequest:
    """Gitea keeps a deleted branch's name only in `label`, where GitHub has `owner:branch`."""
    try:
        branch = entry["head"]["label"].rpartition(":")[2]
        return _PullRequest(entry["number"], branch, entry["html_url"])
    except (KeyError, TypeError, AttributeError):
        raise Unavailable("the pull request", "the answer is no pull request") from None
