"""The jobs of several feedstocks: filtered, and in an order in which they can be built."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from feedstock_tool.cuda.toolkits import CAPABILITY_KEY, TOOLKIT_KEY
from feedstock_tool.diagnostics import ToolError, UsageError, shown
from feedstock_tool.recipe.model import Job, is_static
from feedstock_tool.recipe.reader import ReadOptions, load_pinning
from feedstock_tool.settings import Matrix, Settings
from feedstock_tool.versions import admits

_VALUE_ON: Mapping[str, Callable[[Job], str | None]] = {
    "cuda": lambda job: job.variant.get(TOOLKIT_KEY),
    "capabilities": lambda job: job.capability,
    "python": lambda job: job.python,
    "platform": lambda job: job.platform,
    "pytorch": lambda job: job.pytorch,
}


@dataclass(frozen=True)
class OrderedJob:
    job: Job
    needs: tuple[str, ...]


def options_for(
    filters: Matrix, settings: Settings, environment: Mapping[str, str] | None = None
) -> ReadOptions:
    """The options for reading recipes under these filters.

    A filter also supplies the platforms and Pythons for a feedstock that lists none.
    """
    pythons = filters.python or ReadOptions.pythons
    return ReadOptions(filters.platform, pythons, environment or {}, load_pinning(settings.pinning))


def filtered(jobs: Iterable[Job], filters: Matrix) -> list[Job]:
    """The jobs that match the filters. A job with no value on an axis passes that axis's filter."""
    chosen = [(_VALUE_ON[axis], values) for axis, values in vars(filters).items() if values]
    return [job for job in jobs if all(value_of(job) in (None, *values) for value_of, values in chosen)]


def unmatched_filters(jobs: Sequence[Job], filters: Matrix) -> list[UsageError]:
    errors = []
    for axis, value_of in _VALUE_ON.items():
        values, present = getattr(filters, axis), dict.fromkeys(filter(None, map(value_of, jobs)))
        if present and (absent := [value for value in values if value not in present]):
            help = f"the matrix has {', '.join(present)}"
            errors.append(UsageError(f"no job matches --{axis} {','.join(absent)}", help=help))
    if filters.platform and not jobs:
        errors.append(
            UsageError(
                f"no job matches --platform {','.join(filters.platform)}", help="check the recipe's `skip`"
            )
        )
    return errors


def in_order(jobs: Sequence[Job]) -> list[OrderedJob]:
    by_id: dict[str, Job] = {}
    makers: dict[str, list[tuple[Job, str]]] = {}
    for job in jobs:
        if (other := by_id.setdefault(job.id, job)) is not job:
            both = f"{shown(other.feedstock.root)} and {shown(job.feedstock.root)}"
            raise UsageError(
                f"two feedstocks are called {job.feedstock.name}: {both}", help="give one of them"
            )
        for output in job.outputs:
            makers.setdefault(output.name, []).append((job, output.version))
    needs = {job.id: _needs(job, makers) for job in jobs}
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = [by_id[name].feedstock for name in error.args[1]]
        location = by_id[error.args[1][0]].document["requirements"].key_location
        message = f"feedstocks depend on each other: {' → '.join(feedstock.name for feedstock in cycle)}"
        raise ToolError(message, location, "move one of the requirements to `run_constrained`") from None
    place = {name: index for index, name in enumerate(by_id)}
    order: list[str] = []
    while ready := sorted(sorter.get_ready(), key=place.__getitem__):
        order += ready
        sorter.done(*ready)
    return [OrderedJob(by_id[name], needs[name]) for name in order]


def _needs(job: Job, makers: Mapping[str, list[tuple[Job, str]]]) -> tuple[str, ...]:
    found = []
    for requirement in (r for output in job.outputs for r in output.required("build", "host", "run", "test")):
        for maker, version in makers.get(requirement.name, ()):
            versions = requirement.versions if is_static(version) else None
            if (
                maker.feedstock != job.feedstock
                and _serves(maker, job)
                and (not versions or admits(versions, version))
            ):
                found.append(maker.id)
    return tuple(dict.fromkeys(found))


def _serves(maker: Job, user: Job) -> bool:
    if maker.platform != user.platform and not all(output.noarch for output in maker.outputs):
        return False
    pairs = [
        (maker.python, user.python),
        (maker.pytorch, user.pytorch),
        *((maker.variant.get(k), user.variant.get(k)) for k in (TOOLKIT_KEY, CAPABILITY_KEY)),
    ]
    return all(made is None or used is None or made == used for made, used in pairs)
