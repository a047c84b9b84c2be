"""Describes a job's environments for the cache's keys."""

import re
from pathlib import Path

from feedstock_tool.runner.compile_cache.headers import describe_installed
from feedstock_tool.runner.compile_cache.request import SITE_PACKAGES, digest
from feedstock_tool.runner.conda_meta import installed_packages

_TOOLCHAIN_PACKAGE = re.compile(r"gcc|gxx|binutils|(lib)?clang|libllvm|cuda-(nvcc|nvvm|crt)")


def describe_environments(folder: Path, build: Path, host: Path, source: Path) -> dict[str, object]:
    environments = {prefix: installed_packages(prefix) for prefix in (build, host)}
    toolchain = [
        [package.get(key) for key in ("name", "version", "build", "sha256")]
        for packages in environments.values()
        for name, package in packages.items()
        if _TOOLCHAIN_PACKAGE.match(name)
    ]
    return {
        "toolchain": digest(toolchain),
        **describe_installed(source, environments),
        "aliases": _link_aliases(folder, host),
    }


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
