"""Settles the unknown versions that a spec compares, and turns the answers into constraints."""

import itertools
from dataclasses import replace

from feedstock_tool.convert.package import Item, Requirement, Slot
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import Draft, Unbuilt
from feedstock_tool.convert.worlds import Interval, World, union
from feedstock_tool.names import Names

Outcome = tuple[World, Draft | Unbuilt]


def settle_versions(outcomes: list[Outcome], names: Names) -> list[Outcome]:
    """Keeps the worlds in which each version is as new as the spec allows."""
    for package in sorted({package for world, _ in outcomes for package in world.intervals}):
        chosen, allowed = _best_interval(outcomes, package)
        outcomes = _within(outcomes, package, chosen)
        if versions := str(allowed):
            outcomes = [
                (world, _constrained(found, package, versions, names) if isinstance(found, Draft) else found)
                for world, found in outcomes
            ]
    return outcomes


def _within(outcomes: list[Outcome], package: str, interval: Interval) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome[0].intervals.get(package, Interval()).holds(interval)]


def _best_interval(outcomes: list[Outcome], package: str) -> tuple[Interval, Interval]:
    """The newest interval that builds the most, and the range around it that gives the same recipe."""
    known = [world.intervals[package] for world, _ in outcomes if package in world.intervals]
    cuts = [None, *sorted({cut for interval in known for cut in (interval.low, interval.high) if cut}), None]
    intervals = [Interval(low, high) for low, high in itertools.pairwise(cuts)]
    results = [_recipes(_within(outcomes, package, interval)) for interval in intervals]
    sizes = [union(result.values()).bit_count() for result in results]
    best = low = max(range(len(intervals)), key=lambda index: (sizes[index], index))
    while low and results[low - 1] == results[best]:
        low -= 1
    return intervals[best], Interval(intervals[low].low, intervals[best].high)


def _recipes(outcomes: list[Outcome]) -> dict[tuple[tuple[Item, ...], ...], int]:
    """Each distinct content of the recipe, with the cells that have it."""
    cells: dict[tuple[tuple[Item, ...], ...], int] = {}
    for world, draft in outcomes:
        if isinstance(draft, Draft):
            content = tuple(draft.part[slot] for slot in Slot)
            cells[content] = cells.get(content, 0) | world.cells
    return cells


def _is_range(requirement: Requirement) -> bool:
    return all(isinstance(part, str) and " " not in part for part in requirement.constraint)


def _constrained(draft: Draft, package: str, versions: str, names: Names) -> Draft:
    """Bounds a package's version in a draft, and adds the package if `run` lacks it.

    A CUDA library goes into `run`, since it is loaded at run time; any other into `run_constrained`.
    """
    component = names.cuda.get(package)
    run_name = component.run if component else names.conda_name(package)
    conda_names = {run_name, *(name for origin, name in draft.part.origins if origin == package)}

    def bounded(item: Item) -> Item:
        if not (isinstance(item, Requirement) and item.name in conda_names and _is_range(item)):
            return item
        return replace(item, constraint=(*item.constraint, f",{versions}" if item.constraint else versions))

    part = draft.part.with_items({s: map(bounded, draft.part[s]) for s in (Slot.BUILD, Slot.HOST, Slot.RUN)})
    if run_name and run_name not in part.required(Slot.RUN):
        part += Part.of(Slot.RUN if component else Slot.RUN_CONSTRAINED, Requirement(run_name, (versions,)))
    return replace(draft, part=part)
