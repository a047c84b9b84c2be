"""The tasks that Slurm gets for a job: its shards, and then the job itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from feedstock_tool.cuda.capabilities import Capability, cards_range
from feedstock_tool.diagnostics import UsageError
from feedstock_tool.placement import Placement, placement_for
from feedstock_tool.recipe.folder import GPU_TEST
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.context import Run
from feedstock_tool.runner.gpu_test import is_cpu_build
from feedstock_tool.runner.inputs import digest
from feedstock_tool.runner.kernels import has_compilers
from feedstock_tool.runner.shards import Shard, shards_of
from feedstock_tool.versions import admits


@dataclass(frozen=True)
class Task:
    job: Job
    placement: Placement
    key: str  # equal for tasks that would do the same for the same channel
    shard: Shard | None = None
    is_trial: bool = False

    @property
    def title(self) -> str:
        kind = "trial" if self.is_trial else self.shard
        return f"{self.job.id}.{kind}" if kind else self.job.id

    @property
    def name(self) -> str:
        """Its name in Slurm's queue, by which a later run finds it."""
        return f"{self.title}@{self.key}"

    def trial(self) -> "Task":
        """A small task for the same nodes, which Slurm can start early, and which only looks around."""
        return Task(self.job, replace(self.placement, cores=1, memory=0), self.key, is_trial=True)


def channel_key(run: Run) -> str:
    return digest(str(run.channel.folder))[:8]


def tasks_of(run: Run, jobs: Sequence[OrderedJob]) -> dict[str, list[Task]]:
    """The tasks of each job, of which the job itself is the last."""
    tasks: dict[str, list[Task]] = {}
    options = run.options
    for entry in jobs:
        job = entry.job
        usual, on_card = _placement(run, job), _placement(run, job, card_for(run, job))
        shards = shards_of(job, run.settings) if options.compile_cache else []
        if on_card != usual and has_compilers(job) and options.compile_cache:
            shards = shards or [Shard(1, 1)]  # so that no card is held while the job compiles
        choices = repr(
            [
                usual,
                on_card,
                len(shards),
                options.gpu_test,
                options.force,
                options.compile_cache,
                options.seconds,
            ]
        )
        key = f"{channel_key(run)}-{digest([run.inputs(job), choices])[:8]}"
        tasks[job.id] = [*(Task(job, usual, key, shard) for shard in shards), Task(job, on_card, key)]
    return tasks


def _placement(run: Run, job: Job, card: str = "") -> Placement:
    placement = placement_for(run.settings.slurm, job.feedstock.name, job.platform, card)
    if job.platform != run.channel.platform and not placement.program:
        message = f"this feedstock-tool cannot run on the nodes for {job.platform}"
        help = f"install it there, and set `program` and `partition` under [slurm.{job.platform}]"
        raise UsageError(message, help=f"{help}; or add --platform {run.channel.platform}")
    return placement


def has_gpu_test(run: Run, job: Job) -> bool:
    return run.options.gpu_test and job.folder.has(GPU_TEST) and not is_cpu_build(job)


def card_for(run: Run, job: Job) -> str:
    """The card of the settings on which a job's GPU test runs: the oldest that its packages admit."""
    return min(_cards(run, job), key=float, default="") if has_gpu_test(run, job) else ""


def _cards(run: Run, job: Job) -> Iterator[str]:
    capability = Capability.parse(job.capability or "")
    for rule in run.settings.slurm:
        # A card that stands under no platform is in a machine like this one.
        is_there = (rule.platform or run.channel.platform) == job.platform
        is_admitted = rule.card and (not capability or admits(cards_range([capability]), rule.card))
        if is_there and is_admitted and rule.covers(job.feedstock.name, job.platform):
            yield rule.card
