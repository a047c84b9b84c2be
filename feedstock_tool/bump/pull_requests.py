"""Pushes a group's branch, and keeps one pull request open for it."""

import base64
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from feedstock_tool.bump.branches import Repository, branch_prefix, title
from feedstock_tool.bump.choice import YANKED, rank
from feedstock_tool.bump.delivery import deliver, failing
from feedstock_tool.bump.outcome import Outcome, Status
from feedstock_tool.bump.report import pull_request_text
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.upstream import github
from feedstock_tool.upstream.downloads import Unavailable
from feedstock_tool.upstream.git_remotes import run_git

REMOTE = "origin"
_RETIRED = " (closed by the bot)"  # ends a title; unlike one that a person closed, it may be proposed again


@dataclass(frozen=True)
class _PullRequest:
    number: int
    branch: str
    base: str
    title: str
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

    def propose_all(self, outcomes: Sequence[Outcome]) -> None:
        deliver(outcomes, self._propose)
        for outcome in (outcome for outcome in outcomes if outcome.status is not Status.FAILED):
            with failing(outcome):
                self._withdraw_yanked(outcome)

    def _propose(self, outcome: Outcome) -> None:
        repository = self._repository
        branch = outcome.branch = self._prefix(outcome) + outcome.target
        own = next((pull for pull in self._open if pull.branch == branch), None)
        if own and own.base != self._base:
            _leave(outcome, f"a person has moved its pull request to {own.base}", own)
            return
        for pull in () if own else self._listed("closed", branch):
            if pull.branch == branch and not pull.title.endswith(_RETIRED):
                _leave(outcome, "its pull request was closed", pull)
                return
        commit = repository.commit(outcome, self._fetched(self._base), f"{REMOTE}/{self._base}")
        tip = self._fetched(branch) if branch in self._heads else ""
        if tip and not repository.is_ours(tip):
            _leave(outcome, f"a person has pushed to {branch}", own)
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
        target = outcome.target
        for version, pull in self._proposals(outcome):
            if (place := rank(version, target)) is None or place >= rank(target, target):
                continue
            if self._retire(pull, f"Superseded by #{own.number}."):
                outcome.remark += f", and supersedes #{pull.number}"
            else:
                outcome.remark += f"; #{pull.number} stays open, as a person has pushed to it"

    def _withdraw_yanked(self, outcome: Outcome) -> None:
        yanked = {v for member in outcome.members for v, why in member.passed_over.items() if why == YANKED}
        for version, pull in self._proposals(outcome) if yanked else ():
            if version in yanked:
                state = (
                    "is closed" if self._retire(pull, "Upstream yanked this release.") else "is still open"
                )
                outcome.members[0].notes.append(
                    f"#{pull.number} proposed {version}, which is yanked; it {state}"
                )

    def _prefix(self, outcome: Outcome) -> str:
        return branch_prefix(outcome, "" if self._base == self._default else self._base)

    def _proposals(self, outcome: Outcome) -> list[tuple[str, _PullRequest]]:
        """The group's open pull requests for this base branch, with their versions."""
        prefix = self._prefix(outcome)
        own = (pull for pull in self._open if pull.branch.startswith(prefix) and pull.base == self._base)
        return [(pull.branch.removeprefix(prefix), pull) for pull in own]

    def _retire(self, pull: _PullRequest, reason: str) -> bool:
        """Closes it, unless a person has pushed to it."""
        if pull.branch in self._heads and not self._repository.is_ours(self._fetched(pull.branch)):
            return False
        path = f"{self._pulls}/{pull.number}"
        self._api.call("PATCH", path, "an earlier pull request", state="closed", title=pull.title + _RETIRED)
        self._api.call("POST", f"/repos/{self._name}/issues/{pull.number}/comments", "a comment", body=reason)
        return True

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
        if not self._default:
            raise ToolError(f"{REMOTE} has no branch to propose against", help="push your branch first")
        return self._default

    @cached_property
    def _default(self) -> str:
        found = re.match(r"ref: refs/heads/(\S+)", self._remote("ls-remote", "--symref", REMOTE, "HEAD"))
        return found[1] if found else ""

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


def _leave(outcome: Outcome, remark: str, pull: _PullRequest | None) -> None:
    outcome.status, outcome.remark, outcome.pull_request = Status.SKIPPED, remark, pull.link if pull else ""


def _read(entry: Any) -> _PullRequest:
    """Gitea keeps a deleted branch's name only in `label`, where GitHub has `owner:branch`."""
    try:
        branch = entry["head"]["label"].rpartition(":")[2]
        return _PullRequest(entry["number"], branch, entry["base"]["ref"], entry["title"], entry["html_url"])
    except (KeyError, TypeError, AttributeError):
        raise Unavailable("the pull request", "the answer is no pull request") from None
