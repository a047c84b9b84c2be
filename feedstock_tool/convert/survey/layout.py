"""What the names of a source's files say: kernels, vendored licences and tests."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.convert.evidence import Finding, Kind, is_vendored, vendored_project
from feedstock_tool.convert.survey.files import (
    HEADER_SUFFIXES,
    KERNEL_SUFFIXES,
    SOURCE_SUFFIXES,
    Files,
    line_at,
)
from feedstock_tool.project.licenses import is_license_file

_FEW_FILES = 500
_DEVICE_CODE = re.compile(r"__global__|<<<|\b(thrust|cub|cutlass)::|gpu_kernel|\.cuh\b")
_LFS_POINTER = "version https://git-lfs"
_LARGEST_POINTER = 200


def findings(files: Files) -> Iterator[Finding]:
    if kernel := next(files.ending(*KERNEL_SUFFIXES), None):
        yield Finding(Kind.KERNEL_FILE, "", kernel)
        code = list(files.ending(*KERNEL_SUFFIXES, *HEADER_SUFFIXES, ".inl", ".inc", ".in"))
        has_functions = all("{" in files.text(name) for name in islice(files.ending(".cu"), _FEW_FILES))
        if (
            has_functions
            and len(code) < _FEW_FILES
            and not any(_DEVICE_CODE.search(files.text(name)) for name in code)
        ):
            yield Finding(Kind.NO_DEVICE_CODE, "", kernel)
    yield from _missing_parts(files)
    if fortran := next(files.ending(".f", ".f90", ".F90", ".f95"), None):
        yield Finding(Kind.FORTRAN_FILE, "", fortran)
    for name in ("tests", "test", "src/tests", "src/test"):
        folder = files.in_project(name)
        if any(path.startswith(f"{folder}/") for path in files.tree):
            yield Finding(Kind.TESTS, name.removeprefix("src/"), folder)
    yield from _vendored_licenses(files)


def _missing_parts(files: Files) -> Iterator[Finding]:
    """The submodules that a build file names and the source lacks, and the files that only Git LFS has."""
    listing = files.text(".gitmodules")
    for found in re.finditer(r"(?m)^\s*path\s*=\s*(.*\S)", listing):
        is_there = any(name.startswith(f"{found[1]}/") for name in files.tree)
        scripts = files.ending(
            "setup.py", "CMakeLists.txt", ".cmake", "meson.build", "Makefile", "Cargo.toml"
        )
        named = re.compile(rf"\b{re.escape(found[1].rpartition('/')[2])}\b")
        if not is_there and any(named.search(files.text(name)) for name in scripts):
            yield Finding(
                Kind.MISSING_PART, f"the submodule {found[1]}", ".gitmodules", line_at(listing, found.end())
            )
    if "filter=lfs" in files.text(".gitattributes"):
        small = (name for name in files.names if files.tree[name].size < _LARGEST_POINTER)
        for name in [name for name in small if files.text(name).startswith(_LFS_POINTER)][:1]:
            yield Finding(Kind.MISSING_PART, f"the content of {name}, which is in Git LFS", name)


def _vendored_licenses(files: Files) -> Iterator[Finding]:
    """Finds the licence files in subfolders that have code, beside or below, which the package may hold."""
    code = [*files.ending(*SOURCE_SUFFIXES, *HEADER_SUFFIXES), *filter(is_vendored, files.ending(".py"))]
    with_code = {name[: slash.start()] for name in code for slash in re.finditer("/", name)}
    licensed = [name.rpartition("/")[0] for name in files.names if is_license_file(name.rpartition("/")[2])]
    for project in sorted({vendored_project(name) for name in code} - {""}):
        if not any(is_vendored(f"{own}/") and f"{own}/".startswith(f"{project}/") for own in licensed):
            yield Finding(Kind.UNLICENSED, project, project)
    for name in files.names:
        folder, _, file = name.rpartition("/")
        is_code = file.endswith((*SOURCE_SUFFIXES, *HEADER_SUFFIXES))
        if folder in with_code and folder != files.folder and is_license_file(file) and not is_code:
            yield Finding(Kind.LICENSE, name, name)
