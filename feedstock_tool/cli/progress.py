"""Progress on stderr: a live line on a terminal, and a line now and then anywhere else."""

import time
from types import TracebackType

from rich.console import Console
from rich.text import Text

_QUIET_SECONDS = 60


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self._status = self._console.status("")
        self._started = self._reported = time.monotonic()

    def __enter__(self) -> "Progress":
        self._status.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._status.stop()

    def announce(self, message: str) -> None:
        self._console.print(message)
        self._started = self._reported = time.monotonic()

    def activity(self, line: str) -> None:
        now = time.monotonic()
        minutes, seconds = divmod(int(now - self._started), 60)
        text = f"{minutes}:{seconds:02} {Text.from_ansi(line).plain.strip()}"[: self._console.width - 4]
        self._status.update(Text(text))
        if not self._console.is_terminal and now - self._reported > _QUIET_SECONDS:
            self._console.print(f"  {text}")
            self._reported = now
