"""Finds the packages whose feedstock has changed since they were built."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.publish.selection import Package
from feedstock_tool.recipe.discovery import DEFAULT_FOLDER, find_feedstocks
from feedstock_tool.recipe.jobs import options_for
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.reader import read_recipe
from feedstock_tool.runner.plan import recipe_environment
from feedstock_tool.runner.published.jobs import other_values
from feedstock_tool.runner.published.stamp import Stamp
from feedstock_tool.settings import Matrix, Settings

_OBJECTION = "its recipe or its source has changed since it was built. Run `build` again"


def with_outdated_marked(packages: Sequence[Package], settings: Settings, output: Path) -> list[Package]:
    """Such a package would take its file name for good, and the change could never be published under it."""
    jobs = {job.id: job for job in _jobs(settings, {package.stamp.job for package in packages})}
    return [
        replace(package, objection=package.objection or _OBJECTION)
        if package.stamp.job in jobs and _is_outdated(package.stamp, jobs[package.stamp.job], output)
        else package
        for package in packages
    ]


def _jobs(settings: Settings, ids: Collection[str]) -> Iterator[Job]:
    """The jobs of the repository's feedstocks/, as far as those are here and can be read."""
    options = options_for(Matrix(), settings, recipe_environment(settings))
    with suppress(ToolError):
        for feedstock in find_feedstocks([settings.root / DEFAULT_FOLDER]):
            if any(id.startswith(feedstock.name) for id in ids):
                yield from read_recipe(feedstock, options).jobs


def _is_outdated(stamp: Stamp, job: Job, output: Path) -> bool:
    """A job that `build` may have read with other variables or another pinning cannot be compared."""
    if set(job.environment_names) - {"PYPI_URL"} or any(other_values(stamp, made) for made in job.outputs):
        return False
    return stamp.is_of_another_recipe(job, Stamp.of_job(job, {}, output), output)
