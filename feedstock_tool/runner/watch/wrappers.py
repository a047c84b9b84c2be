"""Puts a wrapper in place of each compiler in a job's build environment, and before those of the machine.

A build may call a compiler by its name, by its full path, or by what CMake found, and only the compiler's own
file is common to all of those. The wrapper runs the real program under the name by which it was called.
"""

import json
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.runner.compile_cache.environments import describe_environments
from feedstock_tool.runner.compilers.compiler import JOB, OF_THE_MACHINE, WRAPPER_START, real_compiler

_COMPILER = re.compile(r"nvcc|(\w.*-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_PLAIN_NAMES = ("cc", "c++", "gcc", "g++", "clang", "clang++")
# nvcc's own intermediate files, and the probes of CMake, Autoconf and Meson, reach no package.
_UNWATCHED = (
    "*tmpxft_*|*.cudafe1.*|*/CMakeScratch/*|*/CMakeTmp*|*/CompilerId*|*[/\\ ]conftest.*|*/meson-private/*"
)


def wrap_compilers(folder: Path, prefixes: Sequence[str]) -> None:
    """Wraps the compilers, and describes the environments for the launcher."""
    build, host, source = map(Path, prefixes)
    compilers = [path for path in build.glob("bin/*") if _COMPILER.fullmatch(path.name) and _is_binary(path)]
    if not compilers and not any(build.glob("bin/.*.real")):  # an earlier output may have used the same ones
        return
    job = json.loads((folder / JOB).read_bytes()) | {"host": str(host), "began": time.time()}
    if "ccache" in job:
        job |= describe_environments(folder, build, host, source)
    (new := folder / "tmp" / JOB).write_text(json.dumps(job), encoding="utf-8")
    new.replace(folder / JOB)  # which the runner may be reading
    for path in compilers:
        _wrap(path, folder / "launch")


def _is_binary(path: Path) -> bool:
    """Whether a file is an ELF binary. Links and scripts lead to one, so only binaries are wrapped."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _wrap(compiler: Path, launcher: Path) -> None:
    """Puts a wrapper in a compiler's place.

    The compiler's file is a hard link into a package cache, so it is renamed and never written.
    """
    real = compiler.rename(real_compiler(compiler))
    _write_wrapper(compiler, launcher, f'-a "$0" {shlex.quote(str(real))}')


def wrap_compilers_of_the_machine(folder: Path, search_path: str) -> None:
    """A script reaches these where its recipe names no compiler, or where a Makefile insists on `gcc`."""
    (own := folder / OF_THE_MACHINE).mkdir()
    # A compiler's name may be a link to ccache, which looks for the next one on PATH.
    leaving_path = f"PATH=${{PATH//{shlex.quote(f'{own}:')}}}\n"
    for name in _PLAIN_NAMES:
        if real := shutil.which(name, path=search_path):
            real_compiler(own / name).symlink_to(Path(real).absolute())
            _write_wrapper(own / name, folder / "launch", shlex.quote(real), leaving_path)


def unwrap_compilers_of_the_machine(folder: Path) -> None:
    """Leaves links, since a build folder that is kept for `debug` may hold the wrappers' paths."""
    for wrapper in (folder / OF_THE_MACHINE).glob("[!.]*"):
        real_compiler(wrapper).replace(wrapper)


def _write_wrapper(path: Path, launcher: Path, real: str, preamble: str = "") -> None:
    path.write_text(
        f"""{WRAPPER_START}{preamble}case "$PWD/ $*" in
  {_UNWATCHED}) ;;
  *.c*|*.C*|*@*|*\\ -o*|*--o*-file*) exec {shlex.quote(str(launcher))} "$0" "$@" ;;
esac
exec {real} "$@"
""",
        encoding="utf-8",
    )
    path.chmod(0o755)
