"""Spreads a batch over the machine's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_inherited: list[Callable[[Any], Any]] = []  # forked workers find their function here, so it need not pickle


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(function: Callable[[_Item], _Result], items: Sequence[_Item], per_process: int) -> Iterator[_Result]:
    """The results in order. A further process is worth its start for `per_process` items."""
    processes = min(core_count(), len(items) // per_process)
    if processes < 2 or not hasattr(os, "fork"):
        yield from map(function, items)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    _inherited[:] = [function]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork")) as pool:
        yield from pool.map(_call, items, chunksize=min(20, per_process))


def _call(item: object) -> Any:
    return _inherited[0](item)
