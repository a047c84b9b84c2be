"""Runs a job's commands, into its log and within its time."""

import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from feedstock_tool.credentials import Secrets
from feedstock_tool.runner.commands.diagnosis import Evidence, shortened
from feedstock_tool.runner.commands.progress import CompileProgress
from feedstock_tool.runner.failures import Failure, Stage

_GUARD = [sys.executable, "-P", str(Path(__file__).with_name("guard.py"))]


class Interrupted(Exception):
    """The run is being stopped."""


class Commands:
    """The commands of one job. `seconds` is the time for all of them together.

    All that reaches the job's log passes through here, and loses its secrets on the way.
    """

    def __init__(
        self,
        log: TextIO,
        secrets: Secrets,
        on_line: Callable[[str], None],
        stop: threading.Event,
        seconds: float | None,
    ) -> None:
        self._log = log
        self._secrets = secrets
        self._on_line = on_line
        self._stop = stop
        self._seconds = seconds
        self._started = time.monotonic()
        self._objection: Callable[[], Failure | None] = lambda: None

    @contextmanager
    def stopping_at(self, objection: Callable[[], Failure | None]) -> Iterator[None]:
        """Ends a command as soon as `objection` gives a failure. It is asked ten times a second."""
        usual, self._objection = self._objection, objection
        try:
            yield
            self._check()
        finally:
            self._objection = usual

    def note(self, text: str) -> None:
        """Writes to the log only."""
        self._log.write(f"{self._secrets.hidden(text)}\n")

    def say(self, line: str) -> None:
        """Writes to the log, and shows the line as progress."""
        self._check()
        self.note(line)
        self._on_line(line)

    def run(
        self, stage: Stage, command: Sequence[object], folder: Path, environment: Mapping[str, str]
    ) -> None:
        arguments = list(map(str, command))
        self._check()
        self.note(f"$ {shlex.join(arguments)}")
        evidence, progress = Evidence(), CompileProgress()
        done = threading.Event()
        with subprocess.Popen(
            [*_GUARD, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:

            def watch() -> None:
                assert process.stdin
                with process.stdin:  # the guard ends the command once this is closed
                    while not (done.wait(0.1) or self._stop.is_set() or self._is_late() or self._objection()):
                        self._on_line("")  # a sign of life, while one long compile prints nothing

            watcher = threading.Thread(target=watch, daemon=True)
            watcher.start()
            try:
                for line in map(self._secrets.hidden, process.stdout or ()):
                    self._log.write(line)
                    evidence.add(short := shortened(line))
                    self._on_line(progress.shown_for(short, time.monotonic()))
                process.wait()
            finally:
                done.set()
                watcher.join()
        if process.returncode:
            self._check(evidence)
            raise evidence.failure(stage, Path(arguments[0]).name, process.returncode)

    def _is_late(self) -> bool:
        return self._seconds is not None and time.monotonic() - self._started > self._seconds

    def _check(self, evidence: Evidence | None = None) -> None:
        if self._stop.is_set():
            raise Interrupted
        if failure := self._objection():
            raise failure
        if self._is_late():
            lines = list(evidence.recent)[-8:] if evidence else []
            raise Failure(Stage.TIME_OUT, f"the job passed its time limit of {self._seconds:.0f} s", lines)
