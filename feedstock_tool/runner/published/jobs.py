"""Finds the jobs whose packages are published, and refuses those whose recipe has changed since."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.runner.channel.index.card_patches import is_guard
from feedstock_tool.runner.channel.listing import Record
from feedstock_tool.runner.published.channel import PublishedChannel
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.runner.sources import given_for

_AT_ONCE = 8
_PYTHON_TAG = re.compile(r"(?<![a-z])py(3\d+)")


@dataclass(frozen=True)
class Published:
    channel: PublishedChannel
    records: Mapping[str, Record]  # of the jobs' platforms, by their paths in the channel
    withdrawn: Mapping[str, Record]  # likewise; their names stay taken
    jobs: Mapping[str, Sequence[str]]  # the packages of each job that is published whole

    def record_of(self, name: str) -> Record:
        return self.records.get(name) or self.withdrawn[name]


def find_published(target: str, jobs: Sequence[Job], sources: Mapping[str, Path], output: Path) -> Published:
    """Finds which of the jobs the channel `target` has packages of.

    `sources` is what `--source` gave, and `output` is the local channel.
    """
    channel = PublishedChannel(target)
    subdirs = sorted({"noarch", *(job.platform for job in jobs)})
    listed = {n: r for subdir in subdirs for n, r in channel.listing(subdir).items() if not is_guard(n)}
    withdrawn = {n: r for subdir in subdirs for n, r in channel.withdrawn(subdir).items() if not is_guard(n)}
    records = listed | withdrawn
    owned = packages_of_jobs(jobs, records, lambda name: channel.stamp(name, records[name].get("sha256", "")))
    found: dict[str, Sequence[str]] = {}
    for job in jobs:
        if own := owned[job.id]:
            _refuse_changes(job, Stamp.of_job(job, given_for(job, sources), output), own, channel, output)
        if {made.name for made, _, _ in own} == {made.name for made in job.outputs}:
            found[job.id] = [name for _, name, _ in own]
    return Published(channel, listed, withdrawn, found)


def packages_of_jobs(
    jobs: Sequence[Job], records: Mapping[str, Record], stamp_of: Callable[[str], Stamp]
) -> dict[str, list[tuple[Output, str, Stamp]]]:
    """For each job, the packages among `records` that have the file names which it would give its own."""
    namesakes: dict[tuple[str, str, str, int], list[str]] = {}
    for name, record in records.items():
        key = record["subdir"], record["name"], record["version"], record["build_number"]
        namesakes.setdefault(key, []).append(name)

    def candidates(job: Job, made: Output) -> list[str]:
        subdirs = [job.platform, *(["noarch"] if made.noarch else [])]
        names = (
            n for s in subdirs for n in namesakes.get((s, made.name, made.version, made.build_number), ())
        )
        return [name for name in names if _has_the_python(records[name]["build"], job, made)]

    wanted = sorted({name for job in jobs for made in job.outputs for name in candidates(job, made)})
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        stamps = dict(zip(wanted, pool.map(stamp_of, wanted), strict=True))
    return {
        job.id: [
            (made, name, stamps[name])
            for made in job.outputs
            for name in candidates(job, made)
            if records[name]["build"] == made.build_string or _is_of_the_variant(stamps[name], job, made)
        ]
        for job in jobs
    }


def _has_the_python(build: str, job: Job, made: Output) -> bool:
    tag = _PYTHON_TAG.search(build)
    if not tag or made.noarch or not job.python or "python" not in made.variant:
        return True
    return tag[1] == job.python.replace(".", "").rstrip("t")


def _is_of_the_variant(stamp: Stamp, job: Job, made: Output) -> bool:
    """Whether a published package was built for this output's variant, which decides its file name.

    conda-build does not record a Python that the name shows, so that key may be missing.
    """
    is_whole = (
        stamp.job == job.id or made.variant.keys() - {"python", "target_platform"} <= stamp.variant.keys()
    )
    return is_whole and not other_values(stamp, made)


def other_values(stamp: Stamp, made: Output) -> list[str]:
    """The variant keys that had another value when a package was built."""
    used = {key: value for key, value in made.variant.items() if key != "target_platform"}
    return [key for key, value in used.items() if stamp.variant.get(key, value) != value]


def _refuse_changes(
    job: Job,
    now: Stamp,
    packages: Iterable[tuple[Output, str, Stamp]],
    channel: PublishedChannel,
    output: Path,
) -> None:
    for made, name, then in packages:
        # An output that several jobs make is judged by the job that published it.
        may_be_shared = len(job.outputs) > 1 and any(o.variant.keys() - made.variant for o in job.outputs)
        if not then.job or (then.job != job.id and may_be_shared):
            continue
        if keys := other_values(then, made):
            cause = f"for another value of {keys[0]}"
        elif then.is_of_another_recipe(job, now, output):
            cause = "from another recipe"
        elif now.sources not in ("", then.sources):
            cause = "from another source than --source gives"
        else:
            continue
        number = made.node["build"]["number"] or job.document["build"]["number"]
        message = f"{channel} has {name} {cause}, and a published file never changes"
        raise ToolError(message, number.location, "raise the build number")
