"""Gives rattler-build the channels' credentials apart from their addresses, which it writes into packages."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import rattler

from feedstock_tool.credentials import login_in, token_in, without_credentials, without_login
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.channels import connection_settings
from feedstock_tool.upstream.logins import RATTLER_FILE_VARIABLE, login_keys, rattler_logins


def configuration_options(channels: Sequence[str], folder: Path) -> list[object]:
    """Writes the user's configuration and the channels' tokens to a file, and returns the option for it.

    A token is part of a path, so the address that holds it becomes a mirror of the one that does not.
    """
    lines = ["[mirrors]"]
    for channel in filter(token_in, channels):
        address, mirror = (strip(channel).rstrip("/") + "/" for strip in (without_credentials, without_login))
        lines.append(f"{json.dumps(address)} = {json.dumps([mirror])}")
    tokens = rattler.Config.from_toml("\n".join(lines))
    (path := folder / "rattler-config.toml").write_text(
        connection_settings().merge(tokens).to_toml(), encoding="utf-8"
    )
    return ["--config-file", path]


def login_variables(channels: Sequence[str], folder: Path) -> dict[str, str]:
    """Writes the channels' logins, stored or in their URLs, to a file. Returns the variable naming it."""
    logins: dict[str | None, object] = {}
    for channel in channels:
        if login := login_in(channel):
            host = urlsplit(channel).hostname
            entry = {"BasicHTTP": {"username": login[0], "password": login[1]}}
            if logins.setdefault(host, entry) != entry:
                message = f"rattler-build takes one login for each host, and the channels give two for {host}"
                raise ToolError(message, help="use one account for both channels")
    wanted = {key for channel in channels for key in login_keys(f"{channel}/noarch")}
    stored = {
        key: entry
        for key, entry in rattler_logins().items()
        if key in wanted and "CondaToken" not in entry  # which is in the address already
    }
    (path := folder / "rattler-logins.json").write_text(json.dumps(stored | logins), encoding="utf-8")
    return {RATTLER_FILE_VARIABLE: str(path)}
