"""The folders and the environment in which one job runs."""

import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from feedstock_tool.cuda.capabilities import card_of
from feedstock_tool.files import remove_folder
from feedstock_tool.recipe.model import Job
from feedstock_tool.runner.compilers.compiler import FOLDER, OF_THE_MACHINE
from feedstock_tool.runner.hook import HOOK_VARIABLE
from feedstock_tool.settings import PUBLISH_TO_VARIABLE, REMOTE_CACHE_VARIABLE
from feedstock_tool.upstream.cache import cache_folder, own_folder
from feedstock_tool.upstream.connections import connection_variables

# What would let the machine's own CUDA or Python into a build.
_LEAKS = (
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDAARCHS",
    "TORCH_CUDA_ARCH_LIST",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONDONTWRITEBYTECODE",
    "VIRTUAL_ENV",
)
# What conda-build would take in place of the job's variant and platform.
_OVERRIDES = ("CONDA_PY", "CONDA_NPY", "CONDA_PERL", "CONDA_LUA", "CONDA_R", "CONDA_SUBDIR")


_KEPT = "kept.json"
_KEPT_SECONDS = 14 * 24 * 3600


@dataclass(frozen=True)
class Workspace:
    scratch: Path  # this job's alone, and empty at first
    caches: Path  # the build tool's, which it cannot share safely; a later job inherits them

    def keep(self, job_id: str, channel: Path, failure: str) -> None:
        """Leaves the folder for `debug`. It cannot be moved, since its environments hold their paths."""
        noted = {"job": job_id, "channel": str(channel), "failure": failure}
        (self.scratch / _KEPT).write_text(json.dumps(noted), encoding="utf-8")


@dataclass(frozen=True)
class KeptJob:
    """A failed job whose workspace is still there."""

    scratch: Path
    job: str
    channel: Path
    failure: str
    time: float

    @classmethod
    def at(cls, scratch: Path) -> "KeptJob | None":
        """The failed job kept in a folder. None if there is none, it has expired, or its channel is gone."""
        try:
            noted = json.loads((scratch / _KEPT).read_bytes())
            when = (scratch / _KEPT).stat().st_mtime
        except (OSError, ValueError):
            return None
        kept = cls(scratch, noted["job"], Path(noted["channel"]), noted["failure"], when)
        return kept if time.time() - when < _KEPT_SECONDS and kept.channel.exists() else None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps a build from taking the folder away. Several shells may use it at once."""
        with Path(_lock_of(self.scratch.parent).lock_file).open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield


def kept_jobs() -> list[KeptJob]:
    """The failed jobs whose workspaces are kept, the latest first."""
    found = filter(None, map(KeptJob.at, own_folder("work").resolve().glob("*/job")))
    return sorted(found, key=lambda kept: -kept.time)


def discard_kept(job_id: str, channel: Path) -> None:
    """Frees the workspaces that earlier failures of a job left. One that is being debugged stays for now."""
    for kept in kept_jobs():
        if (kept.job, kept.channel) == (job_id, channel):
            with suppress(Timeout), _lock_of(kept.scratch.parent).acquire(blocking=False):
                remove_folder(kept.scratch.parent)


def idle_workspaces() -> Iterator[Path]:
    """The folders that failed or killed jobs left. Each stays locked until the next is asked for."""
    for folder in sorted(path for path in own_folder("work").glob("*") if path.name.isdecimal()):
        with suppress(Timeout), _lock_of(folder).acquire(blocking=False):
            yield folder


@contextmanager
def workspace() -> Iterator[Workspace]:
    """Folders that no other job holds, in this process or another."""
    with _first_free("work") as folder, _first_free("engine-caches") as caches:
        place, in_use = Workspace(folder / "job", caches), caches / "in-use"
        remove_folder(folder)
        if in_use.exists():  # the last job was killed, and only rattler-build checks what it finds in a cache
            remove_folder(caches / "conda")
        folder.mkdir(mode=0o700)  # the build tools' files in it hold the channels' credentials
        for path in (place.scratch / "home", place.scratch / "tmp", caches):
            path.mkdir(parents=True, exist_ok=True)
        in_use.touch()
        try:
            yield place
        finally:
            in_use.unlink(missing_ok=True)
            if not (place.scratch / _KEPT).exists():
                remove_folder(folder)


@contextmanager
def _first_free(kind: str) -> Iterator[Path]:
    for number in itertools.count():
        folder = cache_folder(kind).resolve() / str(number)
        with suppress(Timeout):
            lock = _lock_of(folder)
            lock.acquire(blocking=False)
            if not KeptJob.at(folder / "job"):
                break
            lock.release()
    try:
        yield folder
    finally:
        lock.release()


def _lock_of(folder: Path) -> FileLock:
    return FileLock(f"{folder}.lock")


def job_environment(
    job: Job, place: Workspace, compilers: int, driver: str | None, more: Mapping[str, str]
) -> dict[str, str]:
    """The environment variables of a job's commands.

    Its own HOME keeps one build's caches from the next, and conda's overrides let it solve without a GPU.
    """
    dropped = {*_LEAKS, *_OVERRIDES, PUBLISH_TO_VARIABLE, REMOTE_CACHE_VARIABLE}
    environment = {
        name: value for name, value in os.environ.items() if name not in dropped and "XDG_" not in name
    }
    if (condarc := Path.home() / ".condarc").is_file():
        environment.setdefault("CONDARC", str(condarc))
    # An nvcc on PATH would hide a compiler that the recipe forgets.
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    kept = (folder for folder in folders if not Path(folder, "nvcc").exists() or Path(folder, "sh").exists())
    environment |= {
        "PATH": os.pathsep.join([str(place.scratch / FOLDER / OF_THE_MACHINE), *kept]),
        "HOME": str(place.scratch / "home"),
        "TMPDIR": str(place.scratch / "tmp"),
        "PYTHONUNBUFFERED": "1",
        **dict.fromkeys(["MAX_JOBS", "CPU_COUNT"], str(compilers)),
        "CONDA_OVERRIDE_CUDA_ARCH": card_of(job.capability or ""),
        **connection_variables(),
        **HOOK_VARIABLE,
        **more,
    }
    return environment | ({"CONDA_OVERRIDE_CUDA": driver} if driver else {})
