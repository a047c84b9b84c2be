"""A program, such as a compiler, that the build, a test or the installed package does not find."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import lacking_compilers, require, supplying, targets
from feedstock_tool.mend.remedy import Remedy

_PROGRAM = r"(?:\S*/)?(?P<it>[A-Za-z][\w+.-]*)"
_TOOL = r"(?P<it>cmake|ninja|swig|pkg-config|nvcc|patchelf|rust)"
_LANGUAGES = {
    "c": r"(.*-)?g?cc|c",
    "cxx": r"(.*-)?[cg]\+\+|cxx|cpp",
    "fortran": r"(.*-)?gfortran|fortran",
    "rust": r"cargo|rustc?",
    "cuda": r"nvcc|cuda|cuda_home|cudatoolkit",
}


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("run-time compiler", "missing-compiler")
    yield from case.in_log(
        "program",
        rf"(?:^|: ){_PROGRAM}: (?:command not found|not found)$",
        r"(?:make(?:\[\d+\])?|env): \W?(?P<it>[A-Za-z][\w+.-]*)\W?: No such file or directory",
        r"No such file or directory: '(?P<it>[A-Za-z][\w+-]*)'",
        rf"(?:command|unable to execute) '{_PROGRAM}'(?: failed)?: No such file",
        r"""ERROR: Program ["'](?P<it>[\w+.-]+)[^"']*["'] not found""",
        r'unable to find a build program corresponding to "(?P<it>Ninja|Unix)',
        r"No CMAKE_(?P<it>\w+)_COMPILER could be found",
        rf"(?i)\b{_TOOL}(?: executable| binary)? (?:must be installed|is required|(?:was |is )?not found)",
        r"(?i)\b(?P<it>pkg-config) (?:(?:binary )?for machine .* not found|script could not be found)",
        rf"(?i)(?:can't|cannot|could not|failed to|unable to) (?:find|locate) (?:the )?{_TOOL}\b",
        r"(?P<it>CUDA_HOME) environment variable is not set",
        r"^\s*Could NOT find (?P<it>CUDA(?:Toolkit)?)\b",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    holders, job = case.around.holders, case.job
    if cause.kind == "run-time compiler":
        for holder in holders.of(job, r"bin/(nvcc|ninja|.*(g\+\+|gcc))|.*/libnvrtc\.so.*", [cause.subject]):
            yield from supplying(case, cause, "run", holder, "It compiles its sources when it is used.")
        return
    key = cause.subject.lower()
    language = next((language for language, names in _LANGUAGES.items() if re.fullmatch(names, key)), "")
    if language and not case.is_of_tests:
        yield from compilers(case, cause, [language]) if language != "cuda" or job.toolkit else ()
        return
    program = read_table("remedies")["programs"].get(
        key, key if key in ("cmake", "pkg-config") else cause.subject
    )
    found = holders.of(
        job, f"bin/{re.escape(program)}", [program.lower()], [program, re.split("[-_]", program)[0]]
    )
    for holder in islice(found, 2):
        section = "build" if not case.is_of_tests else "run" if case.is_in_the_package(cause) else "test"
        user = {"build": "The build runs", "run": "The package runs", "test": "The tests run"}[section]
        reason = f"{user} {program}."
        # A Python program must see the modules of `host`.
        is_python = any(
            "python" in spec
            for build in holders.builds(holder.name, job.platform)[-1:]
            for spec in build.depends
        )
        yield from supplying(
            case, cause, "host" if is_python and section == "build" else section, holder, reason
        )


def compilers(case: Case, cause: Cause, languages: list[str]) -> Iterator[Remedy]:
    for output in targets(case, cause, "build"):
        toolchain = {
            name for found in case.job.outputs if output in ("", found.name) for name in found.toolchain
        }
        wanted = [*languages, *(["cxx"] if "cuda" in languages else [])]
        if functions := lacking_compilers(wanted, toolchain):
            steps = tuple(require(case, "build", function, output) for function in functions)
            yield Remedy(cause, f"add {' and '.join(functions)} to `build`", "The source needs it.", steps)
