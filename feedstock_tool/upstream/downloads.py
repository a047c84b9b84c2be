"""Requests that are retried, and downloads that are limited in size."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from feedstock_tool.diagnostics import ToolError

MAX_DOWNLOAD_BYTES = 1_000_000_000
TIMEOUT = (10, 60)  # seconds to connect, and between two reads
RETRY = Retry(total=2, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504), retry_after_max=30)
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NO_CONNECTION = "no connection"
_CAUSES = {
    requests.exceptions.SSLError: "its certificate is not trusted",
    requests.exceptions.ReadTimeout: "time-out",
    requests.exceptions.ChunkedEncodingError: "the answer was cut off",
    requests.exceptions.ConnectionError: _NO_CONNECTION,
    ValueError: "no valid address",
}

_Result = TypeVar("_Result")


class Unavailable(ToolError):
    """Something could not be fetched."""

    def __init__(self, what: str, cause: int | str) -> None:
        help = "try again later" if cause in RETRY.status_forcelist else "check the network and the address"
        if cause in (401, 403):
            help = "check the login; that of the package index stands in PIP_INDEX_URL or ~/.netrc"
        super().__init__(f"cannot get {what} ({cause})", help=help)
        self.cause = cause


def retried(request: Callable[[], _Result], what: str, may_repeat: bool = True) -> _Result:
    """Makes a request, and repeats it after a failure that may pass, such as an answer that is cut off.

    The library's own text may hold credentials, so a failure names only its status or kind.
    """
    policy = RETRY if may_repeat else RETRY.new(total=0)
    while True:
        try:
            return request()
        except requests.RequestException as error:
            response = error.response
            is_final = response is not None and response.status_code not in RETRY.status_forcelist
            if is_final or isinstance(error, ValueError) or not policy.total:
                kinds = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
                cause = next(kinds, type(error).__name__) if response is None else response.status_code
                raise Unavailable(what, cause) from None
            policy = policy.increment()
            with suppress(InvalidHeader):  # a `Retry-After` that is neither a number nor a date
                policy.sleep(None if response is None else response.raw)


def without_query(url: str) -> str:
    return re.split(r"[?#]", url)[0]


def file_name(url: str) -> str:
    return unquote(without_query(url).rstrip("/").rpartition("/")[2])


def mirrored(url: str, mirrors: Mapping[str, str]) -> str:
    """`mirrors` maps the start of an address to what replaces it."""
    start = max((start for start in mirrors if url.startswith(start)), key=len, default="")
    return mirrors.get(start, "") + url.removeprefix(start)


class Downloader:
    def __init__(self) -> None:
        self._unreachable: set[str] = set()  # so that a batch waits for each dead host once

    def save(self, address: str, target: Path, validators: Mapping[str, str]) -> dict[str, str]:
        """Writes `target`, unless the `validators` of an earlier download still hold. Gives the new ones."""
        name = file_name(address)
        try:
            host = urlsplit(address).netloc
        except ValueError:
            raise Unavailable(name, "no valid address") from None
        if host in self._unreachable:
            raise Unavailable(name, "its host does not answer")
        try:
            return retried(lambda: _stream(address, target, name, validators), name)
        except Unavailable as error:
            if error.cause == _NO_CONNECTION:
                self._unreachable.add(host)
            raise


def _stream(address: str, target: Path, name: str, validators: Mapping[str, str]) -> dict[str, str]:
    headers = {"Accept-Encoding": "identity", **validators}
    with requests.get(address, headers=headers, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        if validators and response.status_code == HTTPStatus.NOT_MODIFIED:
            target.unlink(missing_ok=True)
            return dict(validators)
        announced = response.headers.get("Content-Length", "")
        with target.open("wb") as file:
            for chunk in response.iter_content(1 << 20):
                file.write(chunk)
                if max(file.tell(), int(announced) if announced.isdecimal() else 0) > MAX_DOWNLOAD_BYTES:
                    raise Unavailable(name, f"it is larger than the limit of {MAX_DOWNLOAD_BYTES:,} bytes")
        return {
            asking: response.headers[given]
            for given, asking in _VALIDATORS.items()
            if given in response.headers
        }
