"""Keeps a job to its number of compilers, also where its script asks for more than MAX_JOBS."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_HAS_A_TURN = "FEEDSTOCK_TOOL_HAS_A_TURN"  # tells a compiler that another one has called


@contextmanager
def own_turn(folder: Path, compilers: int) -> Iterator[None]:
    """Waits until one of so many locks is free, and holds it. With 0 there is no limit."""
    while compilers and _HAS_A_TURN not in os.environ:
        for number in range(compilers):
            with (folder / f"turn-{number}").open("ab") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                os.environ[_HAS_A_TURN] = "1"
                try:
                    yield
                finally:
                    del os.environ[_HAS_A_TURN]
                return
        time.sleep(0.05)
    yield
