"""Knows the calls with which a build only tries whether a flag, a header or a function is there."""

import os
import re
from contextlib import suppress
from pathlib import Path

from feedstock_tool.runner.compilers.call import Call

SMALL = 2000  # bytes


def size_of(source: str) -> int:
    with suppress(OSError):
        return Path(source).stat().st_size
    return 0


def is_small_program(source: str) -> bool:
    return 0 < size_of(source) < SMALL and re.search(rb"\bmain\s*\(", Path(source).read_bytes()) is not None


def is_probe(call: Call) -> bool:
    """Whether a call compiles a temporary file that is empty or a small program, as a setup.py does."""
    small = (_is_temporary(name) and (not size_of(name) or is_small_program(name)) for name in call.sources)
    return bool(call.sources) and all(small)


def links_a_probe(call: Call) -> bool:
    """Whether a call links a program from one small temporary file."""
    named = (word for word in call.words if word != call.output and word.endswith((".o", ".a", ".so")))
    inputs = [*call.sources, *filter(size_of, named)]
    is_small = len(inputs) == 1 and size_of(inputs[0]) < 4 * SMALL
    return is_small and _is_temporary(inputs[0]) and "-shared" not in call.options


def _is_temporary(name: str) -> bool:
    path = Path(name).absolute()
    return path.parent == Path("/tmp") or path.is_relative_to(os.environ.get("TMPDIR") or "/var/tmp")
