"""Puts a wrapper in place of each compiler in a job's build environment.

A build may call a compiler by its name, by its full path, or by what CMake found, and only the compiler's own
file is common to all of those. The wrapper runs the real program under the name by which it was called.
"""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from feedstock_tool.runner.compile_cache.headers import describe_installed
from feedstock_tool.runner.compile_cache.request import SITE_PACKAGES, digest, real_compiler

WRAPPER_START = "#!/bin/bash\n# feedstock-tool's compile cache stands in for this compiler.\n"
_COMPILER = re.compile(r"nvcc|(\w.*-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_TOOLCHAIN_PACKAGE = re.compile(r"gcc|gxx|binutils|(lib)?clang|libllvm|cuda-(nvcc|nvvm|crt)")
# nvcc's own intermediate files, and the probes of CMake, Autoconf and Meson, are not worth a look-up.
_UNCACHED = "*tmpxft_*|*/CMakeScratch/*|*/CMakeTmp*|*/CompilerId*|*conftest.*|*/meson-private/*"

Package = Mapping[str, Any]


def wrap_compilers(folder: Path, prefixes: Sequence[str]) -> None:
    """Wraps the compilers, and describes the environments for the launcher."""
    build, host, source = map(Path, prefixes)
    compilers = [path for path in build.glob("bin/*") if _COMPILER.fullmatch(path.name) and _is_binary(path)]
    if not compilers and not any(build.glob("bin/.*.real")):  # an earlier output may have used the same ones
        return
    environments = {prefix: _packages(prefix) for prefix in (build, host)}
    toolchain = [
        [package.get(key) for key in ("name", "version", "build", "sha256")]
        for packages in environments.values()
        for name, package in packages.items()
        if _TOOLCHAIN_PACKAGE.match(name)
    ]
    job = json.loads((folder / "job.json").read_bytes())
    job |= {
        "toolchain": digest(toolchain),
        **describe_installed(source, environments),
        "aliases": _link_aliases(folder, host),
    }
    (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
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
    compiler.write_text(
        f"""{WRAPPER_START}case "$PWD/ $*" in
  {_UNCACHED}) ;;
  *.c*|*.C*|*@*|*-optf*|*--options-file*) exec {shlex.quote(str(launcher))} "$0" "$@" ;;
esac
exec -a "$0" {shlex.quote(str(real))} "$@"
""",
        encoding="utf-8",
    )
    compiler.chmod(0o755)


def _packages(prefix: Path) -> dict[str, Package]:
    records = (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json")))
    return {record["name"]: record for record in records}


def _link_aliases(folder: Path, host: Path) -> dict[str, str]:
    """Links for the folders whose names hold the Python version, or padding to a fixed length."""
    targets = {SITE_PACKAGES: next(host.glob("lib/python*/site-packages"), None), "prefix": host}
    aliases = {}
    for name, target in targets.items():
        if target:
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(target := target.resolve())
            aliases[str(target)] = str(folder / name)
    return aliases
