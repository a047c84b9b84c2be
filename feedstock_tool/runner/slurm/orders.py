"""The files through which the submitting machine and a node talk. They hold no password."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from feedstock_tool.files import write_files
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.findings import Finding
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.shards import Shard
from feedstock_tool.runner.watch.record import Counts
from feedstock_tool.settings import Matrix

ORDER, OUTCOME, PROGRESS = "order.json", "outcome.json", "progress"  # in the folder of a task
REPORTED = "reported"  # there too, once a run has ended with that outcome
# The variable that carries the values of those that a recipe reads, since Slurm changes some on the way.
AS_SUBMITTED = "FEEDSTOCK_TOOL_AS_SUBMITTED"
SUBMIT_AGAIN = 99  # the exit status of a task that is out of time, where Slurm will not requeue it


class Supplies(msgspec.Struct, frozen=True):
    """What was fetched for a job, so that its node needs no network."""

    packages: str = ""  # the address of a channel with all that its environments were solved to
    tools: str = ""  # of one with the build tools
    sources: dict[int, str] = {}  # archives and checkouts, by the source's index


class Order(msgspec.Struct, frozen=True):
    version: str  # of feedstock-tool
    is_trial: bool  # it only finds out whether such a node can work for us
    recipe: str
    filters: Matrix
    job: str
    platform: str
    shard: Shard | None
    inputs: str
    needs: dict[str, str]  # the folder of the task of each job that must have passed
    suppliers: Sequence[str]
    output: str
    channels: Sequence[str]  # their names, which are among a job's inputs
    pinning: str | None
    supplies: Supplies
    sources: dict[str, str]  # those of `--source`
    compile_cache: str | None  # its folder
    node_cache: str
    seconds: float | None
    gpu_test: bool
    force: bool
    halvings: int  # of the number of compilers, after Slurm has ended the job for its memory


class Outcome(msgspec.Struct, frozen=True):
    """A `Result` on its way back from a node."""

    status: Status
    seconds: float
    packages: list[str]
    log: str | None
    calls: str | None
    problem: str
    failure: Stage | None
    faults: Sequence[Finding]
    device_code: Sequence[str]
    warnings: Sequence[str]
    gpu_test: str
    compile_cache: Counts

    def result(self, job: Job) -> Result:
        paths = {name: Path(path) for name in ("log", "calls") if (path := getattr(self, name))}
        fields = msgspec.structs.asdict(self)
        fields.update(paths, packages=tuple(map(Path, self.packages)))
        return Result(job, **fields)


def write_outcome(folder: Path, result: Result) -> None:
    fields = {name: getattr(result, name) for name in Outcome.__struct_fields__}
    write_files(folder, {OUTCOME: msgspec.json.encode(fields, enc_hook=str)})


def read_outcome(folder: Path) -> Outcome | None:
    """The folder is listed first, which makes NFS look anew at what another machine has written there."""
    if not folder.is_dir() or folder / OUTCOME not in folder.iterdir():
        return None
    return msgspec.json.decode((folder / OUTCOME).read_bytes(), type=Outcome)
