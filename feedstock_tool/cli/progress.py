"""Progress on stderr. A terminal gets live lines after a second of silence, and a log some now and then."""

import threading
import time
from typing import TYPE_CHECKING

import click

from feedstock_tool.cli import terminal

if TYPE_CHECKING:
    from rich.console import Group
    from rich.live import Live

DELAY_SECONDS = 1.0
_QUIET_SECONDS = 60


class Progress:
    """`work` is shown while no task is under way."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._started = self._reported = time.monotonic()
        self._tasks: dict[str, tuple[float, str]] = {}  # when each began, and its last line
        self._is_live = terminal.can_redraw(err=True)
        self._screen = threading.RLock()
        self._timer: threading.Timer | None = None
        self._live: Live | None = None

    def __enter__(self) -> "Progress":
        self._wait()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        with self._screen:
            self._is_live = False
            self._clear()

    def show(self, text: str, err: bool = False) -> None:
        with self._screen:
            if not terminal.is_terminal(err):
                terminal.show(text, err)
                return
            self._clear()
            terminal.show(text, err)
            self._wait()

    def announce(self, message: str) -> None:
        self.show(message, err=True)
        self._reported = time.monotonic()

    def activity(self, task: str, line: str) -> None:
        now = time.monotonic()
        started, last = self._tasks.get(task, (now, ""))
        self._tasks[task] = started, click.unstyle(line).strip()[:400] or last
        if not self._is_live and now - self._reported > _QUIET_SECONDS:
            self.announce("\n".join(self._lines()))

    def finish(self, task: str) -> None:
        self._tasks.pop(task, None)

    def _lines(self) -> list[str]:
        lines = []
        for task, (started, line) in (self._tasks.copy() or {self._work: (self._started, "")}).items():
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            lines += [f"  {minutes}:{seconds:02} {task}", *([f"      {line}"] if line else [])]
        return lines

    def _wait(self) -> None:
        if self._is_live:
            self._timer = threading.Timer(DELAY_SECONDS, self._draw)
            self._timer.daemon = True
            self._timer.start()

    def _draw(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.text import Text

        def lines() -> "Group":
            plain = (Text.from_ansi(line).plain for line in self._lines())
            return Group(*(Text(line, no_wrap=True, overflow="ellipsis") for line in plain))

        with self._screen:
            if self._timer is threading.current_thread():
                self._live = Live(
                    console=Console(stderr=True),
                    get_renderable=lines,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start(refresh=True)

    def _clear(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._live:
            self._live.stop()
        self._timer = self._live = None
