"""Progress on stderr: a live line for each task on a terminal, and a line now and then anywhere else."""

import threading
import time
from types import TracebackType

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

_QUIET_SECONDS = 60


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._tasks: dict[str, tuple[float, str]] = {}  # when each began, and its last line
        self._reported = time.monotonic()
        self._lock = threading.Lock()
        self._live = Live(
            console=self._console,
            get_renderable=self._lines,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> "Progress":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._live.stop()

    def announce(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)
        self._reported = time.monotonic()

    def activity(self, task: str, line: str) -> None:
        now = time.monotonic()
        with self._lock:
            started, last = self._tasks.get(task, (now, ""))
            self._tasks[task] = started, line.strip()[:400] or last
        if not self._console.is_terminal and now - self._reported > _QUIET_SECONDS:
            self._reported = now
            self._console.print(self._lines())

    def finish(self, task: str) -> None:
        with self._lock:
            self._tasks.pop(task, None)

    def _lines(self) -> Group:
        lines = []
        with self._lock:
            for task, (started, line) in self._tasks.items():
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                lines += [f"  {minutes}:{seconds:02} {task}", f"      {Text.from_ansi(line).plain}"]
        return Group(*(Text(line, no_wrap=True, overflow="ellipsis") for line in lines))
