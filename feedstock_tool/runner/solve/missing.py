"""Says which packages a failed solve lacks, and how to get them."""

import re
import shlex
from collections.abc import Iterator, Sequence

from feedstock_tool.diagnostics import shown
from feedstock_tool.names import builtin_names
from feedstock_tool.recipe.discovery import DEFAULT_FOLDER, feedstock_at
from feedstock_tool.recipe.model import Job
from feedstock_tool.upstream.releases import PREFIX
from feedstock_tool.versions import package_name, version_range

_NO_CANDIDATES = re.compile(
    r"(?m)No candidates were found for (.+?)\.?$|^[\s│├└─]*(\w.*?), for which no candidates were found"
)
_MOST_SHOWN = 3


def missing_specs(explanation: str) -> list[str]:
    """The requirements that no package meets, from the solver's explanation."""
    specs = (first or second for first, second in _NO_CANDIDATES.findall(explanation))
    found = {package_name(spec): spec.removesuffix(" *") for spec in specs if not spec.startswith("__")}
    return list(found.values())[:_MOST_SHOWN]


def how_to_supply(job: Job, specs: Sequence[str]) -> str:
    """Advice on how to get the missing packages; empty if none of them could be a Python project."""
    return "; ".join(_ways(job, specs))


def _ways(job: Job, specs: Sequence[str]) -> Iterator[str]:
    folder = job.feedstock.root.parent
    requests = {}
    # Anyone may register a tool's name on the index, so that is never suggested.
    tools = {found.name for output in job.outputs for found in output.required("build")}
    for spec in specs:
        name = package_name(spec)
        if own := feedstock_at(folder / name):
            yield f"{spec} is missing: build {shown(own.root)} too, at a version that fits"
        elif len(spec.split()) > 2:
            continue  # only a part of a conda package is required by its build string
        elif name not in tools and (project := builtin_names().project_for(name)):
            requests[spec] = PREFIX + project + _in_index_spelling(version_range(spec) or "*")
    if requests:
        output = [] if folder.resolve() == DEFAULT_FOLDER.resolve() else ["-o", shown(folder)]
        command = shlex.join(["feedstock-tool", "render", *requests.values(), "--with-dependencies", *output])
        advice = f"for a Python project that you trust, run `{command}`, and build what that writes too"
        yield f"the channels lack {' and '.join(requests)}; {advice}"


def _in_index_spelling(versions: str) -> str:
    """A conda version range as a PEP 440 specifier, or "" if it cannot be written as one."""
    clauses = [f"=={clause}" if clause[0].isdigit() else clause for clause in versions.split(",")]
    return ",".join(clauses) if all(re.fullmatch(r"[<>=!~]+\d[\w.!*]*", clause) for clause in clauses) else ""
