"""Knows the calls with which a build only tries whether a flag, a header or a function is there."""

import os
import re
from contextlib import suppress
from pathlib import Path

from feedstock_tool.runner.compilers.call import Call

SMALL = 2000  # bytes
_NAME_OF_A_TRIAL = re.compile(r"[._]?(try|z?test|check|probe|config|dummy|te?mp)")


def size_of(source: str) -> int:
    with suppress(OSError):
        return Path(source).stat().st_size
    return 0


def is_small_program(source: str) -> bool:
    return 0 < size_of(source) < SMALL and re.search(rb"\bmain\s*\(", Path(source).read_bytes()) is not None


def is_probe(call: Call) -> bool:
    """Whether a call's result is thrown away, or it compiles a small program only to try it."""
    small = (name for name in call.sources if not size_of(name) or is_small_program(name))
    tried = [name for name in small if _is_temporary(name) or _NAME_OF_A_TRIAL.match(Path(name).name)]
    return bool(call.sources) and (call.output == os.devnull or tried == call.sources)


def links_a_probe(call: Call) -> bool:
    """Whether a call links a program from one small temporary file."""
    named = (word for word in call.words if word != call.output and word.endswith((".o", ".a", ".so")))
    inputs = [*call.sources, *filter(size_of, named)]
    is_small = len(inputs) == 1 and size_of(inputs[0]) < 4 * SMALL
    return is_small and _is_temporary(inputs[0]) and "-shared" not in call.options


def _is_temporary(name: str) -> bool:
    path = Path(name).absolute()
    return path.parent == Path("/tmp") or path.is_relative_to(os.environ.get("TMPDIR") or "/var/tmp")
