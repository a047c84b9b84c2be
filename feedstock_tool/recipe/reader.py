"""Reads a feedstock into its jobs."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, NO_CUDA, TOOLKIT_KEY
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import is_within, read_text
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.forge_config import enabled_platforms
from feedstock_tool.recipe.limits import TooMuchWork
from feedstock_tool.recipe.meta_yaml import MetaYaml
from feedstock_tool.recipe.model import Job, Recipe
from feedstock_tool.recipe.selectors import selector_names
from feedstock_tool.recipe.variants import VARIANT_FILE, VariantFile, builtin_pinning

_CUDA_COMPILER = re.compile(r"""compiler\(\s*['"]cuda['"]""")


@dataclass(frozen=True)
class ReadOptions:
    platforms: tuple[str, ...] = ()  # in place of those that the feedstock enables
    more_platforms: tuple[str, ...] = ()  # beside them
    pythons: tuple[str, ...] = ("3.12",)  # for a feedstock that lists none
    environment: Mapping[str, str] = field(default_factory=dict)  # all that the recipe sees of one


def read_recipe(feedstock: Feedstock, options: ReadOptions) -> Recipe:
    """Faults of the feedstock are not raised: they become the recipe's `problems`."""
    text = ""
    jobs: list[Job] = []
    problems: list[ToolError] = []
    try:
        text = read_text(_own(feedstock.recipe, feedstock))
        for found in _variants(feedstock, text, options):
            if isinstance(found, Job):
                jobs.append(found)
            else:
                problems.append(found)
    except ToolError as error:
        problems.append(error)
    distinct = {(problem.location, problem.message): problem for problem in problems}
    return Recipe(feedstock, text, _with_ids(jobs), tuple(distinct.values()))


def _own(path: Path, feedstock: Feedstock) -> Path:
    if path.is_symlink() and not is_within(path, feedstock.root):
        raise ToolError(
            "the file is a link that leaves the feedstock", Location(path), "put the file itself here"
        )
    return path


def _variants(feedstock: Feedstock, text: str, options: ReadOptions) -> Iterator[Job | ToolError]:
    recipe = MetaYaml(feedstock, text, options.environment)
    variant_path = feedstock.recipe_folder / VARIANT_FILE
    variant_file = VariantFile(_own(variant_path, feedstock)) if variant_path.exists() else None
    with_cuda = _CUDA_COMPILER.search(text) is not None
    platforms = options.platforms or enabled_platforms(feedstock)
    for platform in dict.fromkeys([*platforms, *options.more_platforms]):
        variants = builtin_pinning(platform, with_cuda, options.pythons)
        if variant_file:
            environment = {
                "CF_CUDA_ENABLED": str(with_cuda),
                "BUILD_PLATFORM": platform,
                **options.environment,
            }
            variants = variant_file.on(selector_names(platform, {}, environment)).over(variants)
        seen = set()
        for values in variants.combinations(recipe.candidate_keys(variants.values), feedstock.recipe):
            try:
                rendered = recipe.render(platform, values)
            except TooMuchWork:
                raise
            except ToolError as error:
                yield error
                continue
            if rendered and (identity := tuple(rendered[1].items())) not in seen:
                seen.add(identity)
                document, variant, outputs = rendered
                yield Job("", feedstock, platform, variant, values, variants, document, tuple(outputs))


def _with_ids(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """An id names the toolkit, capability and Python, and any other keys that tell jobs apart."""

    def usual(job: Job) -> list[str]:
        is_cpu = job.variant.get(TOOLKIT_KEY) == NO_CUDA
        parts = [
            "cpu" if is_cpu else job.toolkit and f"cuda{job.toolkit}",
            job.capability and f"sm{job.capability.replace('.', '')}",
            job.python and f"py{job.python}",
        ]
        return [job.feedstock.name, job.platform, *filter(None, parts)]

    alike: dict[tuple[str, ...], list[Job]] = {}
    for job in jobs:
        alike.setdefault(tuple(usual(job)), []).append(job)
    names = {}
    for prefix, group in alike.items():
        keys = {key for job in group for key in job.variant} - {TOOLKIT_KEY, CAPABILITY_KEY, "python"}
        varying = sorted(key for key in keys if len({job.variant.get(key) for job in group}) > 1)
        for job in group:
            parts = [*prefix, *(f"{key}_{job.variant[key]}" for key in varying if key in job.variant)]
            names[id(job)] = re.sub(r"[^\w.+-]+", "_", "-".join(parts), flags=re.ASCII)[:180]
    counts = Counter(names.values())

    def unique(job: Job) -> str:
        digest = hashlib.sha256(repr(job.variant).encode()).hexdigest()[:7]
        return names[id(job)] if counts[names[id(job)]] == 1 else f"{names[id(job)]}-{digest}"

    return tuple(replace(job, id=unique(job)) for job in jobs)
