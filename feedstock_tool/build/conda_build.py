"""Runs conda-build for one job."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from feedstock_tool.recipe.model import Job
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.channels import tool_environment


def find_conda_build(announce: Callable[[str], None]) -> Path:
    if found := shutil.which("conda-build"):
        return Path(found)
    announce("conda-build is not on PATH; using one from conda-forge, which is set up on first use")
    return tool_environment("conda-build >=25") / "bin" / "conda-build"


def source_cache() -> Path:
    return cache_folder("sources") / "src_cache"


def variant_file(job: Job) -> str:
    """One value for each key that the job uses, and for each zipped key, which conda-build insists on."""
    zipped = {key for group in job.variants.zipped for key in group}
    keys = sorted({*job.variant, *zipped, *(key for key in job.values if key.startswith("python"))})
    return "".join(f"{key}:\n  - {json.dumps(job.values[key])}\n" for key in keys)


def run_job(
    program: Path,
    job: Job,
    folder: Path,
    channels: Sequence[str],
    environment: Mapping[str, str],
    log: TextIO,
    on_line: Callable[[str], None],
) -> tuple[int, list[Path]]:
    """conda-build's exit status, and the packages that it left in `folder`."""
    (folder / "variant.yaml").write_text(variant_file(job), encoding="utf-8")
    (folder / "home").mkdir()
    command = [
        *(str(program), str(job.feedstock.recipe_folder.absolute())),
        *("--variant-config-files", str(folder / "variant.yaml")),
        *("--croot", str(folder / "work"), "--output-folder", str(folder / "packages")),
        *("--cache-dir", str(source_cache().parent), "--package-format", "2", "--no-anaconda-upload"),
        *("--override-channels", *(part for channel in channels for part in ("--channel", channel))),
    ]
    log.write(f"$ {subprocess.list2cmdline(command)}\n{variant_file(job)}\n")
    with subprocess.Popen(
        command,
        cwd=folder,
        env=_environment(job, folder) | dict(environment),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            for line in process.stdout or ():
                log.write(line)
                on_line(line)
            process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, sorted((folder / "packages").glob("*/*.conda"))


def _environment(job: Job, folder: Path) -> dict[str, str]:
    """A HOME of its own keeps caches of one build from the next. The overrides let it solve without a GPU."""
    environment = {"CONDA_PKGS_DIRS": str(cache_folder("conda-packages")), "PYTHONUNBUFFERED": "1"}
    if (condarc := Path.home() / ".condarc").is_file():
        environment["CONDARC"] = str(condarc)
    environment |= {**os.environ, "HOME": str(folder / "home")}
    if job.toolkit:
        environment["CONDA_OVERRIDE_CUDA"] = job.toolkit
    if job.capability:
        environment["CONDA_OVERRIDE_CUDA_ARCH"] = job.capability.rstrip("af")
    return environment
