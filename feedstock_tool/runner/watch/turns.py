"""Keeps a job to its number of compilers, also where its script asks for more than MAX_JOBS."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def own_turn(folder: Path, compilers: int) -> Iterator[None]:
    """Waits until one of so many locks is free, and holds it. With 0 there is no limit."""
    while compilers:
        for number in range(compilers):
            with (folder / f"turn-{number}").open("ab") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(0.05)
    yield
