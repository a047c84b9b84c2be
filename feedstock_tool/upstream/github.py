"""GitHub's REST API, which Gitea and Forgejo answer too. The token goes to one address, and into no text."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.downloads import TIMEOUT, Unavailable, retried

PUBLIC_HOST = "github.com"
PUBLIC_API = "https://api.github.com"
MAX_PAGES = 10
_AT_ONCE = 25  # GitHub's secondary limit is 100 requests at a time, for all of a user's programs
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


def own_token() -> str:
    return (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip()


def own_host() -> str:
    """Of the forge that the token and `own_api` belong to."""
    return urlsplit(os.environ.get("GITHUB_SERVER_URL", "")).netloc.lower() or PUBLIC_HOST


def own_api() -> str:
    return os.environ.get("GITHUB_API_URL", "").rstrip("/") or (
        PUBLIC_API if own_host() == PUBLIC_HOST else ""
    )


class Api:
    def __init__(self, address: str, token: str) -> None:
        self._address = address
        self._token = token
        self._turns = threading.Semaphore(_AT_ONCE)
        self._exhausted: ToolError | None = None  # so that a batch runs into the limit once

    def call(self, method: str, path: str, what: str, **body: object) -> Any:
        return _content(self._request(method, path, what, {}, body or None), what)

    def pages(self, path: str, what: str, **query: str) -> Iterator[Any]:
        """The items of a list. Pages are counted here, so that no answer can send the token elsewhere."""
        for page in range(1, MAX_PAGES + 1):
            response = self._request("GET", path, what, {**query, "per_page": "100", "page": str(page)}, None)
            if not isinstance(items := _content(response, what), list):
                raise Unavailable(what, "the answer is no list")
            yield from items
            if "next" not in response.links:
                return

    def _request(
        self, method: str, path: str, what: str, query: Mapping[str, str], body: Mapping[str, Any] | None
    ) -> requests.Response:
        def attempt() -> requests.Response:
            if self._exhausted:
                raise self._exhausted
            response = requests.request(
                method,
                self._address + path,
                params=query,
                json=body,
                headers=_HEADERS,
                auth=self._signed,
                timeout=TIMEOUT,
            )
            self._mind_limits(response)
            response.raise_for_status()
            return response

        with self._turns:
            try:
                return retried(attempt, what)
            except Unavailable as error:
                if method != "GET":
                    error.message = f"cannot write {what} ({error.cause})"
                if error.cause in (401, 403, 404):
                    error.help = "check the repository's name, and that GITHUB_TOKEN is valid and may do this"
                raise

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _mind_limits(self, response: requests.Response) -> None:
        if response.status_code not in (403, 429):
            return
        if response.headers.get("X-RateLimit-Remaining") == "0":
            reset = response.headers.get("X-RateLimit-Reset", "")[:10]
            until = time.strftime(" until %H:%M UTC", time.gmtime(int(reset))) if reset.isdecimal() else ""
            help = "try again then" if self._token else "set GITHUB_TOKEN, which has a far higher limit"
            self._exhausted = ToolError(f"GitHub's rate limit is used up{until}", help=help)
            raise self._exhausted
        if "Retry-After" in response.headers:
            response.status_code = 429  # a secondary limit comes as either, and passes


def _content(response: requests.Response, what: str) -> Any:
    try:
        return response.json()
    except ValueError:
        raise Unavailable(what, "the answer is no JSON") from None
