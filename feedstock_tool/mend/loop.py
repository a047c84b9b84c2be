"""Builds, mends what fails, and builds again, until each job is built or nothing more helps."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedstock_tool.bump.rewrite import edited
from feedstock_tool.diagnostics import ToolError, UsageError, counted, shown
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.rule import Severity
from feedstock_tool.mend.case import Case, Surroundings
from feedstock_tool.mend.cuda_question import rendered_with_cuda, use_of_cuda
from feedstock_tool.mend.diagnosis import causes_of, next_mends
from feedstock_tool.mend.progress import OF_THE_MACHINE, ends_alike, has_got_further
from feedstock_tool.mend.remedy import Mend, Remedy, job_like, mend_by
from feedstock_tool.mend.rendering import lacking_dependencies
from feedstock_tool.recipe.discovery import Feedstock, feedstock_at
from feedstock_tool.recipe.editing.recipe_text import recipe_text
from feedstock_tool.recipe.editing.saving import editing, on_trial, save
from feedstock_tool.recipe.jobs import OrderedJob
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner import run
from feedstock_tool.runner.context import Options
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.github_matrix import with_needs
from feedstock_tool.runner.plan import check_file_names, plan
from feedstock_tool.runner.results import Result, Status
from feedstock_tool.runner.schedule import Progress
from feedstock_tool.runner.verify.device_code import uses_cuda
from feedstock_tool.upstream.channels import as_channel

# What no build can settle. Other errors of `lint` are predictions, which a remedy may put right.
_FOR_A_PERSON = {"open-item", "merge-conflict", "unreadable"}
_TAKEN_BACK = "  that did not help, and is taken back"


@dataclass(frozen=True)
class Limits:
    rounds: int  # for each feedstock
    seconds: float  # for all the tries together


@dataclass
class _Course:
    """How the mending of one feedstock stands."""

    feedstock: Feedstock
    kept: list[Mend] = field(default_factory=list)
    tried: set[Remedy] = field(default_factory=set)
    # Remedies whose cause went, with no other change. They stay only if a later one gets the job further.
    doubtful: list[Remedy] = field(default_factory=list)
    rounds: int = 0


class _NewFeedstocks(Exception):
    """Dependencies have been rendered, which must be built first."""


class Mender:
    def __init__(
        self,
        feedstocks: Sequence[Feedstock],
        chosen: Sequence[Job] | None,
        output: Path,
        around: Surroundings,
        progress: Progress,
        options: Options,
        limits: Limits,
    ) -> None:
        """`chosen` are the jobs that `--job` names, if it is given."""
        self._courses = {feedstock: _Course(feedstock) for feedstock in feedstocks}
        self._given, self._chosen = set(feedstocks), chosen
        self._output, self._around, self._progress = output, around, progress
        self._options, self._limits = options, limits
        self._seconds = 0.0
        self._results: dict[str, Result] = {}
        self._built: dict[str, Result] = {}  # the last build of each job in this run, on trial or not
        self._forced: set[tuple[str, bool]] = set()

    @property
    def mends(self) -> dict[Feedstock, list[Mend]]:
        return {feedstock: course.kept for feedstock, course in self._courses.items()}

    def results(self) -> list[Result]:
        passed: dict[Feedstock, bool] = {}
        while (feedstock := self._next(passed)) and (all(passed.values()) or self._options.keep_going):
            try:
                with editing(feedstock.root):
                    passed[feedstock] = self._settle(self._courses[feedstock], passed)
            except _NewFeedstocks:
                self._results = {id: r for id, r in self._results.items() if r.job.feedstock != feedstock}
        return [self._results.get(e.job.id, Result(e.job, Status.NOT_RUN)) for e in self._plan()]

    def _plan(self) -> list[OrderedJob]:
        """A remedy may have skipped a Python that the filters name."""
        filters, settings = self._around.filters, self._around.settings
        jobs = plan(list(self._courses), filters, (), settings, each_filter_must_match=False)
        check_file_names([entry.job for entry in jobs])
        given = [entry.job for entry in jobs if entry.job.feedstock in self._given]
        chosen = given if self._chosen is None else [job_like(given, job) for job in self._chosen]
        ids = {job.id for job in chosen if job}
        return [e for e in with_needs(jobs, ids) if e.job.id in ids or e.job.feedstock not in self._given]

    def _own(self, feedstock: Feedstock) -> list[Job]:
        return [entry.job for entry in self._plan() if entry.job.feedstock == feedstock]

    def _needed(self, feedstock: Feedstock) -> set[Feedstock]:
        needed = with_needs(self._plan(), [job.id for job in self._own(feedstock)])
        return {entry.job.feedstock for entry in needed} - {feedstock}

    def _next(self, passed: dict[Feedstock, bool]) -> Feedstock | None:
        left = list(dict.fromkeys(e.job.feedstock for e in self._plan() if e.job.feedstock not in passed))
        return next(
            (feedstock for feedstock in left if self._needed(feedstock) <= passed.keys()),
            next(iter(left), None),
        )

    def _settle(self, course: _Course, passed: dict[Feedstock, bool]) -> bool:
        """Mends and builds one feedstock. Returns whether all its jobs passed."""
        feedstock = course.feedstock
        if not all(passed.get(needed, True) for needed in self._needed(feedstock)):
            return False
        errors = self._lint_errors(feedstock)
        why_open = self._try_with_cuda(course) if "open-item" in errors else ""
        errors = self._lint_errors(feedstock) if course.kept else errors
        if _FOR_A_PERSON.isdisjoint(errors):
            # A job without kernels is tried by its real build, which the compile cache makes the cheaper way.
            jobs = self._own(feedstock)
            first = [job for job in jobs if uses_cuda(job) or errors][:1]
            rehearsed = jobs if self._options.rehearse else first
            if rehearsed and not self._until_passed(course, rehearsed, rehearse=True):
                return False
        if errors := self._lint_errors(feedstock):
            problem = f"lint found {counted(len(errors), 'error')}: {'; '.join(errors.values())}"
            help = f"help: `feedstock-tool lint {shown(feedstock.root)}` shows them"
            for job in self._own(feedstock):
                told = "\n".join(filter(None, [problem, why_open, help]))
                self._results[job.id] = Result(job, Status.FAILED, problem=told, failure=Stage.VERIFY)
            return False
        return self._options.rehearse or self._until_passed(course, self._own(feedstock), rehearse=False)

    def _try_with_cuda(self, course: _Course) -> str:
        """Renders a project with CUDA, and mends that on trial. It all stays once the build uses CUDA.

        Returns why the question stays open, if it was asked and does.
        """
        try:
            first = rendered_with_cuda(course.feedstock, self._around, self._progress.announce)
        except ToolError as error:
            return f"it cannot be tried with CUDA: {error.message}"
        if not first or not (jobs := self._own(course.feedstock)):
            return ""
        mends: list[Mend] = []
        new, case = [first], None
        while new:
            if not self._has_room(course):
                return "the trial with CUDA stopped at the limit of --fix-rounds or --fix-time"
            if case and new[0].remedy.renders:
                self._render(course, case, new[0].remedy)
            elif (results := self._try(course, jobs[0], [*mends, *new], rehearse=True)) is None:
                return "with CUDA, no job of it matches the options"
            elif proof := use_of_cuda(results):
                shown_first = replace(first, remedy=replace(first.remedy, proof=proof))
                self._keep(course, [shown_first, *[*mends, *new][1:]])
                return ""
            elif not (after := self._case_in(results, new[-1].feedstock)):
                return "with a toolkit, its rehearsal passed and used no CUDA"
            else:
                cause = new[0].remedy.cause
                if not case or (cause not in causes_of(after) and has_got_further(case, after, cause)):
                    mends, case = [*mends, *new], after
                course.tried.update(mend.remedy for mend in new)
            new = [] if case.stage in OF_THE_MACHINE else next_mends(case, mends[-1].feedstock, course.tried)
        assert case
        return f"with a toolkit, its rehearsal failed before it used CUDA: {case.result.problem}"

    def _lint_errors(self, feedstock: Feedstock) -> dict[str, str]:
        findings = Linter.configured(self._around.settings).lint(list(self._courses))
        own = (finding for finding in findings if finding.location.path.is_relative_to(feedstock.root))
        return {finding.rule: finding.message for finding in own if finding.severity is Severity.ERROR}

    def _until_passed(self, course: _Course, jobs: Sequence[Job], rehearse: bool) -> bool:
        results = self._attempt(jobs, rehearse)
        while True:
            self._note(results)
            failed = next((result for result in results if result.status is Status.FAILED), None)
            if failed is None or failed.job.feedstock != course.feedstock:
                return failed is None
            if (latest := self._mend(course, Case(failed, self._around), rehearse)) is None:
                return False
            results = latest if len(jobs) == 1 and latest else self._attempt(jobs, rehearse)

    def _note(self, results: Sequence[Result]) -> None:
        for result in results:
            is_of_this_run = result.status is Status.SKIPPED and result.job.id in self._built
            self._results[result.job.id] = self._built[result.job.id] if is_of_this_run else result

    def _attempt(self, jobs: Sequence[Job], rehearse: bool) -> list[Result]:
        """Builds or rehearses the jobs that now stand for these."""
        planned = self._plan()
        ids = {like.id for job in jobs if (like := job_like([entry.job for entry in planned], job))}
        entries = (
            with_needs(planned, ids) if self._options.rehearse else [e for e in planned if e.job.id in ids]
        )
        is_forced = self._options.force and not {(id, rehearse) for id in ids} <= self._forced
        self._forced |= {(id, rehearse) for id in ids}
        options = replace(
            self._options,
            rehearse=rehearse,
            force=is_forced,
            gpu_test=self._options.gpu_test and not rehearse,
        )
        settings = self._around.settings
        channels = list(map(as_channel, settings.channels))
        results = list(run.build(entries, self._output, channels, settings, self._progress, options))
        self._built |= {result.job.id: result for result in results if result.status is Status.BUILT}
        return results

    def _mend(self, course: _Course, case: Case, rehearse: bool) -> list[Result] | None:
        """Tries remedies until one helps, and keeps it. None if none does.

        It returns the results with the kept edits, which are empty where the job has to run again for them.
        """
        course.doubtful, alone = [], False
        while case.stage not in OF_THE_MACHINE:
            before = self._with(course, course.doubtful, case)
            draft = before[-1].feedstock if before else course.feedstock
            if not (mends := next_mends(case, draft, course.tried, alone)) or self._is_at_a_limit(
                course, case
            ):
                return None
            if (rendering := next((mend for mend in mends if mend.remedy.renders), None)) is not None:
                self._render(course, case, rendering.remedy)
                continue
            results = self._try(course, case.job, mends, rehearse)
            after = self._case_in(results or (), mends[-1].feedstock)
            is_broken = after and after.stage in (Stage.SOLVE, Stage.SOURCE) and case.stage is not Stage.SOLVE
            if results is None or is_broken:
                alone = len(mends) > 1
                course.tried.update([] if alone else [mends[0].remedy])
                continue
            course.tried.update(mend.remedy for mend in mends)
            remaining = causes_of(after) if after and after.last_output == case.last_output else {}
            helped = [mend.remedy for mend in mends if mend.remedy.cause not in remaining]
            if helped and after and not has_got_further(case, after, helped[0].cause):
                if helped[0].cause.is_a_guess:
                    self._progress.announce(_TAKEN_BACK)
                else:
                    course.doubtful += helped
                    case = after
            elif helped:
                is_as_tried = len(helped) == len(mends) and not course.doubtful
                needed = self._needed_of_the_doubtful(course, case, helped, after, rehearse)
                self._keep(course, self._with(course, [*needed, *helped], case))
                return results if is_as_tried else []
            else:
                self._progress.announce(_TAKEN_BACK)
        return None

    def _case_in(self, results: Sequence[Result], draft: Feedstock) -> Case | None:
        failed = (result for result in results if result.status is Status.FAILED)
        return next((Case(result, self._around, draft) for result in failed), None)

    def _needed_of_the_doubtful(
        self, course: _Course, case: Case, helped: Sequence[Remedy], after: Case | None, rehearse: bool
    ) -> list[Remedy]:
        """Leaves each out in turn. One without which the job ends as it did with all was not needed."""
        needed = list(course.doubtful)
        for remedy in course.doubtful:
            others = [other for other in needed if other != remedy]
            mends = self._with(course, [*others, *helped], case)
            if len(mends) == len(others) + len(helped):
                results = self._try(course, case.job, mends, rehearse)
                if results is not None and ends_alike(after, self._case_in(results, mends[-1].feedstock)):
                    needed = others
        return needed

    def _with(self, course: _Course, remedies: Sequence[Remedy], case: Case) -> list[Mend]:
        mends: list[Mend] = []
        for remedy in remedies:
            draft = mends[-1].feedstock if mends else course.feedstock
            mends += filter(None, [mend_by(remedy, draft, case.job, self._around)])
        return mends

    def _has_room(self, course: _Course) -> bool:
        return course.rounds < self._limits.rounds and self._seconds < self._limits.seconds

    def _is_at_a_limit(self, course: _Course, case: Case) -> bool:
        if not self._has_room(course) and (result := self._results.get(case.job.id)):
            option = "--fix-time" if course.rounds < self._limits.rounds else "--fix-rounds"
            warning = f"mending stopped at the limit of {option}; run again to go on"
            self._results[case.job.id] = replace(result, warnings=[*result.warnings, warning])
        return not self._has_room(course)

    def _try(self, course: _Course, job: Job, mends: Sequence[Mend], rehearse: bool) -> list[Result] | None:
        """Runs a job with some edits, which are then taken back. None if it has no job under the filters."""
        course.rounds, started = course.rounds + 1, time.monotonic()
        self._progress.announce(f"trying to {', and to '.join(mend.remedy.summary for mend in mends)}")
        try:
            with on_trial(course.feedstock.root, mends[-1].feedstock.pending):
                return self._attempt([job], rehearse)
        except UsageError:
            return None
        finally:
            self._seconds += time.monotonic() - started

    def _keep(self, course: _Course, mends: Sequence[Mend]) -> None:
        if mends and (draft := mends[-1].feedstock).pending:
            text = recipe_text(draft.recipe.name, draft.content(draft.recipe))
            save(draft.root, edited(draft, text).pending)
        course.kept += mends

    def _render(self, course: _Course, case: Case, remedy: Remedy) -> None:
        """The resolver has found a supplier for every dependency, so this needs no try."""
        course.tried.add(remedy)
        course.rounds += 1
        mends = self._with(course, [*course.doubtful, remedy], case)
        try:
            new, folders = lacking_dependencies(case, mends[-1].feedstock, self._progress.announce)
        except ToolError as error:
            self._progress.announce(f"cannot {remedy.summary}: {error.message}")
            return
        for rendering in new:
            rendering.write()
        if added := [found for found in map(feedstock_at, folders) if found and found not in self._courses]:
            self._courses |= {feedstock: _Course(feedstock) for feedstock in added}
            written = ", ".join(shown(rendering.folder) for rendering in new)
            summary = (
                f"{remedy.summary}: {written}" if new else f"build {', '.join(f.name for f in added)} first"
            )
            self._keep(course, [*mends[:-1], replace(mends[-1], remedy=replace(remedy, summary=summary))])
            raise _NewFeedstocks
