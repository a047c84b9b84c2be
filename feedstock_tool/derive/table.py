"""The toolkit × capability table of a set of jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.model import Job
from feedstock_tool.versions import version_range


def job_table(
    jobs: Sequence[Job], cell: Callable[[list[Job]], str] = lambda jobs: str(len(jobs))
) -> list[list[str]]:
    """A header of capabilities, and a row for each toolkit. By default a cell counts its jobs."""
    cells: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        cells.setdefault((_toolkit(job), job.capability or "any"), []).append(job)
    columns = sorted({column for _, column in cells}, key=lambda text: (text.find("."), text))
    rows = dict.fromkeys(row for row, _ in cells)
    body = [[row, *(cell(cells[row, c]) if (row, c) in cells else "–" for c in columns)] for row in rows]
    return [["toolkit × capability", *columns], *body]


def _toolkit(job: Job) -> str:
    if job.toolkit or TOOLKIT_KEY in job.variant:
        return f"CUDA {job.toolkit}" if job.toolkit else "CPU"
    needed = (r.text for output in job.outputs for r in output.required("run") if r.name == "cuda-version")
    return next((f"CUDA {version_range(text)}" for text in needed), "any")


@dataclass(frozen=True)
class Overview:
    title: str
    ids: list[str]
    lines: list[str]


def overview_of(jobs: Sequence[Job]) -> Overview:
    pythons = ", ".join(dict.fromkeys(filter(None, (job.python for job in jobs))))
    platforms = ", ".join(dict.fromkeys(job.platform for job in jobs))
    count = f"{counted(len(jobs), 'job')} on {platforms}" + (f" for Python {pythons}" if pythons else "")
    output = jobs[0].outputs[-1]
    lines = [*table_lines(job_table(jobs)), count]
    return Overview(f"{output.name} {output.version}", [job.id for job in jobs], lines)


def table_lines(table: Sequence[Sequence[str]]) -> list[str]:
    """A job table as aligned lines; none if no job has a toolkit or a capability."""
    labels = {*table[0][1:], *(row[0] for row in table[1:])}
    return [] if labels == {"any"} else aligned(table)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]
