"""Writing text and expansions into a script so that they keep their meaning."""

import re

from feedstock_tool.shell.parser import Quoting


def escaped(text: str) -> str:
    """Text for the inside of double quotes."""
    return re.sub(r'["$`\\]', r"\\\g<0>", text)


def embedded(expansion: str, quoting: Quoting) -> str:
    """Double-quoted content, such as `${PREFIX}/lib`, for a place that is quoted in some way."""
    return {Quoting.BARE: f'"{expansion}"', Quoting.DOUBLE: expansion, Quoting.SINGLE: f"'\"{expansion}\"'"}[
        quoting
    ]
