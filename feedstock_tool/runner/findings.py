"""What watching a build and verifying its packages find."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.failures import Failure, Stage

ACCEPTED_KEY = "accepted-findings"  # under `extra`
_MOST_SHOWN = 20


class Weight(Enum):
    FAULT = auto()
    WARNING = auto()
    UNCHECKED = auto()


@dataclass(frozen=True)
class Finding:
    weight: Weight
    message: str
    help: str = ""
    name: str = ""  # by which a recipe can accept it
    subject: str = ""  # the module, library, header or flag that it is about
    lines: Sequence[str] = ()
    stage: Stage = Stage.VERIFY
    package: str = ""  # the one that verification found it in
    is_of_a_command: bool = False  # a command of the job failed, so that the log tells more

    def about(self, package: str) -> "Finding":
        """A warning is shown away from its package, so it begins with that package's name."""
        message = f"{package}: {self.message}" if self.weight is Weight.WARNING else self.message
        return replace(self, message=message, package=package)

    def is_accepted(self, job: Job) -> bool:
        accepted = job.document["extra"][ACCEPTED_KEY]
        keys = (self.name, f"{self.name}/{self.subject}") if self.name else ()
        return any(accepted[key].text.strip() for key in keys)

    def as_failure(self) -> Failure:
        key = f"{self.name}/{self.subject}" if self.name and self.subject else self.name
        accepting = f"if it is meant, write `{key}: REASON` under `extra`, `{ACCEPTED_KEY}`" if key else ""
        return Failure(self.stage, self.message, self.lines, "; ".join(filter(None, [self.help, accepting])))


def fault(message: str, help: str = "", name: str = "", subject: str = "") -> Finding:
    return Finding(Weight.FAULT, message, help, name, subject)


def warning(message: str, name: str = "", subject: str = "") -> Finding:
    return Finding(Weight.WARNING, message, "", name, subject)


def unchecked(message: str) -> Finding:
    return Finding(Weight.UNCHECKED, message)


class Faults(Failure):
    """A failure that consists of findings."""

    def __init__(self, told: Failure, findings: Sequence[Finding]) -> None:
        super().__init__(told.stage, told.message, told.lines, told.help)
        self.findings = findings


def from_failure(failure: Failure) -> Finding:
    found = Finding(Weight.FAULT, failure.message, failure.help, lines=failure.lines, stage=failure.stage)
    return replace(found, is_of_a_command=True)


def faults_of(failure: Failure) -> Sequence[Finding]:
    return failure.findings if isinstance(failure, Faults) else [from_failure(failure)]


class Findings:
    """The findings of one job, without those that its recipe accepts. The first on a subject stands."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._found: dict[tuple[Weight, str, str], Finding] = {}

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if not finding.is_accepted(self._job):
                key = finding.weight, finding.name, finding.subject or finding.message
                self._found.setdefault(key, finding)

    def doubt(self, sign: re.Pattern[str], reason: str) -> None:
        """Turns the faults that show a sign into things that could not be checked."""
        for key, finding in self._found.items():
            shown = next(filter(sign.search, [finding.message, *finding.lines]), None)
            if shown and finding.weight is Weight.FAULT:
                self._found[key] = unchecked(f"{reason}: {shown.strip()}")

    def of(self, weight: Weight) -> list[Finding]:
        return [finding for finding in self._found.values() if finding.weight is weight]

    def messages(self, weight: Weight) -> list[str]:
        return [finding.message for finding in self.of(weight)]

    @property
    def remarks(self) -> list[str]:
        """The warnings of a real build, which also tell what could not be checked."""
        return [
            *self.messages(Weight.WARNING),
            *(f"not checked: {m}" for m in self.messages(Weight.UNCHECKED)),
        ]

    def failure(self) -> Faults | None:
        """One failure that tells all the faults, if there are any."""
        faults = self.of(Weight.FAULT)
        failures = [finding.as_failure() for finding in faults]
        if len(failures) < 2:
            return Faults(failures[0], faults) if faults else None
        lines = [line for failure in failures[:_MOST_SHOWN] for line in failure.describe().splitlines()]
        more = [f"and {len(failures) - _MOST_SHOWN} more"] if len(failures) > _MOST_SHOWN else []
        return Faults(Failure(failures[0].stage, counted(len(failures), "fault"), [*lines, *more]), faults)

    def raise_faults(self) -> None:
        if failure := self.failure():
            raise failure
