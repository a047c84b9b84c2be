"""Checks that a package holds what its recipe means it to hold."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.runner.compilers.compiler import FOLDER, MACHINE_COMPILER, OF_THE_MACHINE, WRAPPER_START
from feedstock_tool.runner.findings import Finding, fault, warning

# ELF's numbers for x86, PowerPC, s390, x86_64, aarch64 and RISC-V. Code for a GPU runs on any platform.
_PROCESSORS = {3, 21, 22, 62, 183, 243}
_MACH_O = b"\xcf\xfa\xed\xfe"
_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so(\.\d+)*")
# Packages for cross-compiling are noarch, and name their platform, as `sysroot_linux-64` does.
_FOR_ONE_PLATFORM = re.compile(r"_(linux|osx|win)-\w+$|-(x86_64|aarch64|ppc64le|s390x)$")
_SITE_PACKAGES = re.compile(r"(?:lib/python[^/]*/)?site-packages/([^/]+)")
_NO_VERSION = re.compile(r".+-0\.0\.0(?:-py[\d.]+)?\.(?:dist|egg)-info")
_WRAPPERS = f"/job/{FOLDER}/{OF_THE_MACHINE}/".encode()
_LONGEST_SCRIPT = 1_000_000  # bytes
OF_THE_REPOSITORY = ("benchmarks", "build", "doc", "docs", "example", "examples", "test", "tests")


def check_contents(
    job: Job, index: Mapping[str, Any], names: Collection[str], files: Mapping[str, Path]
) -> Iterator[Finding]:
    """Checks a package's files. `files` holds its regular files, and `names` also its folders and links."""
    is_pure = index["subdir"] == "noarch" and not _FOR_ONE_PLATFORM.search(index["name"])
    for name in filter(_is_driver, names):
        message = f"the package holds {name}, which would be loaded in place of the machine's driver"
        yield fault(message, "install it into a folder `stubs`, or not at all", "driver")
    compiled = []
    for name, path in files.items():
        with path.open("rb") as file:
            head = file.read(256)
        if is_pure and _is_machine_code(head):
            compiled.append(name)
        if b"\0" not in head and path.stat().st_size < _LONGEST_SCRIPT and _WRAPPERS in path.read_bytes():
            message = f"{name} holds the path of the wrapper that watches the machine's own compiler"
            yield fault(message, "name the compiler without its folder", MACHINE_COMPILER)
        if head.startswith(WRAPPER_START.encode()):
            message = f"{name} is a copy of the wrapper that watches the compiler, and not of the compiler"
            yield fault(message, "take the compiler from `host`, where nothing is wrapped")
    if compiled:
        message = f"the noarch package holds the compiled file {compiled[0]}"
        yield fault(message, "remove `noarch`, and add the compilers", "noarch-binary")
    top_level = sorted({found[1] for name in names if (found := _SITE_PACKAGES.match(name))})
    # A helper that is installed beside the project often has no version of its own.
    metadata = [name for name in top_level if name.endswith((".dist-info", ".egg-info"))]
    if index["version"] != "0.0.0" and metadata and all(map(_NO_VERSION.fullmatch, metadata)):
        message = f"the package of version {index['version']} holds {metadata[0]}, so pip takes it for 0.0.0"
        help = "add the project's version plugin, such as setuptools-scm, to `host`, or tell it the version"
        yield fault(message, help, "no-version")
    for name in top_level:
        if name in OF_THE_REPOSITORY and index["name"].removeprefix("python-") != name:
            help = "remove it in the script"
            yield warning(f"it installs site-packages/{name}, which other packages overwrite; {help}")
    output = next((output for output in job.outputs if output.name == index["name"]), None)
    if not names and output and not _is_metapackage(job, output):
        if job.sources and (output.toolchain or output.named("pip", "host")):
            yield fault(
                f"{output.name} is empty: it holds no files", "check that the script installs into $PREFIX"
            )
        else:
            yield warning("it is empty: it holds no files, though it has a build script")


def _is_driver(name: str) -> bool:
    *folders, file = name.split("/")
    return bool(_DRIVER.fullmatch(file)) and not any(
        re.fullmatch(r"stubs?|(cuda-)?compat", f) for f in folders
    )


def _is_machine_code(head: bytes) -> bool:
    if head.startswith(b"\x7fELF"):
        return int.from_bytes(head[18:20], "big" if head[5:6] == b"\x02" else "little") in _PROCESSORS
    # A static library begins with the table of its symbols, which other archives of that format lack.
    return head.startswith((_MACH_O, b"!<arch>\n/ "))


def _is_metapackage(job: Job, output: Output) -> bool:
    """Whether the recipe gives the package nothing that could put files into it."""
    node = output.node
    if node["script"] or node["files"] or node["build"]["script"] or node["build"]["files"]:
        return False
    return len(job.outputs) > 1 or not job.folder.has("build.sh")
