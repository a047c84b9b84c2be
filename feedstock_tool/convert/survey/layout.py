"""What the names of a source's files say: kernels, vendored licences and tests."""

import re
from collections.abc import Iterator

from feedstock_tool.convert.evidence import Finding, Kind, is_vendored
from feedstock_tool.convert.survey.files import (
    HEADER_SUFFIXES,
    KERNEL_SUFFIXES,
    SOURCE_SUFFIXES,
    Files,
)
from feedstock_tool.upstream.project import is_license_file


def findings(files: Files) -> Iterator[Finding]:
    if kernel := next(files.ending(*KERNEL_SUFFIXES), None):
        yield Finding(Kind.KERNEL_FILE, "", kernel)
    if fortran := next(files.ending(".f", ".f90", ".F90", ".f95"), None):
        yield Finding(Kind.FORTRAN_FILE, "", fortran)
    for name in ("tests", "test", "src/tests", "src/test"):
        folder = files.in_project(name)
        if any(path.startswith(f"{folder}/") for path in files.tree):
            yield Finding(Kind.TESTS, name.removeprefix("src/"), folder)
    yield from _vendored_licenses(files)


def _vendored_licenses(files: Files) -> Iterator[Finding]:
    """Finds the licence files in subfolders that have code, beside or below, which the package may hold."""
    code = [*files.ending(*SOURCE_SUFFIXES, *HEADER_SUFFIXES), *filter(is_vendored, files.ending(".py"))]
    with_code = {name[: slash.start()] for name in code for slash in re.finditer("/", name)}
    for name in files.names:
        folder, _, file = name.rpartition("/")
        is_code = file.endswith((*SOURCE_SUFFIXES, *HEADER_SUFFIXES))
        if folder in with_code and folder != files.folder and is_license_file(file) and not is_code:
            yield Finding(Kind.LICENSE, name, name)
