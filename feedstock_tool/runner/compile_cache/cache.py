"""Sets ccache up for a job."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from feedstock_tool.credentials import without_credentials
from feedstock_tool.runner.compilers.compiler import FOLDER, JOB
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.cache import cache_folder, own_folder
from feedstock_tool.upstream.channels import tool_program

CCACHE = "ccache >=4.11,<5"


def troubles(scratch: Path) -> Iterator[str]:
    """Warnings for what kept the cache from doing its work in a job. None of it fails a build."""
    folder = scratch / FOLDER
    if (folder / "trouble").exists():
        cause = (folder / "trouble").read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        yield f"some files were compiled without the compile cache: {without_credentials(cause)}"
    counters = (folder / "counters").read_bytes() if (folder / "counters").exists() else b""
    if b"remote_storage_error" in counters or b"remote_storage_timeout" in counters:
        yield "the remote compile cache could not be reached, or refused the login; the local one was used"


def configure(
    scratch: Path, settings: Settings, shard_folder: Path | None = None, store: Path | None = None
) -> dict[str, str]:
    """Configures ccache for a job. Returns what the job's wrappers need to know of it."""
    folder = scratch / FOLDER
    folder.mkdir()
    # Redis's usual `redis://:PASSWORD@HOST` is written without the colon for ccache.
    remote = settings.compile_cache_remote.replace("redis://:", "redis://")
    configuration = {
        "cache_dir": store or _store(),
        "max_size": settings.compile_cache_size,
        "remote_storage": f"{shard_folder.absolute().as_uri()} {remote}" if shard_folder else remote,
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
    return {"ccache": str(tool_program("ccache", CCACHE, settings.channels))}


def _store() -> Path:
    with suppress(OSError):  # a cache that cannot be made costs only time
        cache_folder("compiled")
    return own_folder("compiled")


def trim(scratch: Path) -> None:
    """Brings the cache down to its size. While it holds few files, ccache's own trimming removes none."""
    command = [json.loads((scratch / FOLDER / JOB).read_bytes())["ccache"], "--cleanup"]
    subprocess.run(command, env={"CCACHE_CONFIGPATH": scratch / FOLDER / "ccache.conf"}, capture_output=True)
