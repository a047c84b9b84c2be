"""GitHub's REST API, which Gitea and Forgejo answer too. The token goes to one address, and into no text."""

import itertools
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests

from feedstock_tool.diagnostics import ToolError, printable
from feedstock_tool.upstream.downloads import TIMEOUT, Unavailable, retried

PUBLIC_HOST = "github.com"
PUBLIC_API = "https://api.github.com"
_AT_ONCE = 25  # GitHub's secondary limit is 100 requests at a time, for all of a user's programs
_LIMIT_PAUSES = (60, 120)  # seconds before each further attempt, where a secondary limit names none
_LONGEST_WAIT = 120
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


def own_token() -> str:
    return (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip()


def own_host() -> str:
    """The host of the forge that the token and `own_api` belong to."""
    return urlsplit(os.environ.get("GITHUB_SERVER_URL", "")).netloc.lower() or PUBLIC_HOST


def own_api() -> str:
    return os.environ.get("GITHUB_API_URL", "").rstrip("/") or (
        PUBLIC_API if own_host() == PUBLIC_HOST else ""
    )


class Api:
    def __init__(self, address: str, token: str) -> None:
        self._address = address
        self._token = token
        self._anonymous = Api(address, "") if token else None
        self._turns = threading.Semaphore(_AT_ONCE)
        self._resume_at = 0.0  # a limit holds for every thread
        self._exhausted: ToolError | None = None  # so that a batch runs into the limit once

    def call(self, method: str, path: str, what: str, **body: object) -> Any:
        return _content(self._request(method, path, what, {}, body or None), what)

    def pages(self, path: str, what: str, **query: str) -> Iterator[Any]:
        """The items of a list. Pages are counted here, so that no answer can send the token elsewhere."""
        for page in itertools.count(1):
            response = self._request("GET", path, what, {**query, "per_page": "100", "page": str(page)}, None)
            if not isinstance(items := _content(response, what), list):
                raise Unavailable(what, "the answer is no list")
            yield from items
            if not items or "next" not in response.links:
                return

    def public_pages(self, path: str, what: str) -> Iterator[Any]:
        """Reads the pages of a public list. An organisation can refuse a token even there."""
        try:
            yield from self.pages(path, what)
        except Unavailable as error:
            if error.cause != 403 or self._anonymous is None:
                raise
            yield from self._anonymous.pages(path, what)

    def _request(
        self, method: str, path: str, what: str, query: Mapping[str, str], body: Mapping[str, Any] | None
    ) -> requests.Response:
        """A POST that got no answer may have been carried out, so only a rate limit has it sent again."""
        response = None

        def attempt() -> requests.Response:
            nonlocal response
            response = self._within_limits(method, path, query, body)
            response.raise_for_status()
            return response

        with self._turns:
            try:
                return retried(attempt, what, may_repeat=method != "POST")
            except Unavailable as error:
                if method != "GET":
                    error.message = f"cannot write {what} ({error.cause})"
                if error.cause in (401, 403, 404):
                    error.help = "check the repository's name, and that GITHUB_TOKEN is valid and may do this"
                if response is not None and (said := _complaint(response)):
                    error.message += f": {said.replace(self._token, '***') if self._token else said}"[:300]
                raise

    def _within_limits(
        self, method: str, path: str, query: Mapping[str, str], body: Mapping[str, Any] | None
    ) -> requests.Response:
        pauses = iter(_LIMIT_PAUSES)
        while not self._exhausted:
            time.sleep(max(0, self._resume_at - time.time()))
            response = requests.request(
                method,
                self._address + path,
                params=query,
                json=body,
                headers=_HEADERS,
                auth=self._signed,
                timeout=TIMEOUT,
            )
            if not _is_limited(response):
                return response
            self._hold_back(response, next(pauses, None))
        raise self._exhausted

    def _hold_back(self, response: requests.Response, pause: int | None) -> None:
        """Sets when requests go on, or that they don't. `pause` is None once the attempts are used up."""
        now = time.time()
        is_used_up = response.headers.get("X-RateLimit-Remaining") == "0"
        if is_used_up:
            end = _number(response, "X-RateLimit-Reset", now + 3600)
        else:
            end = now + _number(response, "Retry-After", pause or _LONGEST_WAIT)
        if is_used_up or pause is None or end - now > _LONGEST_WAIT:
            until = time.strftime("%H:%M UTC", time.gmtime(end))
            help = "try again then" if self._token else "set GITHUB_TOKEN, which has a far higher limit"
            self._exhausted = ToolError(f"GitHub's rate limit is used up until {until}", help=help)
        else:
            self._resume_at = max(self._resume_at, end)

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _is_limited(response: requests.Response) -> bool:
    """A 403 is also a plain refusal, and a secondary limit may show only in its message."""
    if response.status_code != 403:
        return response.status_code == 429
    return (
        response.headers.get("X-RateLimit-Remaining") == "0"
        or "Retry-After" in response.headers
        or "rate limit" in _complaint(response).lower()
    )


def _number(response: requests.Response, header: str, default: float) -> float:
    text = response.headers.get(header, "")[:10]
    return int(text) if text.isdecimal() else default


def _complaint(response: requests.Response) -> str:
    """The forge's own reason for a refusal, on one line."""
    reasons = []
    with suppress(ValueError, KeyError, TypeError):
        answer = response.json()
        reasons.append(answer["message"])
        for detail in answer["errors"]:
            reasons.append(detail["message"])
    return printable("; ".join(map(str, reasons)))


def _content(response: requests.Response, what: str) -> Any:
    try:
        return response.json()
    except ValueError:
        raise Unavailable(what, "the answer is no JSON") from None
