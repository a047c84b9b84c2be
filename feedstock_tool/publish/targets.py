"""The ways of writing to a published channel. None of them replaces a file."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import rattler
from filelock import FileLock

from feedstock_tool.credentials import Secrets, token_in, without_credentials
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import copy_durably
from feedstock_tool.runner.channel.local import index_folder
from feedstock_tool.runner.engines.rattler_build import RATTLER_BUILD
from feedstock_tool.runner.engines.rattler_logins import login_variables
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.upstream.channels import native_platform, tool_program
from feedstock_tool.upstream.logins import stored_secrets

_KEY_VARIABLES = ("ANACONDA_API_KEY", "ARTIFACTORY_TOKEN", "PREFIX_API_KEY", "QUETZ_API_KEY")


class Target(Protocol):
    def put(self, package: Path, name: str) -> None:
        """Stores a whole package under its path in the channel, unless that is taken."""

    def index(self) -> None:
        """Makes the index list every package that is stored."""


def target_for(channel: PublishedChannel, channels: Sequence[str], scratch: Path) -> Target:
    if channel.folder:
        return Folder(channel.folder)
    return channel.bucket or Server(channel.address, channels, scratch)


class Folder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, package: Path, name: str) -> None:
        incoming, target = self._folder / ".incoming", self._folder / name
        with self._alone():
            target.parent.mkdir(exist_ok=True)
            if not target.exists():
                copy_durably(package, incoming)
                incoming.rename(target)

    def index(self) -> None:
        with self._alone():
            index_folder(self._folder, native_platform(), anew=False)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock", mode=0o666):  # colleagues publish under their own accounts
            with suppress(FileNotFoundError):
                (self._folder / ".incoming").unlink()  # which a killed run left
            yield


class Server:
    """One of the servers that rattler-build uploads to. It keeps its own index."""

    def __init__(self, address: str, channels: Sequence[str], scratch: Path) -> None:
        self._address = address
        self._channels = channels
        self._scratch = scratch

    def put(self, package: Path, name: str) -> None:
        program = shutil.which("rattler-build") or tool_program(
            "rattler-build", RATTLER_BUILD, self._channels
        )
        kind, *options = upload_arguments(without_credentials(self._address))
        environment = (
            os.environ | login_variables([self._address], self._scratch) | {"ANACONDA_FORCE": "false"}
        )
        if key := token_in(self._address):
            environment.setdefault(f"{kind.upper()}_{'TOKEN' if kind == 'artifactory' else 'API_KEY'}", key)
        command = [program, "upload", kind, *options, "--log-style=plain", "--color=never", package]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if process.returncode:
            keys = [os.environ.get(variable, "") for variable in _KEY_VARIABLES]
            secrets = Secrets([self._address], [*stored_secrets(), *keys])
            cause = " ".join(process.stderr.rpartition("Error:")[2].replace("│", "").split())
            help = "log in with `rattler-build auth login`; for a plain web server, give its folder instead"
            raise ToolError(secrets.hidden(f"cannot upload {name}: {cause[:500]}"), help=help)

    def index(self) -> None:
        pass


def upload_arguments(address: str) -> list[str]:
    """What follows `rattler-build upload`. Each kind of server has its own form of a channel's address."""
    parts = urlsplit(address)
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.strip("/")
    if parts.netloc == urlsplit(rattler.Channel("any").base_url).netloc:
        owner, _, label = path.partition("/label/")
        return ["anaconda", f"--owner={owner}", f"--channel={label or 'main'}"]
    before, found, name = f"/{path}".partition("/artifactory/")
    if found:
        return [
            "artifactory",
            f"--url={root}{before}/artifactory/",
            f"--channel={name.removeprefix('api/conda/')}",
        ]
    before, found, name = f"/{path}".partition("/get/")
    if found:
        return ["quetz", f"--url={root}{before}/", f"--channel={name}"]
    return ["prefix", f"--url={root}", f"--channel={path}"]
