"""Which builds of pytorch exist."""

from functools import cache
from typing import Any

from feedstock_tool.files import read_table

PYTORCH = "pytorch"  # the package, and the variant key that pins it
KNOWN_VERSIONS = tuple(f"2.{minor}" for minor in range(1, 30))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.removesuffix("t").split(".")))


@cache
def _builds(pytorch: str) -> dict[str, Any]:
    entries = read_table("cuda")[PYTORCH]
    earlier = sorted((known for known in entries if _numbers(known) <= _numbers(pytorch)), key=_numbers)
    return {key: value for known in earlier for key, value in entries[known].items()}


def has_python(pytorch: str | None, python: str) -> bool:
    """Without a version, a job takes the newest pytorch that fits, which is not sure to be free-threaded."""
    if pytorch is None:
        return not python.endswith("t")
    oldest, newest = _builds(pytorch)["python"]
    is_of_its_kind = _builds(pytorch)["free-threaded"] or not python.endswith("t")
    return is_of_its_kind and _numbers(oldest) <= _numbers(python) <= _numbers(newest)


def takes_capability(pytorch: str | None, capability: str) -> bool:
    """Whether TORCH_CUDA_ARCH_LIST may hold a capability. No release takes the `f` forms."""
    return not capability.endswith("f") and capability not in _builds(pytorch or KNOWN_VERSIONS[-1])["lacks"]


def has_toolkit(pytorch: str, toolkit: str) -> bool:
    """Whether a pytorch version has a build for this toolkit, or an earlier one of its major version."""
    wanted = _numbers(toolkit)
    return any(own[0] == wanted[0] and own <= wanted for own in map(_numbers, _builds(pytorch)["cuda"]))
