"""What `build` tells the user at its end."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from feedstock_tool.build.runner import Result
from feedstock_tool.diagnostics import shown


def as_text(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        lines.append(f"{result.status:8} {result.job.id}")
        lines += (f"{'':8} {shown(package)}" for package in result.packages)
        if result.problem and result.log:
            lines.append(textwrap.indent(f"{result.problem}\nthe whole log: {shown(result.log)}", "    "))
    counts = Counter(result.status for result in results)
    return "\n".join([*lines, ", ".join(f"{count} {status}" for status, count in counts.items())])


def as_json(result: Result) -> dict[str, object]:
    return {
        "id": result.job.id,
        "status": result.status,
        "seconds": round(result.seconds, 1),
        "packages": list(map(shown, result.packages)),
        "log": result.log and shown(result.log),
        "problem": result.problem,
    }
