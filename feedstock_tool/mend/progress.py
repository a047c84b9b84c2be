"""Compares two failures of a job, to tell whether an edit has helped."""

import re

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.runner.commands.diagnosis import names_a_cause
from feedstock_tool.runner.failures import Stage

OF_THE_MACHINE = (Stage.OUT_OF_MEMORY, Stage.TIME_OUT, Stage.DISK_FULL, Stage.GPU_TEST)
_IN_ORDER = (Stage.SOLVE, Stage.SOURCE, Stage.COMPILE, Stage.VERIFY, Stage.TEST, Stage.GPU_TEST)
_ERROR = re.compile(r"\b(error|ERROR)\b|Error\b")
_OF_ONE_RUN = re.compile(r"\S*(tmp|cmTC_|TryCompile-|/pip-)\S*|\b(0x)?[\da-f]{7,}\b|\d+")


def has_got_further(before: Case, after: Case, cause: Cause) -> bool:
    """Whether a job fails later than it did, once a cause is gone.

    That alone proves nothing: a cause in the log may have been only a probe's, and an edit that breaks the
    build earlier hides any cause.
    """
    if _sources(before, compiled=True) & _sources(after, compiled=False):
        return False
    if before.stage not in _IN_ORDER or after.stage not in _IN_ORDER:  # it ran out of time or memory
        return bool(_sources(before, compiled=False) & _sources(after, compiled=True))
    if after.stage in (Stage.SOLVE, Stage.SOURCE):  # another conflict may be the edit's own
        return False
    old, new = _told(before), _told(after)
    if step := _IN_ORDER.index(after.stage) - _IN_ORDER.index(before.stage):
        return step > 0 or new <= old
    return bool(old - new) if cause.is_a_guess else cause.place is None or bool(new - old)


def ends_alike(one: Case | None, other: Case | None) -> bool:
    """Whether two tries both passed, or failed in the same way."""
    if one is None or other is None:
        return one is other
    return one.stage is other.stage and _told(one) <= _told(other)


def _sources(case: Case, compiled: bool) -> set[str]:
    """The files that compiled in every call, or those that failed in one."""
    failed = {name for call in case.calls if call.status or call.went_on for name in call.sources}
    return (
        {name for call in case.calls if call.status == 0 for name in call.sources} - failed
        if compiled
        else failed
    )


def _told(case: Case) -> set[str]:
    lines = (line for line in case.log.splitlines() if names_a_cause(line) or _ERROR.search(line))
    found = (finding.message for finding in case.result.faults)
    return {_OF_ONE_RUN.sub("", line).strip() for line in (*lines, *found)}
