"""Which builds of pytorch exist."""

from functools import cache

from feedstock_tool.files import read_table

PYTORCH = "pytorch"  # the package, and the variant key that pins it
KNOWN_VERSIONS = tuple(f"2.{minor}" for minor in range(1, 30))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.removesuffix("t").split(".")))


@cache
def _builds(pytorch: str) -> dict[str, list[str]]:
    table: dict[str, dict[str, list[str]]] = read_table("cuda")[PYTORCH]
    return table[max((known for known in table if _numbers(known) <= _numbers(pytorch)), key=_numbers)]


def has_python(pytorch: str, python: str) -> bool:
    oldest, newest = _builds(pytorch)["python"]
    return _numbers(oldest) <= _numbers(python) <= _numbers(newest)


def has_toolkit(pytorch: str, toolkit: str) -> bool:
    """Whether a pytorch version has a build for this toolkit, or an earlier one of its major version."""
    wanted = _numbers(toolkit)
    return any(own[0] == wanted[0] and own <= wanted for own in map(_numbers, _builds(pytorch)["cuda"]))
