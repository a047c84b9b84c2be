"""Writing text and expansions into a script so that they keep their meaning."""

import re

from feedstock_tool.shell.parser import Quoting


def escaped(text: str) -> str:
    """Escapes text for use inside double quotes."""
    return re.sub(r'["$`\\]', r"\\\g<0>", text)


def embedded(expansion: str, quoting: Quoting) -> str:
    """Adapts text meant for double quotes, such as `${PREFIX}/lib`, to a place with the given quoting."""
    return {Quoting.BARE: f'"{expansion}"', Quoting.DOUBLE: expansion, Quoting.SINGLE: f"'\"{expansion}\"'"}[
        quoting
    ]
