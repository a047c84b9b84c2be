"""Solves against the published packages, as if the local channel held them too."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.cuda.toolkits import Toolkits
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import digest_of
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.channel.listing import Record, write_listing
from feedstock_tool.runner.channel.local import LocalChannel
from feedstock_tool.runner.published.jobs import Published
from feedstock_tool.runner.solve.solver import Solver
from feedstock_tool.upstream.cache import cache_folder


class SolverWithPublished(Solver):
    """Copies each published package that a job needs into the local channel.

    Channel priority is strict, so as a second channel the published one would lose all its builds of a
    package of which one is local. This way the build tools also need no login for it.
    """

    def __init__(
        self, channels: Sequence[str], toolkits: Toolkits, local: LocalChannel, published: Published
    ) -> None:
        super().__init__(channels, toolkits)
        self._local = local
        self._published = published

    def solve(
        self, job: Job, title: str, specs: Sequence[str], folders: Sequence[str]
    ) -> list[RepoDataRecord]:
        if specs and self._local.url in folders:
            with self._lock, tempfile.TemporaryDirectory(dir=cache_folder("downloads")) as scratch:
                records = {**self._published.records, **self._local_records()}.values()
                both = write_listing(Path(scratch), job.platform, records)
                chosen = super().solve(
                    job, title, specs, [both if f == self._local.url else f for f in folders]
                )
                self.copy_in(f"{r.subdir}/{r.file_name}" for r in chosen if r.url.startswith(f"{both}/"))
        return super().solve(job, title, specs, folders)

    def _local_records(self) -> dict[str, Record]:
        return {f"{record['subdir']}/{record['fn']}": record for record in self._local.records()}

    def copy_in(self, names: Iterable[str]) -> bool:
        """Copies those of these packages that are published and not local. Returns whether there were any."""
        lacking = sorted((self._published.records.keys() & names) - self._local_records().keys())
        with tempfile.TemporaryDirectory(dir=cache_folder("downloads")) as scratch:
            if packages := [self._fetched(name, Path(scratch)) for name in lacking]:
                self._local.add(packages)
                self._local.follow_patches(self._published.records)
        return bool(lacking)

    def _fetched(self, name: str, folder: Path) -> Path:
        channel = self._published.channel
        channel.fetch(name, folder / name)
        if self._published.records[name].get("sha256") not in (None, digest_of(folder / name)):
            raise ToolError(f"{name} does not have the hash that {channel} gives", help="try again")
        return folder / name
