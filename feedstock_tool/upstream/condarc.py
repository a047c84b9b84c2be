"""What the user's `.condarc` files say of channels: their addresses, proxies and certificates."""

import os
from collections.abc import Iterator
from pathlib import Path

import rattler

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import read_text
from feedstock_tool.yaml_nodes import Node, parse_yaml

# Where conda looks. A later place overrides an earlier one.
_FOLDERS = (
    "/etc/conda",
    "/var/lib/conda",
    "$CONDA_ROOT",
    "$XDG_CONFIG_HOME/conda",
    "~/.config/conda",
    "~/.conda",
)
_PLACES = (
    *(f"{folder}/{name}" for folder in _FOLDERS for name in (".condarc", "condarc", "condarc.d")),
    "~/.condarc",
    *(f"$CONDA_PREFIX/{name}" for name in (".condarc", "condarc", "condarc.d")),
    "$CONDARC",
)


def addresses_of(name: str) -> list[str]:
    """The address of a channel, or those of the channels that the name stands for together."""
    documents = list(map(_parsed, _files()))
    groups: dict[str, Node] = {}
    for document in documents:
        if document["default_channels"]:
            groups["defaults"] = document["default_channels"]
        groups |= document["custom_multichannels"].mapping
    members = groups[name].texts if name in groups else [name]
    return [_address(os.path.expandvars(member), documents) for member in members]


def proxies() -> dict[str, str]:
    """The proxy for `http` and for `https`, where one is set."""
    servers = {
        key: node.text for path in _files() for key, node in _parsed(path)["proxy_servers"].mapping.items()
    }
    return {
        scheme: os.path.expandvars(servers[scheme]) for scheme in ("http", "https") if servers.get(scheme)
    }


def ssl_verify() -> str:
    """A file of certificates, a word such as `false`, or nothing."""
    values = [
        *(_parsed(path)["ssl_verify"].text for path in _files()),
        os.environ.get("CONDA_SSL_VERIFY", ""),
    ]
    return os.path.expandvars(next(filter(None, reversed(values)), ""))


def _address(name: str, documents: list[Node]) -> str:
    if "://" in name:
        return name
    if name.startswith(("/", "~")):
        return Path(name).expanduser().as_uri()
    servers = {key: node.text for d in documents for key, node in d["custom_channels"].mapping.items()}
    prefix = max((key for key in servers if f"{name}/".startswith(f"{key}/")), key=len, default="")
    aliases = [*(d["channel_alias"].text for d in documents), os.environ.get("CONDA_CHANNEL_ALIAS")]
    if server := servers.get(prefix) or next(filter(None, reversed(aliases)), None):
        return f"{os.path.expandvars(server).rstrip('/')}/{name}"
    return rattler.Channel(name).base_url.rstrip("/")


def _files() -> Iterator[Path]:
    for place in (Path(os.path.expandvars(place)).expanduser() for place in _PLACES):
        if place.is_dir():
            yield from sorted(path for path in place.iterdir() if path.suffix in (".yml", ".yaml"))
        elif place.is_file():
            yield place


def _parsed(path: Path) -> Node:
    """An error names the line and does not show it, since it may hold a password."""
    try:
        text = read_text(path)
    except ToolError as error:
        raise ToolError(error.message, Location(path), error.help) from None
    return parse_yaml(text, lambda line, column: Location(path, line + 1, column + 1))
