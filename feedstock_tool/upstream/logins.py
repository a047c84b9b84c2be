"""The logins that conda, mamba, pixi and rattler-build have stored for channels.

A job runs with an empty HOME, where a build tool would find none of them. So a login that an address can hold
is put into the channel's address, and travels as one that the user typed there.
"""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_plus, urlsplit

from platformdirs import user_config_path
from requests.utils import get_netrc_auth

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text

RATTLER_FILE_VARIABLE = "RATTLER_AUTH_FILE"
AWS_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def rattler_logins() -> dict[str, dict[str, Any]]:
    """What `pixi auth login` and `rattler-build auth login` stored in their file, by host."""
    return _table(Path(os.environ.get(RATTLER_FILE_VARIABLE) or Path.home() / ".rattler/credentials.json"))


def stored_secrets() -> list[str]:
    """The secrets that reach a build tool apart from the channels' addresses."""
    found = [os.environ.get(name, "") for name in AWS_SECRETS]
    for login in (login for entry in rattler_logins().values() for login in entry.values()):
        fields = login if isinstance(login, dict) else {"token": login}
        found += (
            str(text) for key, text in fields.items() if text and re.search("password|secret|token$", key)
        )
    return found


def with_login(address: str) -> str:
    """The address with the password or conda token that is stored for it, unless it holds one already."""
    if not address.startswith(("http://", "https://")) or address != without_credentials(address):
        return address
    parts = urlsplit(address)
    user, secret = next(_logins(address), (None, None))
    if secret is None:
        return address
    if user is None:
        return parts._replace(path=f"/t/{secret}{parts.path}").geturl()
    return parts._replace(netloc=f"{quote(user, safe='')}:{quote(secret, safe='')}@{parts.netloc}").geturl()


def _logins(address: str) -> Iterator[tuple[str | None, str | None]]:
    """The stored logins: a user with a password, or no user and a conda token. A bearer token has neither."""
    host = urlsplit(address).hostname or ""
    for entry in (entry for pattern, entry in rattler_logins().items() if fnmatchcase(host, pattern)):
        basic = entry.get("BasicHTTP", {})
        yield basic.get("username"), basic.get("password", entry.get("CondaToken"))
    for place, entry in _table(Path.home() / ".mamba/auth/authentication.json").items():
        if _is_below(address.partition("://")[2], place):
            if entry.get("type") == "CondaToken":
                yield None, entry.get("token")
            elif "password" in entry:
                with suppress(ValueError):
                    yield entry.get("user"), base64.b64decode(entry["password"]).decode()
    folder = os.environ.get("BINSTAR_CONFIG_DIR")
    for path in sorted((Path(folder, "data") if folder else user_config_path("binstar")).glob("*.token")):
        # `anaconda login` names the file for the service's API, whose channels are under `conda`.
        api = unquote_plus(path.stem)
        if _is_below(address, api) or _is_below(address, re.sub(r"(?<=[./])api\b", "conda", api, count=1)):
            yield None, read_text(path).strip()
    if login := get_netrc_auth(address):
        yield login


def _is_below(address: str, start: str) -> bool:
    return f"{address}/".startswith(f"{start.rstrip('/')}/")


def _table(path: Path) -> dict[str, dict[str, Any]]:
    with suppress(ValueError):
        table = json.loads(read_text(path).strip() or "{}") if path.is_file() else {}
        if isinstance(table, dict) and all(isinstance(entry, dict) for entry in table.values()):
            return table
    raise ToolError("the stored logins cannot be read", Location(path), "remove the file, and log in again")
