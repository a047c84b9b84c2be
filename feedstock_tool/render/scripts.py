"""build.sh and run_test.sh."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.convert.package import ALWAYS, Condition, Conditional, OpenItem, Step
from feedstock_tool.render.conditions import shell_test
from feedstock_tool.render.yaml_text import open_item

_HELPERS = Path(__file__).parent / "templates" / "helpers"
_HEADER = "#!/bin/bash\nset -exo pipefail"


def script(helpers: Sequence[Conditional], steps: Sequence[Conditional]) -> str:
    paragraphs = [_HEADER]
    for helper in sorted(helpers, key=lambda helper: str(helper.item)):
        code = (_HELPERS / f"{helper.item}.sh").read_text(encoding="utf-8").rstrip()
        paragraphs.append(_guarded([code], ALWAYS if "() (" in code else helper.when))
    for _, group in itertools.groupby(steps, key=lambda entry: getattr(entry.item, "group", None)):
        lines = []
        for when, entries in itertools.groupby(
            group, key=lambda e: e.when if isinstance(e.item, Step) else ALWAYS
        ):
            lines.append(_guarded([_code(entry) for entry in entries], when))
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) + "\n"


def _code(entry: Conditional) -> str:
    assert isinstance(entry.item, Step | OpenItem)
    return entry.item.code if isinstance(entry.item, Step) else "\n".join(open_item(entry.item))


def _guarded(statements: list[str], when: Condition) -> str:
    if when == ALWAYS:
        return "\n".join(statements)
    return "\n".join([f"if {shell_test(when)}; then", *map(_indented, statements), "fi"])


def _indented(code: str) -> str:
    """Indenting would change a here-document, or a string that runs over several lines."""
    lines = [line for line in code.split("\n") if not line.lstrip().startswith("#")]
    has_open_quote = any(
        re.search(r"""['"]""", re.sub(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""", "", line)) for line in lines
    )
    return code if "<<" in code or has_open_quote else textwrap.indent(code, "  ")
