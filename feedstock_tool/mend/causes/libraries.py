"""A library that the linker, or the installed package, does not find."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import conda_names, supplying, with_search_path
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.runner.verify.libraries import OUTSIDE_THE_RUN_PATH

_OF_A_COMPILER = re.compile(r"stdc\+\+|gcc_s|gomp|atomic")
_SHARED = r"(?P<it>lib[\w+.-]+\.so[\d.]*)"


def causes(case: Case) -> Iterator[Cause]:
    for cause in case.found("run-time library", "missing-library"):
        # Where the environment has the library already, another package's copy would only hide the fault.
        if re.fullmatch(_SHARED, cause.subject) and OUTSIDE_THE_RUN_PATH not in cause.evidence:
            yield cause
    yield from case.in_log(
        "library",
        r"(?:cannot find|unable to find library) -l(?P<it>[\w+.-]+)",
        r"cannot find -l:lib(?P<it>[\w+-]+)\.(?:so|a)",
        r"ERROR: C(?:\+\+)? (?:shared or )?(?:static )?library '(?P<it>[\w+.-]+)' not found",
        r"(?:links to|contains):\s+CUDA::(?P<it>\w+)\s+but the target was not found",
        r'links to target "CUDA::(?P<it>\w+)" but the target\s+was not found',
        r"^\s*CUDA_(?P<it>\w+?)_LIBRARY\b.*\n\s*linked by target",
    )
    if case.is_of_tests:
        yield from case.in_log("run-time library", rf"{_SHARED}: cannot open shared object file")


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    name = re.sub(r"^lib|\.so.*", "", cause.subject) if cause.kind != "library" else cause.subject
    sources, key = read_table("sources"), name.lower().removesuffix("_static")
    members = [sources["libraries"].get(key, ""), read_table("remedies")["libraries"].get(key, "")]
    words = [name, re.split("[-_]", name)[0]]
    if cause.kind == "library":
        expected = [found for member in members for found in conda_names(case, member, "host")]
        expected += [found.replace("-dev", "-static") for found in expected if name.endswith("_static")]
        pattern = rf"(targets/[\w-]+/)?lib/(stubs/)?lib(?i:{re.escape(name)})\.(so|a)"
        for holder in islice(case.around.holders.of(case.job, pattern, expected, words), 2):
            yield from supplying(case, cause, "host", holder, f"The build links lib{name}.")
            if not holder.path.startswith("lib/lib"):
                yield from with_search_path(
                    case, cause, holder, "LIBRARY_PATH", holder.path.rpartition("/")[2]
                )
    elif name not in ("cuda", "nvidia-ml"):  # the driver is the machine's
        expected = [sources["run-time-libraries"].get(key, "")]
        expected += [found for member in members for found in conda_names(case, member, "run")]
        pattern = rf"(targets/[\w-]+/)?lib/{re.escape(cause.subject)}"
        holders = case.around.holders.of(case.job, pattern, [*expected, f"lib{name}"], words, in_older=True)
        for holder in islice(holders, 2):
            # The toolkit chooses the release of its libraries, and the compilers' only ever gain symbols.
            is_free = case.around.names.component(holder.name) or _OF_A_COMPILER.fullmatch(name)
            is_versioned = not is_free and not cause.subject.endswith(".so")
            yield from supplying(
                case, cause, "run", holder, f"The package loads {cause.subject}.", is_versioned
            )
