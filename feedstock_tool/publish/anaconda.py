"""Uploads to Anaconda's service, with the requests that its own client makes.

rattler-build is not used here, because it makes every package public, even one that was private.
"""

import base64
import json
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from rattler.package_streaming import PackageArchive
from requests_toolbelt import MultipartEncoder  # type: ignore[import-untyped]

from feedstock_tool.credentials import token_in, without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.upstream.channels import complete
from feedstock_tool.upstream.connections import requests_options
from feedstock_tool.upstream.downloads import TIMEOUT, Unavailable, retried

_LOGIN_HELP = "set ANACONDA_API_KEY, or run `anaconda login`"
_HELP: dict[int | str, str] = {
    HTTPStatus.UNAUTHORIZED: _LOGIN_HELP,
    HTTPStatus.FORBIDDEN: "check that the key may write for this owner",
    HTTPStatus.PAYMENT_REQUIRED: "the account may hold no private package; with --public, anyone can read it",
}
_UPLOAD_TIMEOUT = (60, 600)


class Anaconda:
    """`address` is the channel's, with its token. A new package is private unless `is_public`."""

    def __init__(self, api: str, address: str, is_public: bool) -> None:
        path = urlsplit(without_credentials(address)).path.strip("/").removeprefix("conda/")
        self._owner, _, label = path.partition("/label/")
        self._label = label or "main"
        self._api, self._token, self._is_public = api, token_in(address), is_public
        self._packages: dict[str, Record | None] = {}

    def refusal_of(self, record: Record) -> str:
        """Each file is as visible as its package, so a file for a public one would be public too."""
        package = self._package(record["name"])
        if package is None or self._is_public or package.get("public") is False:
            return ""
        return f"{self._owner}/{record['name']} is public. Give --public, or make the package private first"

    def put(self, package: Path, name: str) -> None:
        index, about = complete(_metadata(package))
        place = f"{self._owner}/{index['name']}"
        release = f"{place}/{quote(index['version'])}"
        if self._package(index["name"]) is None:
            license = {"name": about.get("license"), "url": None, "family": about.get("license_family")}
            shown = {"package_types": ["conda"], "summary": about.get("summary"), "license": license}
            self._call(
                f"package/{place}", {"public": self._is_public, "publish": False, "public_attrs": shown}
            )
            del self._packages[index["name"]]
        if refusal := self.refusal_of(index):  # the service has the last word on what it has made
            raise ToolError(f"{name} was not sent: {refusal}")
        if self._call(f"release/{release}") is None:
            self._call(f"release/{release}", {"requirements": [], "announce": False, "description": None})
        file = {"distribution_type": "conda", "description": None, "attrs": index, "channels": [self._label]}
        file |= {"sha256": digest_of(package), "dependencies": {"depends": _requirements(index)}}
        staged = self._call(f"stage/{release}/{quote(name)}", file) or {}
        _send(package, staged["post_url"], staged["form_data"])
        self._call(f"commit/{release}/{quote(name)}", {"dist_id": staged["dist_id"]})

    def _package(self, name: str) -> Record | None:
        if name not in self._packages:
            self._packages[name] = self._call(f"package/{self._owner}/{name}")
        return self._packages[name]

    def _call(self, path: str, payload: Record | None = None) -> Record | None:
        """Posts the payload, or without one asks for a thing, which gives None if it does not exist."""
        if not self._token:
            raise ToolError("there is no key for Anaconda's service", help=_LOGIN_HELP)

        def with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"token {self._token}"  # as `auth`, so that .netrc is not used
            return request

        def request() -> Record:
            response = requests.request(
                "GET" if payload is None else "POST",
                f"{self._api}/{path}",
                json=payload,
                auth=with_token,
                headers={"Accept": "application/json", "x-binstar-api-version": "1.12.2"},
                timeout=TIMEOUT,
                **requests_options(),
            )
            response.raise_for_status()
            answer: Record = response.json()
            return answer

        try:
            return retried(request, path, may_repeat=payload is None)
        except Unavailable as error:
            if payload is None and error.cause == HTTPStatus.NOT_FOUND:
                return None
            message = f"Anaconda's service refused {path} ({error.cause})"
            raise ToolError(message, help=_HELP.get(error.cause, error.help)) from None


async def _metadata(package: Path) -> tuple[Record, Record]:
    names = ["info/index.json", "info/about.json"]
    files = await (await PackageArchive.from_path(package)).read_files(names)
    index, about = (json.loads(files[name] or b"{}") for name in names)
    return index, about


def _requirements(index: Record) -> list[dict[str, Any]]:
    """The names that the service shows on a package's page. Installers read `attrs`, and not these."""
    return [{"name": spec.split()[0], "specs": []} for spec in index.get("depends", ())]


def _send(package: Path, address: str, form: dict[str, str]) -> None:
    """Posts the file to the storage that the service has named. It gets no token."""
    md5 = base64.b64encode(bytes.fromhex(digest_of(package, "md5"))).decode()
    fields = form | {"Content-Length": str(package.stat().st_size), "Content-MD5": md5}

    def request() -> None:
        with package.open("rb") as file:
            body = MultipartEncoder([*fields.items(), ("file", (package.name, file))])  # which streams
            headers = {"Content-Type": body.content_type}
            requests.post(
                address, body, headers=headers, timeout=_UPLOAD_TIMEOUT, **requests_options()
            ).raise_for_status()

    try:
        retried(request, package.name)
    except Unavailable as error:
        raise ToolError(f"cannot upload {package.name} ({error.cause})", help=error.help) from None
