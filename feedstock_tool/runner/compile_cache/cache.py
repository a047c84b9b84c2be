"""Sets ccache up for a job, and counts the job's hits and misses."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import feedstock_tool
from feedstock_tool.credentials import without_credentials
from feedstock_tool.diagnostics import counted
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import cache_folder, own_folder
from feedstock_tool.upstream.channels import tool_program

CCACHE = "ccache >=4.11,<5"
_FOLDER = "compile-cache"


@dataclass(frozen=True)
class Counts:
    """How many files came from the cache, how many had to be compiled, and how many it could not take."""

    hits: int = 0
    misses: int = 0
    uncached: Mapping[str, int] = field(default_factory=dict)  # by the reason

    @classmethod
    def of_job(cls, scratch: Path) -> "Counts":
        path = scratch / _FOLDER / "outcomes"
        outcomes = Counter(path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
        return cls(outcomes.pop("hit", 0), outcomes.pop("miss", 0), dict(outcomes))

    def __str__(self) -> str:
        misses = "1 miss" if self.misses == 1 else f"{self.misses} misses"
        uncached = (f"{count} not cacheable ({reason})" for reason, count in self.uncached.items())
        return ", ".join([counted(self.hits, "hit"), misses, *uncached])


def troubles(scratch: Path) -> Iterator[str]:
    """Warnings for what kept the cache from doing its work in a job. None of it fails a build."""
    folder = scratch / _FOLDER
    if (folder / "trouble").exists():
        cause = (folder / "trouble").read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        yield f"some files were compiled without the compile cache: {without_credentials(cause)}"
    counters = (folder / "counters").read_bytes() if (folder / "counters").exists() else b""
    if b"remote_storage_error" in counters or b"remote_storage_timeout" in counters:
        yield "the remote compile cache could not be reached, or refused the login; the local one was used"


def prepare(scratch: Path, settings: Settings) -> str:
    """Configures ccache for a job. Returns the command that wraps its compilers once they are installed."""
    folder = scratch / _FOLDER
    (folder / "tmp").mkdir(parents=True)
    configuration = {
        "cache_dir": _store(),
        "max_size": settings.compile_cache_size,
        # Redis's usual `redis://:PASSWORD@HOST` is written without the colon for ccache.
        "remote_storage": settings.compile_cache_remote.replace("redis://:", "redis://"),
        "reshare": "true",  # a local hit also fills the remote storage
        "temporary_dir": folder / "tmp",
        "stats_log": folder / "counters",
        "base_dir": scratch,
        "hash_dir": "false",
        "compiler_check": "none",  # the launcher names the whole toolchain instead
        # Another job that links a header into its own environment changes that header's ctime.
        "sloppiness": "include_file_ctime, locale",
    }
    lines = (f"{key} = {str(value).replace('$', '$$')}\n" for key, value in configuration.items() if value)
    (folder / "ccache.conf").touch(0o600)  # the remote storage's address may hold a password
    (folder / "ccache.conf").write_text("".join(lines), encoding="utf-8")
    job = {"ccache": str(tool_program("ccache", CCACHE, settings.channels))}
    (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
    for name, module, function in (
        ("wrap", "wrappers", "wrap_compilers"),
        ("launch", "launcher", "launch"),
        ("compiler", "launcher", "serve_ccache"),
    ):
        (folder / name).write_text(_script(folder, module, function), encoding="utf-8")
        (folder / name).chmod(0o755)
    return shlex.quote(str(folder / "wrap"))


def _store() -> Path:
    with suppress(OSError):  # a cache that cannot be made costs only time
        cache_folder("compiled")
    return own_folder("compiled")


def trim(scratch: Path) -> None:
    """Brings the cache down to its size. While it holds few files, ccache's own trimming removes none."""
    if Counts.of_job(scratch).misses:
        command = [json.loads((scratch / _FOLDER / "job.json").read_bytes())["ccache"], "--cleanup"]
        subprocess.run(
            command, env={"CCACHE_CONFIGPATH": scratch / _FOLDER / "ccache.conf"}, capture_output=True
        )


def _script(folder: Path, module: str, function: str) -> str:
    """A program that calls a function of this package, whatever Python the build has on its PATH."""
    code = (
        f"import sys; sys.path.append({str(Path(feedstock_tool.__file__).parent.parent)!r}); "
        f"from {__package__}.{module} import Path, {function}; "
        f"sys.exit({function}(Path({str(folder)!r}), sys.argv[1:]))"
    )
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", "-c", code])} "$@"\n'
