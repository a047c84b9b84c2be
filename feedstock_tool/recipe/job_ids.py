"""Names for jobs."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, NO_CUDA, TOOLKIT_KEY
from feedstock_tool.recipe.model import Job


def with_ids(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """Gives each job an id: its toolkit, capability and Python, and other keys that tell jobs apart."""
    usual = list(map(_usual_parts, jobs))
    alike: dict[tuple[str, ...], list[Job]] = {}
    for parts, job in zip(usual, jobs, strict=True):
        alike.setdefault(parts, []).append(job)
    varying = {parts: _varying_keys(group) for parts, group in alike.items()}
    names = []
    for parts, job in zip(usual, jobs, strict=True):
        more = (f"{key}_{job.variant[key]}" for key in varying[parts] if key in job.variant)
        names.append(re.sub(r"[^\w.+-]+", "_", "-".join([*parts, *more]), flags=re.ASCII)[:180])
    counts = Counter(names)
    return tuple(
        replace(job, id=name if counts[name] == 1 else f"{name}-{_digest(job)}")
        for name, job in zip(names, jobs, strict=True)
    )


def _digest(job: Job) -> str:
    return hashlib.sha256(repr(job.variant).encode()).hexdigest()[:7]


def _usual_parts(job: Job) -> tuple[str, ...]:
    parts = [
        "cpu" if job.variant.get(TOOLKIT_KEY) == NO_CUDA else job.toolkit and f"cuda{job.toolkit}",
        job.capability and f"sm{job.capability.replace('.', '')}",
        job.python and f"py{job.python}",
    ]
    return job.feedstock.name, job.platform, *filter(None, parts)


def _varying_keys(jobs: Sequence[Job]) -> list[str]:
    keys = {key for job in jobs for key in job.variant} - {TOOLKIT_KEY, CAPABILITY_KEY, "python"}
    return sorted(key for key in keys if len({job.variant.get(key) for job in jobs}) > 1)
