"""conda channels: finding and asking them, and installing programs from them."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import rattler
from filelock import FileLock
from rattler.exceptions import (
    AuthenticationStorageError,
    GatewayError,
    InstallerError,
    InvalidChannelError,
    SolverError,
)
from rattler.networking import Client

from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.condarc import addresses_of, general_proxies
from feedstock_tool.upstream.connections import certificate_bundle, verifies_certificates
from feedstock_tool.upstream.logins import for_rattler

_Result = TypeVar("_Result")
_TOOLS_CHANNEL = "conda-forge"


def complete(operation: Coroutine[Any, Any, _Result]) -> _Result:
    """Runs one of rattler's operations. Its threads need a moment after that, or Python crashes on exit."""
    try:
        return asyncio.run(operation)
    finally:
        time.sleep(0.05)


@contextmanager
def reading_channels() -> Iterator[None]:
    try:
        yield
    except (GatewayError, InvalidChannelError) as error:
        cause = without_credentials(str(error))
        raise ToolError(f"cannot read the channels: {cause}", help=advice_for(cause)) from None


def advice_for(cause: str) -> str:
    """What to do about a channel that failed with this message."""
    if re.search(r"\(40[13] ", cause):
        return (
            "log in with `rattler-build auth login`, `anaconda login` or ~/.netrc, or check the stored login"
        )
    return "check the network, and the channels' names"


def native_platform() -> str:
    return str(rattler.Subdir.current())


def rattler_settings() -> rattler.Config:
    """What the user has configured for rattler-build: mirrors, proxies, certificates and S3 buckets."""
    try:
        return rattler.Config.load_from_default_locations("rattler-build")
    except Exception as error:  # the library has no common base for them
        cause = without_credentials(str(error)).partition("\n")[0]
        raise ToolError(f"cannot read rattler's configuration: {cause}", help="mend that file") from None


def connection_settings() -> rattler.Config:
    """rattler's own configuration, over the proxies and certificates of `.condarc`."""
    if bundle := certificate_bundle():
        os.environ["SSL_CERT_FILE"] = str(bundle)  # which is rattler's only way to take a file
    lines = [] if verifies_certificates() else ["tls-no-verify = true"]
    lines += (
        f"proxy-config.{scheme} = {json.dumps(address)}" for scheme, address in general_proxies().items()
    )
    try:
        of_conda = rattler.Config.from_toml("\n".join(lines))
    except Exception:  # the library has no common base for them, and its text could show a password
        raise ToolError("a proxy in .condarc has no valid address", help="mend `proxy_servers`") from None
    return of_conda.merge(rattler_settings())


def client() -> Client:
    """The one client for channels. It retries, and uses the logins that rattler has stored."""
    try:
        return Client.from_config(connection_settings())
    except AuthenticationStorageError:  # whose text could show a password
        raise ToolError(
            "rattler's stored logins cannot be read", help="remove their file, and log in again"
        ) from None


def gateway() -> rattler.Gateway:
    folder = cache_folder("repodata")
    with suppress(PermissionError):  # it is another user's, who has done the same
        folder.chmod(0o700)  # rattler notes each channel's address there, with its login
    return rattler.Gateway(cache_dir=folder, client=client())


def channel_addresses(names: Sequence[str]) -> list[str]:
    """The channels' addresses as conda finds them, each with the login that rattler's client needs."""
    with reading_channels():
        return [for_rattler(address) for name in names for address in addresses_of(as_channel(name))]


def builds_of(
    channels: Sequence[str], name: str, platform: str, reader: rattler.Gateway
) -> list[rattler.RepoDataRecord]:
    query = reader.query(
        channel_addresses(channels), [rattler.Subdir(platform), "noarch"], [name], recursive=False
    )
    with reading_channels():
        return [record for records in complete(query) for record in records]


@cache
def package_names(channels: tuple[str, ...], platforms: tuple[str, ...]) -> frozenset[str]:
    with reading_channels():
        found = complete(
            gateway().names(channel_addresses(channels), [*map(rattler.Subdir, platforms), "noarch"])
        )
    return frozenset(name.normalized for name in found)


def as_channel(name: str) -> str:
    """A folder is given to conda's tools as an address."""
    return Path(name).absolute().as_uri() if "/" in name and Path(name).is_dir() else name


def install_records(
    records: Sequence[rattler.RepoDataRecord], prefix: Path, cache: Path | None = None
) -> None:
    packages = cache or cache_folder("packages")
    try:
        complete(
            rattler.install(list(records), prefix, cache_dir=packages, show_progress=False, client=client())
        )
    except InstallerError as error:
        cause = without_credentials(str(error))
        raise ToolError(f"cannot install the packages: {cause}", help=advice_for(cause)) from None


def install(channels: Sequence[str], specs: Sequence[str], prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    solving = rattler.solve(channel_addresses(channels), specs, gateway=gateway(), virtual_packages=machine)
    try:
        with reading_channels():
            records = complete(solving)
    except SolverError as error:
        message = f"cannot install {', '.join(specs)}: {without_credentials(str(error))}"
        raise ToolError(message, help="add a channel that has it") from None
    install_records(records, prefix)


def channels_for_tools(specs: Sequence[str], channels: Sequence[str], platform: str) -> Sequence[str]:
    """Tools come from the user's channels, and from conda-forge only where those do not have them."""
    is_offered = channels and all(builds_of(channels, spec, platform, gateway()) for spec in specs)
    return channels if is_offered else [_TOOLS_CHANNEL]


def tool_environment(*specs: str, channels: Sequence[str] = ()) -> Path:
    """An environment with these packages, made once and kept in the cache."""
    prefix = cache_folder("tools") / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    finished = prefix / ".finished"
    with FileLock(prefix.with_suffix(".lock")):
        if not finished.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            install(channels_for_tools(specs, channels, native_platform()), specs, prefix)
            finished.touch()
    return prefix


def tool_program(name: str, spec: str, channels: Sequence[str]) -> Path:
    """A program from the channels, or else from PATH."""
    try:
        return tool_environment(spec, channels=channels) / "bin" / name
    except ToolError as error:
        if found := shutil.which(name):
            return Path(found)
        raise ToolError(error.message, help=f"put {name} on PATH, or add a channel that has {spec}") from None
