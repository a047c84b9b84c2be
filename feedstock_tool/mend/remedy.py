"""A remedy for a cause, and the proven edit that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.bump.outcome import Change
from feedstock_tool.bump.report import diff_of
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.rule import Severity
from feedstock_tool.mend.case import Cause, Surroundings
from feedstock_tool.mend.edits.step import Step
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.proof import differences
from feedstock_tool.recipe.reader import read_recipe


@dataclass(frozen=True)
class Remedy:
    cause: Cause
    summary: str  # what it does, as in "add zlib to `host`"
    reason: str  # for the comment in the recipe
    steps: tuple[Step, ...]
    proof: str = ""  # what else speaks for it, such as the file that a package holds
    renders: tuple[str, ...] = ()  # the dependencies that need a feedstock


@dataclass(frozen=True)
class Mend:
    """A remedy as it changes a feedstock's files."""

    remedy: Remedy
    feedstock: Feedstock  # with this mend pending, and those before it
    changes: Sequence[Change]

    @property
    def diff(self) -> str:
        """It leaves out the records that `render` keeps."""
        return diff_of([change for change in self.changes if ".feedstock-tool" not in change.path.parts])

    @property
    def evidence(self) -> list[str]:
        return list(filter(None, [self.remedy.cause.evidence, self.remedy.proof]))


def job_like(jobs: Sequence[Job], job: Job) -> Job | None:
    """The job that takes another's place after an edit, which may have added or removed an axis."""
    own = (other for other in jobs if (other.feedstock, other.platform) == (job.feedstock, job.platform))
    axes = ("python", "pytorch", "toolkit", "capability")
    alike = [
        o
        for o in own
        if all(None in (pair := (getattr(o, a), getattr(job, a))) or pair[0] == pair[1] for a in axes)
    ]
    return max(alike, key=lambda other: len(other.variant.items() & job.variant.items()), default=None)


def mend_by(remedy: Remedy, feedstock: Feedstock, job: Job, around: Surroundings) -> Mend | None:
    """Makes a remedy's steps on a draft. None if one cannot be made, or changes more than it claims."""
    draft, reason = feedstock, remedy.reason
    for step in remedy.steps:
        current = job_like(read_recipe(draft, around.reading).jobs, job)
        if not current or not (edited := step.made(current, reason)):
            return None
        found = list(differences(draft, edited, around.reading))
        if not (found or step.may_change_nothing) or not all(map(step.claims, found)):
            return None
        draft, reason = edited, remedy.reason if len(set(map(type, remedy.steps))) > 1 else ""
    if lint_errors(draft, around) - lint_errors(feedstock, around):
        return None
    changes = (
        Change(feedstock.root / name, _content(feedstock, name), new) for name, new in draft.pending.items()
    )
    return Mend(remedy, draft, [change for change in changes if change.old != change.new])


def _content(feedstock: Feedstock, name: str) -> bytes | None:
    path = feedstock.root / name
    return feedstock.content(path) if RecipeFolder(feedstock).has_yaml(path) else None


def lint_errors(feedstock: Feedstock, around: Surroundings) -> set[str]:
    findings = Linter.configured(around.settings).lint([feedstock])
    return {finding.rule for finding in findings if finding.severity is Severity.ERROR}
