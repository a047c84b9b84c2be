"""Pushes a group's branch, and keeps one pull request open for it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feedstock_tool.bump.branches import Repository, branch_name, branch_prefix, title
from feedstock_tool.bump.choice import YANKED, rank
from feedstock_tool.bump.delivery import deliver, failing
from feedstock_tool.bump.outcome import Outcome, Status
from feedstock_tool.bump.remote import REMOTE, Remote
from feedstock_tool.bump.report import pull_request_text
from feedstock_tool.diagnostics import UsageError
from feedstock_tool.upstream import github
from feedstock_tool.upstream.downloads import Unavailable

_RETIRED = " (closed by the bot)"  # ends a title; unlike one that a person closed, it may be proposed again


@dataclass(frozen=True)
class _PullRequest:
    number: int
    branch: str
    base: str
    title: str
    link: str


class Proposer:
    """Opens and updates one repository's pull requests. A bad set-up is refused before any lookup."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._remote = Remote(repository)
        if not github.own_api() or not (
            self._remote.is_on(github.own_host()) or os.environ.get("GITHUB_API_URL")
        ):
            help = "set GITHUB_SERVER_URL and GITHUB_API_URL for that forge"
            raise UsageError(f"the remote {REMOTE} is not on {github.PUBLIC_HOST}", help=help)
        if not github.own_token():
            raise UsageError(
                "--pr needs a token", help="set GITHUB_TOKEN, with write access to contents and pull requests"
            )
        self._api = github.Api(github.own_api(), github.own_token())

    def propose_all(self, outcomes: Sequence[Outcome]) -> None:
        deliver(outcomes, self._propose)
        for outcome in (outcome for outcome in outcomes if outcome.status is not Status.FAILED):
            with failing(outcome):
                self._withdraw_yanked(outcome)

    def _propose(self, outcome: Outcome) -> None:
        repository, remote = self._repository, self._remote
        branch = outcome.branch = branch_name(outcome, self._named_base)
        own = next((pull for pull in self._open if pull.branch == branch), None)
        if own and own.base != remote.base:
            _leave(outcome, f"a person has moved its pull request to {own.base}", own)
            return
        for pull in () if own else self._of_branch(branch, "closed"):
            if not pull.title.endswith(_RETIRED):
                _leave(outcome, "its pull request was closed", pull)
                return
        commit = repository.commit(outcome, remote.fetch(remote.base), f"{REMOTE}/{remote.base}")
        tip = remote.fetch(branch)
        if tip and not repository.is_ours(tip):
            _leave(outcome, f"a person has pushed to {branch}", own)
            return
        is_same = bool(tip) and repository.says_the_same(outcome, tip, commit)
        if not is_same:
            remote.push(commit, branch)
        repository.point(branch, tip if is_same else commit, outcome)
        text = {"title": title(outcome), "body": pull_request_text(outcome)}
        if own is None:
            own, state = self._create(branch, text), "opened"
        elif is_same:
            state = "unchanged"
        else:
            self._api.call("PATCH", f"{self._pulls}/{own.number}", "the pull request", **text)
            state = "updated"
        outcome.remark, outcome.pull_request = f"its pull request is {state}", own.link
        if outcome.rebuild_reason is None:
            self._supersede(outcome, own)

    def _create(self, branch: str, text: Mapping[str, str]) -> _PullRequest:
        fields = {"head": branch, "base": self._remote.base, **text}
        try:
            return _read(self._api.call("POST", self._pulls, "the pull request", **fields))
        except Unavailable:
            if made := next(self._of_branch(branch, "open"), None):  # only the answer was lost
                return made
            raise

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

    @property
    def _named_base(self) -> str:
        """The base branch, unless it is the default one."""
        return "" if self._remote.base == self._remote.default_branch else self._remote.base

    def _proposals(self, outcome: Outcome) -> list[tuple[str, _PullRequest]]:
        """The group's open pull requests for this base branch, with their versions."""
        prefix, base = branch_prefix(outcome, self._named_base), self._remote.base
        own = (pull for pull in self._open if pull.branch.startswith(prefix) and pull.base == base)
        return [(pull.branch.removeprefix(prefix), pull) for pull in own]

    def _retire(self, pull: _PullRequest, reason: str) -> bool:
        """Closes a pull request, unless a person has pushed to it. Returns whether it was closed."""
        if (tip := self._remote.fetch(pull.branch)) and not self._repository.is_ours(tip):
            return False
        path = f"{self._pulls}/{pull.number}"
        self._api.call("PATCH", path, "an earlier pull request", state="closed", title=pull.title + _RETIRED)
        self._api.call("POST", f"/repos/{self._name}/issues/{pull.number}/comments", "a comment", body=reason)
        return True

    @cached_property
    def _name(self) -> str:
        """The repository's current name on the forge.

        A former name is redirected, but a search for pull requests by branch finds none under it.
        """
        what = f"the repository {self._remote.name}"
        match self._api.call("GET", f"/repos/{self._remote.name}", what):
            case {"full_name": str(name)}:
                return name
        raise Unavailable(what, "the answer is no repository")

    @property
    def _pulls(self) -> str:
        return f"/repos/{self._name}/pulls"

    @cached_property
    def _open(self) -> list[_PullRequest]:
        return list(self._listed(state="open"))

    def _of_branch(self, branch: str, state: str) -> Iterator[_PullRequest]:
        """The pull requests from a branch. They are filtered here too, since Gitea ignores `head`."""
        listed = self._listed(state=state, head=f"{self._name.partition('/')[0]}:{branch}")
        return (pull for pull in listed if pull.branch == branch)

    def _listed(self, **query: str) -> Iterator[_PullRequest]:
        """The pull requests that match a query.

        Those from forks are left out, since anyone can name a branch there. A deleted fork is null.
        """
        for entry in self._api.pages(self._pulls, f"the pull requests of {self._name}", **query):
            match entry:
                case {"head": {"repo": {"id": head}}, "base": {"repo": {"id": base}}} if head == base:
                    yield _read(entry)


def _leave(outcome: Outcome, remark: str, pull: _PullRequest | None) -> None:
    outcome.status, outcome.remark, outcome.pull_request = Status.SKIPPED, remark, pull.link if pull else ""


def _read(entry: Any) -> _PullRequest:
    """Parses a pull request from the forge's JSON.

    The branch comes from `label` (`owner:branch` on GitHub), where alone Gitea keeps a deleted one's name.
    """
    try:
        branch = entry["head"]["label"].rpartition(":")[2]
        return _PullRequest(entry["number"], branch, entry["base"]["ref"], entry["title"], entry["html_url"])
    except (KeyError, TypeError, AttributeError):
        raise Unavailable("the pull request", "the answer is no pull request") from None
