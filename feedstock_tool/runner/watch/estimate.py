"""Tells from a rehearsal how long the real build will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

from feedstock_tool.runner.commands.progress import duration
from feedstock_tool.runner.watch.record import CompilerCall

# How many times as long as its check a file takes: one for the processor, and the cheapest CUDA file.
_OPTIMISED = 1.5
_WITH_DEVICE_CODE = 2.5


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: int  # of the compilers, for the files that the cache lacks
    seconds: int  # of the job on this machine
    checked: int  # files
    samples: int  # the CUDA files that were really compiled, and stand for the others
    is_lower_bound: bool  # there are CUDA files, but too few for a sample

    def __str__(self) -> str:
        word = "at least" if self.is_lower_bound else "about"
        return f"{word} {duration(self.seconds)} here, with {duration(self.cpu_seconds)} of CPU time"


def estimate(calls: Sequence[CompilerCall], seconds: float, compilers: int) -> Estimate:
    """`seconds` is how long the rehearsal took, with so many `compilers` at once.

    The front end's time says little of that for the device code, so a CUDA file gets the mean of the samples
    for its targets.
    """
    checked = [call for call in calls if call.outcome == "checked"]
    cuda = [call for call in checked if call.targets]
    samples = [c for c in calls if c.targets and c.outcome in ("miss", "compiled") and not c.is_probe]
    times = []
    for targets in {tuple(call.targets) for call in cuda}:
        checks = [call.seconds for call in cuda if tuple(call.targets) == targets]
        alike = [call for call in samples if tuple(call.targets) == targets] or samples
        device_code = mean(call.seconds for call in alike) - median(checks) if alike else 0
        times += [max(check + device_code, check * _WITH_DEVICE_CODE) for check in checks]
    times += [call.seconds * _OPTIMISED for call in checked if not call.targets]
    left_out = sum(times) - sum(call.seconds for call in checked)
    repeated = sum(call.seconds for call in calls if call.outcome in ("compiled", "linked"))
    return Estimate(
        round(sum(times) + repeated),
        round(seconds + left_out / min(compilers, len(checked) or 1)),
        len(checked),
        len(samples),
        bool(cuda) and not samples,
    )
