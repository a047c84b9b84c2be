"""Finds the packages in the user's channels whose files hold something.

Channels have no index of files. So the packages with a likely name are asked for their lists of files.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from rattler import Gateway, RepoDataRecord

from feedstock_tool.names import builtin_names
from feedstock_tool.recipe.model import Job
from feedstock_tool.upstream.channels import builds_of, gateway, package_names
from feedstock_tool.upstream.package_store import listed_files, run_exports
from feedstock_tool.versions import admits, package_name, version_range

_MOST_ALIKE = 10  # names that are asked, beyond those that are expected
_MOST_RELEASES = 4
_AFFIX = re.compile(
    r"^(python-|py-?|lib|cuda-)|(-(dev|devel|headers|cpp|base|core|python|py|static|tools))+$"
)
_PART = re.compile(r"-(impl|tools|base|core|headers)$|_(impl_)?(linux|osx)-\w+$")


@dataclass(frozen=True)
class Holder:
    name: str
    version: str
    path: str  # of the file, in an environment
    is_newest: bool  # whether the package's newest release for the job holds it

    def __str__(self) -> str:
        return f"{self.name} {self.version} holds {self.path}"


def stem_of(name: str) -> str:
    """A name without what a file, a module and their package usually differ by."""
    return re.sub(r"[^a-z]", "", _AFFIX.sub("", name.lower().replace("_", "-")))


class Holders:
    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = tuple(channels)
        self._files: dict[str, list[str]] = {}

    @cached_property
    def _gateway(self) -> Gateway:
        return gateway()

    def builds(self, name: str, platform: str) -> list[RepoDataRecord]:
        is_there = name in package_names(self._channels, (platform,))
        return builds_of(self._channels, name, platform, self._gateway) if is_there else []

    def of(
        self,
        job: Job,
        pattern: str,
        expected: Iterable[str],
        words: Iterable[str] = (),
        in_older: bool = False,
    ) -> Iterator[Holder]:
        """The packages with a file whose whole path matches a pattern, the likeliest first.

        `expected` are names to ask first, and `words` lead to more. With `in_older`, earlier major releases
        count too.
        """
        wanted = re.compile(pattern)
        names = package_names(self._channels, (job.platform,))
        first = [name for name in dict.fromkeys(expected) if name in names]
        for batch in (first, [name for name in _alike(names, words) if name not in first]):
            releases = {
                name: self._releases(name, job)[: _MOST_RELEASES if in_older else 1] for name in batch
            }
            self._fetch([record for records in releases.values() for record in records])
            for name, records in releases.items():
                for record in records:
                    if path := next(filter(wanted.fullmatch, self._with_parts(record, job)), None):
                        yield Holder(name, str(record.version), path, record is records[0])
                        break

    def of_project(self, job: Job, project: str, name: str) -> Holder | None:
        """The package that holds a Python project's metadata. `name` is the likeliest one."""
        spelled = re.sub("-", "[-_.]", project)
        pattern = rf"(?i)(lib/python[^/]*/)?site-packages/{spelled}-[^/]*\.(dist|egg)-info(/.*)?"
        return next(self.of(job, pattern, [name, project], [project]), None)

    def exported(self, holder: Holder, job: Job) -> str:
        """The range of itself that a package asks of what was built with it, or nothing."""
        records = [r for r in self._releases(holder.name, job) if str(r.version) == holder.version]
        specs = (spec for kinds in run_exports(records) for spec in kinds.get("weak", ()))
        return next((spec for spec in specs if package_name(spec) == holder.name), "")

    def _releases(self, name: str, job: Job) -> list[RepoDataRecord]:
        """The newest build of each major release that suits the job's toolkit, the newest first."""
        suited = [record for record in self.builds(name, job.platform) if _suits(record, job)]
        newest: dict[str, RepoDataRecord] = {}
        for record in sorted(suited, key=lambda record: (record.version, record.build_number), reverse=True):
            newest.setdefault(str(record.version).partition(".")[0], record)
        return list(newest.values())

    def _fetch(self, records: Sequence[RepoDataRecord]) -> None:
        new = [record for record in records if record.url not in self._files]
        with ThreadPoolExecutor(6) as pool:
            self._files |= zip((record.url for record in new), pool.map(listed_files, new), strict=True)

    def _with_parts(self, record: RepoDataRecord, job: Job, depth: int = 3) -> Iterator[str]:
        """A package's files, and those of its parts, as `cuda-cudart-dev_linux-64` is one of its namesake.

        Where a package has no files, all that it requires is its part.
        """
        self._fetch([record])
        yield from (files := self._files[record.url])
        own = stem_of(_PART.sub("", record.name.normalized))
        for name in map(package_name, record.depends) if depth else ():
            is_part = stem_of(_PART.sub("", name)) == own or (not files and not name.startswith("__"))
            for part in self._releases(name, job)[:1] if is_part and name != "python" else ():
                yield from self._with_parts(part, job, depth - 1)


def _suits(record: RepoDataRecord, job: Job) -> bool:
    ranges = (version_range(spec) or "*" for spec in record.depends if package_name(spec) == "cuda-version")
    return not job.toolkit or all(admits(versions, job.toolkit) for versions in ranges)


def _alike(names: Iterable[str], words: Iterable[str]) -> list[str]:
    """The names with the stem of one of the words, and then those that have it as a part."""
    stems = [stem for stem in dict.fromkeys(map(stem_of, words)) if stem]
    pinned = builtin_names().pinned
    ranked = []
    for name in names:
        own, parts = stem_of(name), set(map(stem_of, re.split("[-_.]", name)))
        is_foreign = name.startswith(("r-", "perl-", "ros-", "m2", "rb-")) or re.search(
            r"_(linux|osx|win)-", name
        )
        for number, stem in enumerate(() if is_foreign else stems):
            if stem == own or (len(stem) > 2 and stem in parts):
                is_for_building = name in pinned or name.endswith(("-dev", "-devel"))
                ranked.append(
                    (stem != own, number, name.endswith("-static"), not is_for_building, len(name), name)
                )
                break
    return [entry[-1] for entry in sorted(ranked)[:_MOST_ALIKE]]
