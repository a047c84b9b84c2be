"""Describes a call of gcc or clang for the cache. ccache knows their options, so it is given those."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.runner.compile_cache.request import PortablePaths, Request, Uncacheable, path_mappings
from feedstock_tool.runner.compilers.arguments import sources_in, value_of

# These depend on the machine or on a plugin, or write further files.
_UNCACHEABLE = re.compile(
    r"-fplugin|-Wp,-M|@|-m\w+=native|-aux-info|-fopt-info.*=|-Wa,.*-a|-save-temps"
    r"|-f(dump-|callgraph-info|stack-usage|time-trace|save-optimization-record)"
)
_WRITING_VARIABLES = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")


def host_request(arguments: Sequence[str], paths: PortablePaths) -> Request | None:
    """The cache's request for a call of gcc or clang, or None if it does not just compile."""
    sources = sources_in(arguments)
    if "-c" not in arguments or "-E" in arguments or not sources:
        return None
    if len(sources) > 1:
        raise Uncacheable("several sources in one call")
    for option in filter(_UNCACHEABLE.match, arguments):
        raise Uncacheable.for_option(option)
    for variable in filter(os.environ.get, _WRITING_VARIABLES):
        raise Uncacheable(f"the variable {variable}")
    output, dependency_file = value_of(arguments, "-o") or f"{Path(sources[0]).stem}.o", None
    if "-MD" in arguments or "-MMD" in arguments:
        dependency_file = value_of(arguments, "-MF") or str(Path(output).with_suffix(".d"))
    portable = paths.of_arguments(arguments)
    return Request(portable, sources[0], output, path_mappings(portable), [], dependency_file)
