"""Sets a job up so that its compilers are watched."""

import json
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import feedstock_tool
from feedstock_tool.runner.compilers.compiler import FOLDER, JOB
from feedstock_tool.runner.watch.rehearsing import STAND_INS

_PROGRAMS = {
    "wrap": ("watch.wrappers", "wrap_compilers"),
    "launch": ("watch.launcher", "launch"),
    "compiler": ("compile_cache.ccache", "serve_ccache"),
}


def prepare(
    scratch: Path,
    cache: Mapping[str, str],
    rehearses: bool = False,
    shard: Mapping[str, object] | None = None,
    compilers: int = 0,
) -> str:
    """Returns the command that wraps a job's compilers once they are installed.

    `cache` is what `compile_cache.cache.configure` gave, and is empty for a job without the cache.
    A `shard` is a rehearsal that has a `number`, a `count` and a `division` of the files.
    At most so many `compilers` work on costly files at once, or any number for 0.
    """
    folder = scratch / FOLDER
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    job = {**cache, "rehearses": rehearses, "shard": shard, "compilers": compilers, "began": time.time()}
    (folder / JOB).write_text(json.dumps(job), encoding="utf-8")
    for name, (module, function) in _PROGRAMS.items():
        (folder / name).write_text(_script(folder, module, function), encoding="utf-8")
        (folder / name).chmod(0o755)
    return shlex.quote(str(folder / "wrap"))


def expect_stand_ins(scratch: Path) -> None:
    """Lets a rehearsal's links lack symbols from the start, as a dependency holds stand-ins."""
    (scratch / FOLDER / STAND_INS).mkdir()


def host_environment(scratch: Path) -> Path | None:
    """The host environment of the script that ran last. There is none until compilers have been wrapped."""
    host = json.loads((scratch / FOLDER / JOB).read_bytes()).get("host")
    return Path(host) if host else None


def _script(folder: Path, module: str, function: str) -> str:
    """A program that calls a function of the runner, whatever Python the build has on its PATH."""
    code = (
        f"import sys; sys.path.append({str(Path(feedstock_tool.__file__).parent.parent)!r}); "
        f"from feedstock_tool.runner.{module} import Path, {function}; "
        f"sys.exit({function}(Path({str(folder)!r}), sys.argv[1:]))"
    )
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", "-c", code])} "$@"\n'
