"""A package that CMake, pkg-config or Meson does not find."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import conda_names, supplying, with_search_path
from feedstock_tool.mend.remedy import Remedy

_NAME = r"(?P<it>[\w+.-]+)"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "CMake package",
        rf'Could not find a package configuration file provided by\s+"{_NAME}"',
        r"^\s*Could NOT find (?!CUDA|Python)(?P<it>[\w+-]+)",
    )
    yield from case.in_log(
        "pkg-config package",
        rf"No package '{_NAME}' found",
        rf"Package '?{_NAME}'?,? (?:was not found in the pkg-config|required by '\S+', not found|not found$)",
        rf"""ERROR: Dependency ["']{_NAME}["'] not found""",
        rf"required packages were not found:\s+- {_NAME}",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    name, key, table = re.escape(cause.subject), cause.subject.lower(), read_table("remedies")
    members = [read_table("sources")["libraries"].get(key, ""), table["packages"].get(key, "")]
    members.append(table["libraries"].get(key.removeprefix("lib"), ""))
    expected = [found for member in members for found in conda_names(case, member, "host")]
    config = rf".*/({name}Config|{name}-config)\.cmake"
    if cause.kind == "CMake package":
        # One of CMake's own modules looks for a library or its headers.
        pattern = (
            rf"(?i){config}|lib/lib{name}\d*\.so|include/{name}\d*(\.h|/.*)|lib/pkgconfig/(lib)?{name}\.pc"
        )
    else:
        pattern = rf"(?i).*/pkgconfig/{name}\.pc|{config}"
    for holder in islice(case.around.holders.of(case.job, pattern, expected, [key]), 2):
        yield from supplying(case, cause, "host", holder, f"The build looks for {cause.subject}.")
        if "site-packages" in holder.path:
            variable = "PKG_CONFIG_PATH" if holder.path.endswith(".pc") else "CMAKE_PREFIX_PATH"
            yield from with_search_path(case, cause, holder, variable, holder.path.rpartition("/")[2])
    program = table["programs"].get(key, key)
    for holder in islice(case.around.holders.of(case.job, f"bin/{re.escape(program)}", [program]), 1):
        yield from supplying(case, cause, "build", holder, f"The build runs {program}.")
