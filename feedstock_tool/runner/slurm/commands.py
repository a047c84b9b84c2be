"""Slurm's own commands."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.placement import Placement
from feedstock_tool.settings import PUBLISH_TO_VARIABLE

_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "DEADLINE"),
    *("TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"),
)
# Slurm accepts a job that exceeds such a limit, and lets it wait until somebody raises the limit.
_WAITS_FOR_EVER = re.compile(
    r"Partition(TimeLimit|Config)|(QOS|Assoc)Max\w*Per(Job|Node)|MaxMemPerLimit|QOSMin|BadConstraints"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
)
# These would filter what a command sees, or hand the allocation that we run in on to the new jobs.
_MISLEADING = re.compile(r"SQUEUE_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX)$|SLURM_(?!CONF|CLUSTERS$|JWT$)")


class SlurmError(ToolError):
    """A command of Slurm has failed, perhaps only for now."""


@dataclass(frozen=True)
class Listed:
    """A job as squeue shows it. Slurm forgets one some minutes after its end."""

    id: str
    state: str = ""  # empty for one that is forgotten
    reason: str = ""  # why it waits
    node: str = ""
    partitions: str = ""
    name: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in ("", *_ENDED)

    @property
    def waits_for_ever(self) -> bool:
        """With several partitions, the reason may be that of one, while another will run the job."""
        is_certain = self.state == "PENDING" and "," not in self.partitions
        return is_certain and bool(_WAITS_FOR_EVER.search(self.reason))


def check_installed() -> None:
    for program in ("sbatch", "squeue", "scancel", "scontrol"):
        if not shutil.which(program):
            help = "run this on a login node of the cluster, or load the module that has Slurm's commands"
            raise ToolError(f"--on slurm needs `{program}`, which is not on PATH", help=help)


def _run(*command: str, script: str = "", variables: Mapping[str, str] | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if not _MISLEADING.match(name)}
    environment.pop(PUBLISH_TO_VARIABLE, None)  # no node needs it, and Slurm would store its password
    environment |= variables or {}
    if clusters := environment.get("SBATCH_CLUSTERS"):  # which the other commands do not read
        environment["SLURM_CLUSTERS"] = clusters
    done = subprocess.run(command, input=script, env=environment, capture_output=True, text=True)
    if done.returncode:
        lines = (
            line.removeprefix(f"{command[0]}: ").removeprefix("error: ") for line in done.stderr.splitlines()
        )
        raise SlurmError(
            "; ".join(filter(None, lines)) or f"{command[0]} exited with status {done.returncode}"
        )
    return done.stdout


def request_for(placement: Placement) -> list[str]:
    """sbatch's options for a placement. Where it names neither cores nor cards, a whole node is asked for."""
    is_whole = not placement.cores and not placement.gres
    values = {
        "partition": placement.partition,
        "account": placement.account,
        "time": placement.time,
        "cpus-per-task": placement.cores,
        "mem": f"{placement.memory}M" if placement.memory else "0" if is_whole else "",
        "gres": placement.gres,
    }
    options = [f"--{name}={value}" for name, value in values.items() if value]
    return [*(["--exclusive"] if is_whole else []), *options, "--requeue", *placement.options]


def _sbatch(
    title: str, placement: Placement, options: Sequence[str], script: str, variables: Mapping[str, str]
) -> str:
    fixed = [
        "--nodes=1",
        "--ntasks=1",
        "--export=ALL",
        "--chdir=/",
        "--output=/dev/null",
        "--error=/dev/null",
    ]
    try:
        return _run("sbatch", *request_for(placement), *fixed, *options, script=script, variables=variables)
    except SlurmError as error:
        raise refusal(title, placement, error.message) from None


def refusal(title: str, placement: Placement, cause: str) -> SlurmError:
    help = f"it asks for {' '.join(request_for(placement))}; the setting `slurm` decides that"
    return SlurmError(f"Slurm does not take {title}: {cause}", help=help)


def check_request(title: str, placement: Placement) -> None:
    """Asks whether Slurm would take a job. Its own test also refuses one whose nodes are only drained."""
    script = "#!/bin/sh\ntrue\n"
    try:
        _sbatch(title, placement, ["--test-only"], script, {})
    except SlurmError as error:
        if "node configuration is not available" not in error.message:
            raise
        cancel([submit(title, replace(placement, options=(*placement.options, "--hold")), script, {}, ())])


def submit(
    name: str, placement: Placement, script: str, variables: Mapping[str, str], after: Sequence[str]
) -> str:
    """Returns the new job's id. It starts once those in `after` have ended, however they end."""
    waiting = [f"--dependency=afterany:{':'.join(after)}"] if after else []
    answer = _sbatch(
        name.partition("@")[0], placement, ["--parsable", f"--job-name={name}", *waiting], script, variables
    )
    return answer.split()[-1].partition(";")[0]


def listed_jobs() -> list[Listed]:
    """The user's jobs, with those that have ended lately."""
    text = _run(
        "squeue", "--all", "--noheader", f"--user={os.getuid()}", "--states=all", "--format=%i|%T|%r|%N|%P|%j"
    )
    return [Listed(*line.split("|", 5)) for line in text.splitlines() if line.count("|") >= 5]


def exit_status(id: str) -> int:
    found = re.search(r"\bExitCode=(\d+):", _run("scontrol", "show", "job", id))
    return int(found[1]) if found else 0


def cancel(ids: Iterable[str]) -> None:
    if ids := list(ids):
        _run("scancel", "--quiet", *ids)


def seconds_left(id: str) -> int | None:
    """Until a running job's time limit. None if it has no limit."""
    text = _run("squeue", "--noheader", f"--jobs={id}", "--format=%L")
    if not (found := re.search(r"^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", text, re.MULTILINE)):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def requeue(id: str) -> None:
    _run("scontrol", "requeue", id)
