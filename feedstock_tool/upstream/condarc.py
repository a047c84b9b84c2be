"""What the user's `.condarc` files say of channels: their addresses, proxies and certificates."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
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
    groups = {key: node.texts for d in documents for key, node in d["custom_multichannels"].mapping.items()}
    if name == "defaults" and name not in groups:
        groups[name] = _default_channels(documents)
    return [_address(os.path.expandvars(member), documents) for member in groups.get(name, [name])]


def _default_channels(documents: list[Node]) -> list[str]:
    """conda joins the lists of all its files, the one with the highest priority first."""
    given = os.environ.get("CONDA_DEFAULT_CHANNELS", "").split(",")
    listed = [*given, *(text for d in reversed(documents) for text in d["default_channels"].texts)]
    return list(dict.fromkeys(filter(None, map(str.strip, listed)))) or _built_in_defaults(_conda_program())


@cache
def _built_in_defaults(conda: str | None) -> list[str]:
    """Asks conda, which is the only one to know them."""
    if conda:
        command = [conda, "config", "--show", "default_channels", "--json"]
        with suppress(OSError, subprocess.CalledProcessError, ValueError, KeyError):
            shown = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            return [f"{c['scheme']}://{c['location']}/{c['name']}" for c in shown["default_channels"]]
    help = "put conda on PATH, or list their addresses under `default_channels` in ~/.condarc"
    raise ToolError("it is not known which channels `defaults` stands for", help=help)


def _conda_program() -> str | None:
    return os.environ.get("CONDA_EXE") or shutil.which("conda")


def _base_installation() -> str:
    """The folder of conda's or mamba's base environment, whichever environment is active."""
    program = _conda_program()
    of_program = str(Path(program).resolve().parent.parent) if program else None
    known = (os.environ.get("CONDA_ROOT"), of_program, os.environ.get("MAMBA_ROOT_PREFIX"))
    return next(filter(None, known), "$CONDA_ROOT")


def proxies() -> dict[str, str]:
    """Each proxy, by `http`, by `https` or by one server's `SCHEME://HOST`."""
    servers = {
        key: node.text for path in _files() for key, node in _parsed(path)["proxy_servers"].mapping.items()
    }
    return {key: os.path.expandvars(address) for key, address in servers.items() if address}


def general_proxies() -> dict[str, str]:
    """The proxies for all servers, which is the only kind that rattler has."""
    return {key: address for key, address in proxies().items() if key in ("http", "https")}


def ssl_verify() -> str:
    """A file or folder of certificates, a word such as `false`, or nothing."""
    values = [
        *(_parsed(path)[key].text for path in _files() for key in ("verify_ssl", "ssl_verify")),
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
    if not prefix and name.startswith("pkgs/"):  # conda's short name for one of the default channels
        for address in _default_channels(documents):
            if "://" in address and address.rstrip("/").endswith(f"/{name}"):
                return os.path.expandvars(address)
    aliases = [*(d["channel_alias"].text for d in documents), os.environ.get("CONDA_CHANNEL_ALIAS")]
    if server := servers.get(prefix) or next(filter(None, reversed(aliases)), None):
        return f"{os.path.expandvars(server).rstrip('/')}/{name}"
    return rattler.Channel(name).base_url.rstrip("/")


def _files() -> Iterator[Path]:
    base = _base_installation()
    for place in (Path(os.path.expandvars(p.replace("$CONDA_ROOT", base))).expanduser() for p in _PLACES):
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
