"""What the two build tools share."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.commands.execution import Commands
from feedstock_tool.runner.workspace import Workspace
from feedstock_tool.upstream.channels import tool_program
from feedstock_tool.upstream.logins import with_login


@dataclass(frozen=True)
class Engine(ABC):
    """A build tool at work on one job."""

    job: Job
    place: Workspace
    commands: Commands
    local_channels: Sequence[str]  # the one that names the job's card, and the one that it builds into
    remote_channels: Sequence[str]
    environment: Mapping[str, str]
    tool_channels: Sequence[str]  # from which the build tool itself is set up

    @property
    def channels(self) -> list[str]:
        return [*self.local_channels, *map(with_login, self.remote_channels)]  # a job has no stored logins

    @abstractmethod
    def build(
        self,
        records: Sequence[RepoDataRecord],
        local: Mapping[int, Path],
        given: Mapping[int, Path],
        stamp: Mapping[str, str],
    ) -> Path:
        """Builds without testing, and gives the folder of the packages.

        `local` holds fetched sources, and `stamp` goes into the `extra` of each package's about.json.
        """

    @abstractmethod
    def test(self, package: Path, records: Sequence[RepoDataRecord]) -> None:
        """`package` lies in a channel of its own, and `records` are the others of its test environment."""

    @abstractmethod
    def install(self, records: Sequence[RepoDataRecord], prefix: Path) -> None:
        """Makes an environment from the packages that this build tool has fetched, where it has them."""

    @property
    @abstractmethod
    def source_folders(self) -> list[Path]:
        """The folders in which the scripts ran."""

    @property
    @abstractmethod
    def build_folder(self) -> Path:
        """The folder that holds the build's sources and environments."""

    @contextmanager
    def build_set_aside(self) -> Iterator[None]:
        """A package that still needs the build's folders must fail its tests, and `debug` needs them back."""
        aside = self.place.scratch / "set-aside"
        if self.build_folder.exists():
            self.build_folder.rename(aside)
        try:
            yield
        finally:
            if aside.exists():
                aside.rename(self.build_folder)

    def program(self, name: str, spec: str) -> Path:
        if found := shutil.which(name):
            return Path(found)
        self.commands.say(f"{name} is not on PATH; using one from the channels, which is set up on first use")
        return tool_program(name, spec, self.tool_channels)


def channel_options(channels: Sequence[str]) -> list[str]:
    return [part for name in channels for part in ("--channel", name)]
