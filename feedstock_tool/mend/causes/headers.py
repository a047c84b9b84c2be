"""A header that the build, or a source that is compiled at run time, does not find."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import conda_names, supplying, with_search_path
from feedstock_tool.mend.remedy import Remedy

_HEADER = r"(?P<it>[\w./+-]+)"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("run-time header", "missing-header")
    yield from case.in_log(
        "header",
        rf"fatal error: {_HEADER}: No such file or directory",
        rf"fatal error: '{_HEADER}' file not found",
        rf'cannot open source file "{_HEADER}"',
        rf"ERROR: C(?:\+\+)? header '{_HEADER}' not (?:found|usable)",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    header, section = cause.subject, "host" if cause.kind == "header" else "run"
    if section == "host" and any(f"/{name}".endswith(f"/{header}") for name in case.source.tree):
        return  # the project's own copy is meant
    known = {**read_table("sources")["headers"], **read_table("remedies")["headers"]}
    members = [member for start, member in known.items() if header.startswith(start)]
    expected = [name for member in members for name in conda_names(case, member, "host")]
    pattern = rf"(.*/)?include/([\w.-]+/)?{re.escape(header)}"
    words = re.sub(r"\.\w+$", "", header).split("/")
    words += re.split(r"[-_]", words[0])[:1]
    for holder in islice(case.around.holders.of(case.job, pattern, expected, words), 2):
        yield from supplying(case, cause, section, holder, f"The source includes {header}.")
        if section == "host" and holder.path != f"include/{header}":
            yield from with_search_path(case, cause, holder, "CPATH", header)
