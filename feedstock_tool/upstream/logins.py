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
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_plus, urlsplit

import rattler
from platformdirs import user_config_path
from requests.utils import get_netrc_auth

from feedstock_tool.credentials import token_in, without_credentials
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text

RATTLER_FILE_VARIABLE = "RATTLER_AUTH_FILE"
_ANACONDA_KEY_VARIABLES = ("ANACONDA_API_KEY", "BINSTAR_API_TOKEN", "ANACONDA_API_TOKEN")
AWS_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def rattler_logins() -> dict[str, dict[str, Any]]:
    """What `pixi auth login` and `rattler-build auth login` stored in their file, by host."""
    return _table(Path(os.environ.get(RATTLER_FILE_VARIABLE) or Path.home() / ".rattler/credentials.json"))


def rattler_login_for(address: str) -> dict[str, Any]:
    """The stored login that rattler would take for an address, or an empty one."""
    logins = rattler_logins()
    return next((logins[key] for key in login_keys(address) if key in logins), {})


def login_keys(address: str) -> Iterator[str]:
    """The names under which a login for an address may be stored, in the order in which rattler tries them.

    `auth login` stores a bucket under its bare name, and a name with one dot as `*.NAME`.
    """
    parts = urlsplit(address)
    labels = (parts.hostname or "").split(".")
    yield ".".join(labels)
    if parts.scheme == "s3":
        folders = parts.path.rstrip("/").split("/")
        yield from (f"s3://{parts.netloc}{'/'.join(folders[:n])}" for n in range(len(folders), 0, -1))
        yield from (f"s3://{parts.netloc}/", f"*.{parts.hostname}")
    else:
        yield from (f"*.{'.'.join(labels[n:])}" for n in range(len(labels)))


def anaconda_api(address: str) -> str | None:
    """The address of the API, if a channel is on Anaconda's service, or on the one of ANACONDA_SERVER_URL."""
    host = urlsplit(without_credentials(address)).netloc
    public, own = urlsplit(rattler.Channel("any").base_url), os.environ.get("ANACONDA_SERVER_URL", "")
    if host == public.netloc:
        return own.rstrip("/") or f"{public.scheme}://api.{host.partition('.')[2]}"
    return own.rstrip("/") if host and host == urlsplit(own).netloc else None


def anaconda_key() -> str | None:
    return next(filter(None, map(os.getenv, _ANACONDA_KEY_VARIABLES)), None)


def stored_secrets() -> list[str]:
    """The secrets that reach a build tool apart from the channels' addresses."""
    found = [os.environ.get(name, "") for name in AWS_SECRETS]
    for login in (login for entry in rattler_logins().values() for login in entry.values()):
        fields = login if isinstance(login, dict) else {"token": login}
        found += (
            str(text) for key, text in fields.items() if text and re.search("password|secret|token$", key)
        )
    return found


def for_rattler(address: str) -> str:
    """The address with its login, for rattler's client. That puts a token of its own store in by itself."""
    if not (stored := rattler_login_for(address).get("CondaToken")):
        return with_login(address)
    if (plain := without_credentials(address)) != address and token_in(address) != stored:
        message = f"{plain} has been given one login, and rattler would use another that it has stored"
        raise ToolError(message, help="remove the stored one with `rattler-build auth logout HOST`")
    return plain


def with_login(address: str, anaconda_key: str | None = None) -> str:
    """The address with the password or conda token that is stored for it, unless it holds one already."""
    if not address.startswith(("http://", "https://")) or address != without_credentials(address):
        return address
    parts = urlsplit(address)
    given = [(None, anaconda_key)] if anaconda_key and anaconda_api(address) else []
    user, secret = next(chain(given, _logins(address)), (None, None))
    if secret is None:
        return address
    if user is None:
        return parts._replace(path=f"/t/{secret}{parts.path}").geturl()
    return parts._replace(netloc=f"{quote(user, safe='')}:{quote(secret, safe='')}@{parts.netloc}").geturl()


def _logins(address: str) -> Iterator[tuple[str | None, str | None]]:
    """The stored logins: a user with a password, or no user and a conda token. A bearer token has neither."""
    if entry := rattler_login_for(address):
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
