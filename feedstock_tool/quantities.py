"""Lengths of time and sizes, as users write them."""

import re

from feedstock_tool.diagnostics import UsageError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def seconds_in(name: str, text: str) -> float:
    """`name` is the option or setting that holds the text."""
    part = r"(\d{1,9}(?:\.\d+)?)([dhms])"
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not seconds:
        raise UsageError(
            f"{name} {text} is no length of time", help="write it with its unit, as 45s, 90m or 1h30m"
        )
    return seconds


def size_in(key: str, value: object) -> tuple[str, str]:
    """The number in a setting's size, and the prefix of its unit, such as `G` or `Gi`."""
    size = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([kMGT])(i?)B?", str(value), re.IGNORECASE)
    if not size or not float(size[1]):
        raise UsageError(
            f"`{key}` must be a size above zero, with its unit", help=f'write {key} = "20GB", or "500MB"'
        )
    return size[1], size[2].upper() + size[3].lower()
