"""Jobs as matrices for GitHub Actions, in stages that run one after another."""

import hashlib
from collections.abc import Collection, Hashable, Mapping, Sequence
from fnmatch import fnmatchcase

from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.kernels import has_compilers, kernels_of
from feedstock_tool.runner.shards import shards_of
from feedstock_tool.settings import Settings

Runners = Mapping[str, Mapping[str, tuple[str, ...]]]  # as in the settings
Group = list[OrderedJob]  # the jobs of one runner

MAX_ENTRIES = 256  # GitHub's limit for one matrix
STAGES = 4  # as many as the workflow has
RUNNERS = {
    "linux-64": "ubuntu-latest",
    "linux-aarch64": "ubuntu-24.04-arm",
    "osx-64": "macos-15-intel",
    "osx-arm64": "macos-latest",
}


def with_needs(jobs: Sequence[OrderedJob], ids: Collection[str]) -> list[OrderedJob]:
    """Some jobs and all that they need, in their order."""
    wanted = set(ids)
    for entry in reversed(jobs):
        if entry.job.id in wanted:
            wanted.update(entry.needs)
    return [entry for entry in jobs if entry.job.id in wanted]


def labels_for(job: Job, runners: Runners) -> tuple[str, ...]:
    """The labels of the runner that builds a job. There are none for a platform without a runner."""
    chosen = [table for pattern, table in runners.items() if fnmatchcase(job.feedstock.name, pattern)]
    usual = {platform: (label,) for platform, label in RUNNERS.items()}
    return next((table[job.platform] for table in reversed([usual, *chosen]) if job.platform in table), ())


def stages(jobs: Sequence[OrderedJob], settings: Settings) -> list[dict[str, list[dict[str, object]]]]:
    """The matrix of each stage of the workflow. An entry of a matrix holds the jobs of one runner.

    Jobs that compile the same kernels share a runner, and so its compile cache. So do others, where a
    stage is too wide or a chain too long.
    """
    depths: dict[str, int] = {}
    groups: list[dict[Hashable, Group]] = [{} for _ in range(STAGES)]
    for entry in jobs:
        job = entry.job
        depth = min(STAGES - 1, max((depths[id] + 1 for id in entry.needs if id in depths), default=0))
        depths[job.id] = depth
        key = kernels_of(job) if job.toolkit and has_compilers(job) else job.id
        # No stage follows the last, so there a job also joins the groups that it needs.
        needed = [k for k, group in groups[depth].items() if any(e.job.id in entry.needs for e in group)]
        joined = [e for k in dict.fromkeys([key, *needed]) for e in groups[depth].pop(k, [])]
        groups[depth][key] = [*joined, entry]
    batched = (_batched(list(stage.values()), settings.runners) for stage in groups if stage)
    return [{"include": [_entry(batch, settings) for batch in stage]} for stage in batched]


def _batched(groups: list[Group], runners: Runners) -> list[Group]:
    if len(groups) <= MAX_ENTRIES:
        return groups
    kinds: dict[Hashable, list[Group]] = {}
    for group in groups:
        kinds.setdefault((group[0].job.platform, labels_for(group[0].job, runners)), []).append(group)
    batches = []
    for own in kinds.values():
        count = min(len(own), max(1, len(own) * (MAX_ENTRIES - len(kinds)) // len(groups)))
        batches += [[entry for group in own[start::count] for entry in group] for start in range(count)]
    return batches


def _entry(batch: Group, settings: Settings) -> dict[str, object]:
    first, runners = batch[0].job, settings.runners
    shards = max((shards_of(entry.job, settings) for entry in batch), key=len)
    # In a mixed batch, a feedstock that asks for a runner of its own gets it.
    general = labels_for(first, {"*": runners.get("*", {})})
    labels = next((found for e in batch if (found := labels_for(e.job, runners)) != general), general)
    kernels = first.feedstock.name, first.platform, first.toolkit, first.capability, first.pytorch
    return {
        "name": first.id + (f" and {counted(len(batch) - 1, 'other')}" if len(batch) > 1 else ""),
        "jobs": ",".join(entry.job.id for entry in batch),
        "platform": first.platform,
        "runner": labels[0],
        "labels": list(labels),
        "cache": hashlib.sha256(repr(kernels).encode()).hexdigest()[:16],
        "shards": [shard.number for shard in shards],
    }
