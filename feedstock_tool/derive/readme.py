"""A feedstock's README: how to install its packages, and what is built."""

import re

from feedstock_tool.cuda.capabilities import bounds_on
from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE, CARDS_FOLDER, cards_for
from feedstock_tool.derive.table import job_table
from feedstock_tool.diagnostics import counted
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.versions import admits

README = "README.md"
_SIGNATURE = (
    "<!-- Written by `feedstock-tool render` from recipe/. Delete this line to keep edits of your own. -->"
)


def may_write_readme(feedstock: Feedstock) -> bool:
    return not (feedstock.root / README).exists() or has_own_readme(feedstock)


def has_own_readme(feedstock: Feedstock) -> bool:
    path = feedstock.root / README
    return path.is_file() and _SIGNATURE.encode() in path.read_bytes()


def readme(recipe: Recipe) -> str:
    jobs = recipe.jobs
    if not jobs:
        return f"{_SIGNATURE}\n\n# {_escaped(recipe.feedstock.name)}\n\nEvery variant is skipped.\n"
    output, about = jobs[0].outputs[-1], jobs[0].document["about"]
    parts = [
        _SIGNATURE,
        f"# {_escaped(f'{output.name} {output.version}')}",
        _escaped(about["summary"].text),
        "## Install",
    ]
    rest = f"-c CHANNEL -c conda-forge {' '.join(output.name.split())}"
    parts.append("CHANNEL is the folder that `feedstock-tool build` wrote, or wherever you publish it.")
    specs = [r.text for job in jobs for r in job.outputs[-1].named(CAPABILITY_PACKAGE, "run")]
    if bounds := bounds_on(CAPABILITY_PACKAGE, specs):
        card = next((card for card in cards_for(specs) if admits(bounds[0], card)), "X.Y")
        parts += [
            f"    conda install -c CHANNEL/{CARDS_FOLDER}/{card} {rest}",
            "Give your card's capability, which `nvidia-smi --query-gpu=compute_cap --format=csv` shows.\n"
            "On a machine without an NVIDIA driver, set `CONDA_OVERRIDE_CUDA` to the CUDA version of\n"
            "the one that will run it.",
        ]
    else:
        parts.append(f"    conda install {rest}")
    platforms = ", ".join(dict.fromkeys(job.platform for job in jobs))
    pythons = ", ".join(dict.fromkeys(filter(None, (job.python for job in jobs))))
    header, *rows = job_table(jobs)
    table = [header, ["---"] * len(header), *([_escaped(text) for text in row] for row in rows)]
    parts += [
        "## Builds",
        f"{counted(len(jobs), 'job')}, on {platforms}" + (f", for Python {pythons}." if pythons else "."),
        "\n".join(f"| {' | '.join(row)} |" for row in table),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<|]|^[#>+-]", r"\\\g<0>", " ".join(text.split()))
