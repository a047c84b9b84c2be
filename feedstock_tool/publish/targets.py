"""The ways of sending a package to a published channel. None of them replaces a file."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from feedstock_tool.credentials import Secrets, token_in, without_credentials
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.publish.anaconda import Anaconda
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.runner.engines.rattler_build import RATTLER_BUILD
from feedstock_tool.runner.engines.rattler_logins import configuration_options, login_variables
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.upstream.channels import tool_program
from feedstock_tool.upstream.connections import connection_variables
from feedstock_tool.upstream.logins import anaconda_api, stored_secrets

_KEY_VARIABLES = ("ARTIFACTORY_TOKEN", "PREFIX_API_KEY", "QUETZ_API_KEY")


@dataclass(frozen=True)
class Target:
    put: Callable[[Path, str], None]  # stores a whole package under its path, unless that is taken
    refusal_of: Callable[[Record], str] = lambda _: ""  # why a package must not go there, if it must not


def target_for(channel: PublishedChannel, channels: Sequence[str], is_public: bool, scratch: Path) -> Target:
    if api := anaconda_api(channel.address):
        service = Anaconda(api, channel.address, is_public)
        return Target(service.put, service.refusal_of)
    if is_public:
        help = "leave it out; who may read this channel is set where it is hosted"
        raise UsageError("--public applies only to Anaconda's service", help=help)
    return Target((channel.store or _Server(channel.address, channels, scratch)).put)


@dataclass(frozen=True)
class _Server:
    """One of the servers that rattler-build uploads to."""

    address: str
    channels: Sequence[str]
    scratch: Path

    def put(self, package: Path, name: str) -> None:
        program = shutil.which("rattler-build") or tool_program("rattler-build", RATTLER_BUILD, self.channels)
        kind, *options = _upload_arguments(without_credentials(self.address))
        environment = os.environ | connection_variables() | login_variables([self.address], self.scratch)
        if key := token_in(self.address):
            environment.setdefault(f"{kind.upper()}_{'TOKEN' if kind == 'artifactory' else 'API_KEY'}", key)
        options += map(str, configuration_options([], self.scratch))
        command = [program, "upload", kind, *options, "--log-style=plain", "--color=never", package]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if process.returncode:
            keys = [os.environ.get(variable, "") for variable in _KEY_VARIABLES]
            secrets = Secrets([self.address], [*stored_secrets(), *keys])
            cause = " ".join(process.stderr.rpartition("Error:")[2].replace("│", "").split())
            help = "log in with `rattler-build auth login`; for a plain web server, give its folder instead"
            raise ToolError(secrets.hidden(f"cannot upload {name}: {cause[:500]}"), help=help)


def _upload_arguments(address: str) -> list[str]:
    """What follows `rattler-build upload`. Each kind of server has its own form of a channel's address."""
    parts = urlsplit(address)
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.strip("/")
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
