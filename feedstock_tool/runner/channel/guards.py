"""The builds that keep a plain install from picking code for another card.

Most solvers do not know the machine's card, so they would take the build for the highest capability. A guard
has the package's name and version and outranks all its builds, but conflicts with any knowledge of the card:
with `cuda-arch` in the request, and with a solver's own `__cuda_arch`. It holds no kernels. Installing or
using it fails with the command that gets the right build.

An update may raise `cuda-arch` itself, and so move to another card's build. Where the channel holds that
package, it gets a guard too: a highest version, which stands for an unknown card.
The other guards accept only that version.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

from rattler import IndexJson, PathsJson

from feedstock_tool.cuda.toolkits import CAPABILITY_PACKAGE
from feedstock_tool.files import DATA, read_text
from feedstock_tool.runner.channel.small_packages import package_bytes
from feedstock_tool.versions import package_name

# A build needs the real packages, but the build tools do not know the card either. So a guard rules out a
# kernel that no machine has, and each job claims to run on that one.
BUILDER_KERNEL = "1000.0"
_BUILD_NUMBER = 1_000_000
_UNKNOWN_CARD = "1000"
_MARK = "name_your_gpu"
_SITE_PACKAGES = re.compile(r"(?:lib/python[^/]+/)?site-packages/((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.so)")


def is_guard(file_name: str) -> bool:
    return f"{_MARK}_h" in file_name and file_name.endswith(f"_{_BUILD_NUMBER}.tar.bz2")


def guards_for(packages: Iterable[Path]) -> dict[str, bytes]:
    """The guards that these packages need, by their paths in a channel."""
    found = (_guard(path, path.stat().st_mtime_ns) for path in packages if not is_guard(path.name))
    return dict(filter(None, found))


@lru_cache(maxsize=10_000)
def _guard(package: Path, _changed: int) -> tuple[str, bytes] | None:
    """The path and bytes of the guard for a package, or None if it needs none.

    Builds that differ only in their capability or Python get the same guard.
    """
    built = IndexJson.from_package_archive(package)
    if built.name.normalized == CAPABILITY_PACKAGE:
        return _unknown_card()
    if CAPABILITY_PACKAGE not in map(package_name, built.depends):
        return None
    name, subdir = built.name.normalized, package.parent.name
    paths = [PurePosixPath(entry.relative_path) for entry in PathsJson.from_package_archive(package).paths]
    script, module = (
        read_text(DATA / template).replace("@NAME@", name) for template in ("guard.sh", "guard.py.in")
    )
    modules = dict.fromkeys(_entrances(paths), module)
    programs = [f"bin/.{name}-post-link.sh", *(str(p) for p in paths if str(p.parent) == "bin")]
    files = dict(sorted((modules | dict.fromkeys(programs, script)).items()))
    index = {
        "name": name,
        "version": str(built.version),
        "build_number": _BUILD_NUMBER,
        # Where the real builds need a driver, a machine without one goes on to a CPU build.
        "depends": [
            f"__linux <{BUILDER_KERNEL}",
            *["__cuda"] * ("__cuda" in map(package_name, built.depends)),
            *["python"] * bool(modules),
        ],
        "constrains": [f"{CAPABILITY_PACKAGE} {_UNKNOWN_CARD}", "__cuda_arch <0a0"],
        "subdir": subdir,
        **({"noarch": "python"} if modules else {}),
    }
    digest = hashlib.sha256(json.dumps([index, files]).encode()).hexdigest()[:7]
    # A request such as `NAME=*=cuda129*` has to match the guard too.
    toolkit = re.match(r"(?:.*_)?(?:cuda|gpu)\d*(?=_|py|h)", str(built.build))
    build = f"{toolkit[0] + '_' if toolkit else ''}{_MARK}_h{digest}_{_BUILD_NUMBER}"
    info: dict[str, object] = {"index": index | {"build": build}}
    if modules:
        info["link"] = {"noarch": {"type": "python"}, "package_metadata_version": 1}
    return f"{subdir}/{name}-{built.version}-{build}.tar.bz2", package_bytes(info, files)


def _unknown_card() -> tuple[str, bytes]:
    build = f"{_MARK}_h0_{_BUILD_NUMBER}"
    index = {
        "name": CAPABILITY_PACKAGE,
        "version": _UNKNOWN_CARD,
        "build": build,
        "build_number": _BUILD_NUMBER,
        "depends": [f"__linux <{BUILDER_KERNEL}"],
        "constrains": ["__cuda_arch <0a0"],
        "noarch": "generic",
        "subdir": "noarch",
    }
    return f"noarch/{CAPABILITY_PACKAGE}-{_UNKNOWN_CARD}-{build}.tar.bz2", package_bytes({"index": index}, {})


def _entrances(paths: Sequence[PurePosixPath]) -> Iterator[str]:
    """The files through which Python enters a package. A namespace that others share is left open."""
    modules = {found[1] for path in paths if (found := _SITE_PACKAGES.fullmatch(str(path)))}
    for module in map(PurePosixPath, modules):
        packages = (f"{parent}/__init__" for parent in reversed(module.parents))
        yield f"site-packages/{next((name for name in packages if name in modules), module)}.py"
