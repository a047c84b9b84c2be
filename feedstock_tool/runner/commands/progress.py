"""Tells from a build's output how far its compilation has come."""

import re
from collections import deque

_NINJA = re.compile(r"^[\s│]*\[ *(\d+)/(\d+)\] ")
_MAKE = re.compile(r"^[\s│]*\[ *(\d+)%\] ")
_TABLE = re.compile("[─═┆]")  # rattler-build's, whose rows say nothing by themselves
_RECENT_STEPS = 30
_CACHED_SECONDS = 0.5  # steps that follow each other faster than this say nothing about the slow ones
_SECONDS_TO_ESTIMATE = 20


class CompileProgress:
    """While ninja or make counts its steps, that count is shown in place of the lines that they print."""

    def __init__(self) -> None:
        self._steps: deque[tuple[float, int]] = deque(maxlen=_RECENT_STEPS)  # each time, and the count then
        self._total = 0
        self._summary = ""
        self._last_line = ""

    def shown_for(self, line: str, now: float) -> str:
        if found := _NINJA.match(line):
            done, total = int(found[1]), int(found[2])
            self._count(f"{done} of {total} files", done, total, now)
        elif found := _MAKE.match(line):
            self._count(f"{found[1]}% of the files", int(found[1]), 100, now)
        elif not _TABLE.search(line):
            self._last_line = line
        return self._summary or self._last_line

    def _count(self, text: str, done: int, total: int, now: float) -> None:
        self._last_line = f"compiled {text}"
        steps = self._steps
        is_new_run = total != self._total or (steps and done < steps[-1][1])
        if is_new_run or (len(steps) == 1 and now - steps[0][0] < _CACHED_SECONDS):
            steps.clear()
        self._total = total
        steps.append((now, done))
        seconds, finished = now - steps[0][0], done - steps[0][1]
        if finished and seconds >= _SECONDS_TO_ESTIMATE:
            text += f", about {duration((total - done) * seconds / finished)} left"
        self._summary = f"compiled {text}" if done < total else ""


def duration(seconds: float) -> str:
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
