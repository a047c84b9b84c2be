"""Which jobs to run, in which order."""

import os
from collections.abc import Collection, Sequence

from feedstock_tool.diagnostics import ToolError, UsageError, did_you_mean
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.jobs import OrderedJob, filtered, in_order, options_for, unmatched_filters
from feedstock_tool.recipe.model import Job, Output, is_static
from feedstock_tool.recipe.reader import read_recipe
from feedstock_tool.runner.narrowing import narrowed
from feedstock_tool.settings import Matrix, Settings
from feedstock_tool.upstream.index import PYPI_URL_VARIABLE, pypi_address


def recipe_environment(settings: Settings) -> dict[str, str]:
    return {PYPI_URL_VARIABLE: os.environ.get(PYPI_URL_VARIABLE) or pypi_address(settings)}


def plan(
    feedstocks: Sequence[Feedstock],
    filters: Matrix,
    ids: Collection[str],
    settings: Settings,
    each_filter_must_match: bool = True,
) -> list[OrderedJob]:
    options = options_for(filters, settings, recipe_environment(settings))
    jobs = [job for feedstock in feedstocks for job in read_recipe(feedstock, options).checked().jobs]
    if each_filter_must_match and (error := next(iter(unmatched_filters(jobs, filters)), None)):
        raise error
    ordered = in_order([narrowed(job, filters) for job in filtered(jobs, filters)])
    known = [entry.job.id for entry in ordered]
    for id in ids:
        if id not in known:
            raise UsageError(
                f"there is no job `{id}`", help=did_you_mean(id, known, "`matrix` lists the jobs")
            )
    if not ordered:
        raise UsageError(
            "there is no job to build", help="`matrix` lists the jobs; check the filters and `skip`"
        )
    return [entry for entry in ordered if not ids or entry.job.id in ids]


def check_file_names(jobs: Sequence[Job]) -> None:
    """Raises if two jobs would give different packages the same file name.

    An output that several jobs of one feedstock make for the same variant counts as one package.
    """
    makers: dict[tuple[str, str], tuple[Job, Output]] = {}
    for job in jobs:
        for output in job.outputs:
            name = f"{output.name}-{output.version}-{output.build_string}"
            subdir = "noarch" if output.noarch else job.platform
            other, theirs = makers.setdefault((subdir, name), (job, output))
            is_alike = theirs.variant == output.variant or len(job.outputs) > 1
            is_shared = other.feedstock == job.feedstock and is_alike
            if is_static(name) and not is_shared:
                message = f"{other.id} and {job.id} give {output.name} the same file name"
                raise ToolError(
                    message,
                    output.name_node.location,
                    "put the variant's hash in the build string, or build one of them",
                )
