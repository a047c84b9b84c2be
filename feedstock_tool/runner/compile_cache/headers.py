"""The files that an `#include` could find.

ccache can skip the preprocessor when the headers that a file read last time are unchanged. It would then miss
a new header that hides one of those, or that `__has_include` asks for. So it may skip the preprocessor only
while the names of the findable files are the same. Those of the installed packages are listed once for a job,
and those that the build itself can make are listed for every call.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from feedstock_tool.runner.compile_cache.request import SITE_PACKAGES, PortablePaths, digest

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
_SOURCE_SUFFIXES = (*_HEADER_SUFFIXES, ".c", ".cc", ".cpp", ".cxx", ".cu", ".in")
# What builds and build tools write while compilers run. No source includes these.
_NOT_HEADERS = re.compile(
    r"\.|conda_build\.|build_env|metadata_conda_debug|CMakeFiles$|tmpxft_"
    r"|.*\.(o|lo|obj|d|a|la|so[\d.]*|tmp|py[ci]?|ninja|cmake|log|cubin|fatbin|egg-info|dist-info)$"
)
_MOST_FILES = 200_000
_SEARCH_OPTION = re.compile(r"(?:-I|-isystem|-iquote|-idirafter)=?(.*)")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")

Packages = Mapping[str, Mapping[str, Sequence[str]]]  # the records of conda-meta, by name


def describe_installed(source: Path, environments: Mapping[Path, Packages]) -> dict[str, object]:
    """What `findable` needs to know of a job, from just before its script runs."""
    named = {
        f"include/{name.decode()}"
        for path in _files_below(str(source))
        if path.endswith(_SOURCE_SUFFIXES) and Path(path).is_file()
        for name in re.findall(rb'[<"]([\w/.+-]+\.h)[>"]', Path(path).read_bytes())
    }
    folders = {prefix / "include" for prefix in environments}
    for prefix, packages in environments.items():
        folders.update(prefix / path.rpartition("/")[0] for path in filter(_is_header, _paths(packages)))
    return {
        "source": str(source.resolve()),
        "environments": [str(prefix.resolve()) for prefix in environments],
        "headers": digest([_headers(packages, named) for packages in environments.values()]),
        "headers_in_site_packages": digest(list(map(_headers_in_site_packages, environments.values()))),
        "header_folders": {str(folder): _changed_at(str(folder)) for folder in sorted(folders)},
    }


def findable(job: Mapping[str, Any], arguments: Sequence[str], paths: PortablePaths) -> str:
    """A digest of the names of the headers that one call of a compiler could find."""
    searched = _search_folders(arguments)
    installed = [job["headers"]]
    if any(SITE_PACKAGES in folder for folder in searched):
        installed.append(job["headers_in_site_packages"])
    changed = [folder for folder, time in job["header_folders"].items() if _changed_at(folder) != time]
    own = {os.path.realpath(folder) for folder in (job["source"], ".", *searched)}
    own = {folder for folder in own if not _is_below(folder, job["environments"])}
    tops = sorted(folder for folder in own if not _is_below(folder, own - {folder}))
    return digest(installed, sorted((paths.of(top), _names_below(top)) for top in (*tops, *changed)))


def _search_folders(arguments: Sequence[str]) -> list[str]:
    folders = [folder for name in _SEARCH_VARIABLES for folder in os.environ.get(name, "").split(":")]
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if found := _SEARCH_OPTION.fullmatch(argument):
            folders.append(found[1] or following)
        elif argument.endswith(_SOURCE_SUFFIXES) and not argument.startswith("-"):
            folders.append(argument.rpartition("/")[0])
    return list(filter(None, folders))


def _is_below(folder: str, tops: Iterable[str]) -> bool:
    return any(f"{folder}/".startswith(f"{top}/") for top in tops)


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116 (pathlib is slow for thousands of folders)
    except OSError:
        return 0


def _files_below(top: str) -> Iterator[str]:
    """The files below a folder that could be included. A link to a folder counts as a file."""
    try:
        entries = [entry for entry in os.scandir(top) if not _NOT_HEADERS.match(entry.name)]
    except OSError:
        return
    for entry in entries:
        yield from _files_below(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.path]


def _names_below(top: str) -> list[str]:
    """The sorted names of the files below a folder.

    Past a limit it gives a random name, so that ccache runs the preprocessor, which is then faster.
    """
    names = [path[len(top) :] for path in islice(_files_below(top), _MOST_FILES)]
    return sorted(names) if len(names) < _MOST_FILES else [os.urandom(16).hex()]


def _paths(packages: Packages) -> Iterator[str]:
    return (path for package in packages.values() for path in package.get("files", ()))


def _is_header(path: str) -> bool:
    return "include/" in path or path.endswith(_HEADER_SUFFIXES)


def _headers(packages: Packages, named: set[str]) -> list[str]:
    """The headers of an environment's packages, outside site-packages.

    Each Python brings other libraries with it, so their headers count only where the source names them.
    """
    of_python = _with_dependencies("python", packages)
    headers = (
        path
        for name, package in packages.items()
        for path in package.get("files", ())
        if (path in named if name in of_python else _is_header(path) and SITE_PACKAGES not in path)
    )
    return sorted(re.sub(r"python3[^/]*/", "", path) for path in headers)


def _headers_in_site_packages(packages: Packages) -> list[str]:
    """The headers in site-packages, such as numpy's. They count only for calls that search there."""
    return sorted(filter(_is_header, (path.partition(SITE_PACKAGES)[2] for path in _paths(packages))))


def _with_dependencies(name: str, packages: Packages) -> list[str]:
    names = [name] if name in packages else []
    for current in names:
        needed = {spec.split()[0] for spec in packages[current].get("depends", ())}
        names += (needed & packages.keys()).difference(names)
    return names
