"""a * x + y on the GPU."""

from array import array
from collections.abc import Iterable

from tiny_saxpy._native import saxpy_in_place


def saxpy(a: float, x: Iterable[float], y: Iterable[float]) -> list[float]:
    result = array("f", y)
    saxpy_in_place(a, array("f", x), result)
    return result.tolist()
