"""Runs a recipe's gpu_test.sh against a built package, where the machine has a card for it."""

import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from feedstock_tool.cuda.capabilities import Capability
from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.platforms import Target
from feedstock_tool.recipe.folder import GPU_TEST, GPU_TEST_REQUIRES
from feedstock_tool.recipe.model import Job, short_python
from feedstock_tool.recipe.selectors import SelectedText, selector_names
from feedstock_tool.runner.engines.base import Engine
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.verify.device_code import claimed_cards
from feedstock_tool.runner.verify.installed import activated


def requirements(job: Job) -> list[str]:
    """The match specs that a job's GPU test needs. Older feedstocks list them in `extra`.

    gpu_test_requires.txt has one on each line, and may use selectors with either recipe format.
    """
    listed = SelectedText(job.folder.path / GPU_TEST_REQUIRES, job.folder.text(GPU_TEST_REQUIRES) or "")
    false = listed.choices(selector_names(Target(job.platform, job.platform), job.values, {}))
    specs = [spec for line in listed.text(false).splitlines() if (spec := line.partition("#")[0].strip())]
    return [*specs, *job.document["extra"]["gpu-test-requires"].texts]


def cards_present() -> dict[str, Capability]:
    """The capability of each GPU in this machine, by the UUID that CUDA_VISIBLE_DEVICES takes."""
    if (program := shutil.which("nvidia-smi")) is None:
        return {}
    command = [program, "--query-gpu=uuid,compute_cap", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    rows = (line.partition(", ") for line in listing.splitlines())
    return {uuid: card for uuid, _, text in rows if (card := Capability.parse(text.strip()))}


def is_cpu_build(job: Job) -> bool:
    return TOOLKIT_KEY in job.variant and not job.toolkit


def choose_card(job: Job, depends: Sequence[str]) -> tuple[str | None, str]:
    """The UUID of a card for the job's GPU test, or None and the reason why the test is skipped."""
    if not job.folder.has(GPU_TEST):
        return None, f"the recipe has no {GPU_TEST}"
    if is_cpu_build(job):
        return None, "this is the CPU build"
    if not (present := cards_present()):
        return None, "this machine has no GPU"
    claimed = claimed_cards(depends)
    for uuid, card in present.items():
        if claimed is None or card in claimed:
            return uuid, ""
    return None, f"the package does not run on {', '.join(sorted({c.card for c in present.values()}))}"


def run_gpu_test(
    engine: Engine, records: Sequence[RepoDataRecord], card: str, unpack_source: Callable[[Path], None]
) -> None:
    job, scratch = engine.job, engine.place.scratch
    prefix, source, recipe = scratch / "gpu", scratch / "source", job.feedstock.recipe_folder.absolute()
    engine.commands.say(f"installing {len(records)} packages for the GPU test")
    engine.install(records, prefix)
    if job.sources and "SRC_DIR" in (job.folder.text(GPU_TEST) or ""):
        unpack_source(source)
    python = next((short_python(str(r.version)) for r in records if r.name.normalized == "python"), "")
    environment = {
        **job.variant,
        **engine.environment,
        "PREFIX": str(prefix),
        "SRC_DIR": str(source),
        "RECIPE_DIR": str(recipe),
        "PKG_VERSION": job.outputs[-1].version,
        "PY_VER": python,
        "SP_DIR": f"{prefix}/lib/python{python}/site-packages",
        "CUDA_CAPABILITY": job.capability or "",
        "CUDA_VISIBLE_DEVICES": card,
        "target_platform": job.platform,
    }
    command = activated(prefix, environment, f"exec bash -e {shlex.quote(str(recipe / GPU_TEST))}")
    engine.commands.run(Stage.GPU_TEST, command, scratch / "home", environment)
