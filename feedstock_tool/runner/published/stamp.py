"""What a package says of the job that made it. No job's record is published, so this takes its place."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rattler.package_streaming import PackageArchive

from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.inputs import contents_digest, sources_digest

_FORMAT = 1  # of the digests
_JOB = "feedstock-tool-job"
_CONTENTS = f"feedstock-tool-contents-{_FORMAT}"
_SOURCES = f"feedstock-tool-sources-{_FORMAT}"
_ABOUT, _VARIANT = "info/about.json", "info/hash_input.json"


@dataclass(frozen=True)
class Stamp:
    """A package's job, and digests of its recipe and sources. All are empty if another tool built it."""

    job: str
    contents: str
    sources: str  # of what `--source` gave
    variant: Mapping[str, str] = field(
        default_factory=dict
    )  # the build tool's own, from which it made the hash

    @classmethod
    def of_job(cls, job: Job, given: Mapping[int, Path], output: Path) -> "Stamp":
        return cls(job.id, contents_digest(job, output), sources_digest(given, output) if given else "")

    @classmethod
    async def in_package(cls, package: PackageArchive) -> "Stamp":
        files = await package.read_files([_ABOUT, _VARIANT])
        about, variant = (json.loads(files[name] or b"{}") for name in (_ABOUT, _VARIANT))
        extra = about.get("extra") or {}
        job, contents, sources = (str(extra.get(key, "")) for key in (_JOB, _CONTENTS, _SOURCES))
        return cls(job, contents, sources, {key: str(value) for key, value in variant.items()})

    @classmethod
    async def in_file(cls, path: Path) -> "Stamp":
        return await cls.in_package(await PackageArchive.from_path(path))

    def as_extra(self) -> dict[str, str]:
        """The entries for the `extra` section of a package's about.json."""
        entries = {_JOB: self.job, _CONTENTS: self.contents, _SOURCES: self.sources}
        return {key: value for key, value in entries.items() if value}
