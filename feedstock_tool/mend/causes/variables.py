"""A variable that the build demands, and whose name tells its value."""

import re
from collections.abc import Iterator

from feedstock_tool.cuda.toolkits import TOOLKIT_KEY
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.source_edits import build_files_with, in_script
from feedstock_tool.mend.causes.supplying import has_cpu_builds
from feedstock_tool.mend.holders import stem_of
from feedstock_tool.mend.remedy import Remedy

_NAME = r"(?P<it>[A-Z][A-Z\d]*(?:_[A-Z\d]+)+)"
_VARIABLE = r"(?i:env(?:ironment)?[ .-]*var(?:iable)?)"
_UNSET = r"(?i:must be|needs to be|has to be|is not|not|is required)"
# By the end of the name. The first that matches counts.
_VALUES = {
    r"CUDA_MAJOR(_VERSION)?": f"${{{TOOLKIT_KEY}%%.*}}",
    r"CUDA_VERSION": f"${{{TOOLKIT_KEY}}}",
    r"CUDA(TOOLKIT|_TOOLKIT)?_(HOME|PATH|ROOT|DIR|ROOT_DIR)": "${BUILD_PREFIX}",  # which holds bin/nvcc
    r"CUDA\w*": "",  # its headers and libraries are in no one folder
    r"_(INCLUDE|INC)(_DIR|_PATH)?": "${PREFIX}/include",
    r"_(LIB|LIBRARY)_(DIR|PATH)": "${PREFIX}/lib",
    r"_(HOME|ROOT|PREFIX|DIR)": "${PREFIX}",
}


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "variable",
        rf"\b{_NAME}\W{{1,2}}{_VARIABLE} {_UNSET}",
        rf"{_VARIABLE}\W{{1,3}}{_NAME}\W{{1,2}}{_UNSET}",
        rf"(?i:please set|must set|must define)(?: the)?(?: {_VARIABLE})?\W{{1,3}}{_NAME}\b",
        rf"\bos(?:>|\.py).* in __getitem__\n(?:.*\n){{0,2}}\s*KeyError: '{_NAME}'",
    )


def _names_a_dependency(case: Case, variable: str) -> bool:
    """Whether the word before a variable's ending stands for a package in `host`, as in `ZLIB_ROOT`."""
    word = stem_of(re.sub(r"(_(INCLUDE|INC|LIB|LIBRARY|HOME|ROOT|PREFIX|DIR|PATH))+$", "", variable))
    stems = (stem_of(found.name) for output in case.job.outputs for found in output.required("host"))
    return len(word) > 1 and any(stem.startswith(word) or stem.endswith(word) for stem in stems)


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    name, is_of_cuda = cause.subject, "CUDA" in cause.subject
    value = next((value for ending, value in _VALUES.items() if re.search(f"(?:{ending})$", name)), "")
    if not value or case.is_of_tests or (is_of_cuda and not case.job.toolkit):
        return
    if build_files_with(case, name) and (is_of_cuda or _names_a_dependency(case, name)):
        command, only_with_cuda = f'export {name}="{value}"', is_of_cuda and has_cpu_builds(case)
        yield from in_script(case, cause, f"set {name}", "The build demands it.", (command,), only_with_cuda)
