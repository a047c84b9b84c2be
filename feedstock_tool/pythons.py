"""The versions of Python, in the ranges that the commands work with."""

_OLDEST, _NEWEST = 10, 14  # the minor versions of the Pythons that conda-forge builds for


def _python_3(oldest: int, newest: int) -> tuple[str, ...]:
    return tuple(f"3.{minor}" for minor in range(oldest, newest + 1))


CURRENT_PYTHONS = _python_3(_OLDEST, _NEWEST)
NEXT_PYTHON = f"3.{_NEWEST + 1}"
NEARBY_PYTHONS = _python_3(_OLDEST - 1, _NEWEST + 1)
RELEASED_OR_NEAR = ("2.7", *_python_3(4, _NEWEST + 2))  # all that a recipe's selectors tell apart
PYTHONS = ("2.7", *_python_3(4, _NEWEST + 5))  # all that may be named, with room for those to come


def pythons(oldest: str) -> tuple[str, ...]:
    return PYTHONS[PYTHONS.index(oldest) :]
