"""Checks that the sources which a package compiles when it is used find a compiler and their headers."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from feedstock_tool.archives import file_member
from feedstock_tool.convert.evidence import Kind, is_vendored
from feedstock_tool.convert.survey import run_time
from feedstock_tool.convert.survey.files import Files, line_at
from feedstock_tool.convert.survey.includes import included, resolved
from feedstock_tool.convert.survey.python_files import Module
from feedstock_tool.files import read_table
from feedstock_tool.runner.findings import Finding, fault, unchecked, warning
from feedstock_tool.runner.verify.installed import Installed

# For each tool: its file in an environment, and the package that brings it.
_TOOLS = {
    "nvcc": (r"bin/nvcc", "cuda-nvcc"),
    "a C++ compiler": (r"bin/(.*-)?(g\+\+|c\+\+|clang\+\+)", "cxx-compiler"),
    "a C compiler": (r"bin/(.*-)?(gcc|cc|clang)", "c-compiler"),
    "ninja": (r"bin/ninja", "ninja"),
    "NVRTC": (r".*lib/libnvrtc\.so[\d.]*", "cuda-nvrtc"),
}
_NEEDS = {
    "torch": ("nvcc", "a C++ compiler", "ninja"),
    "nvcc": ("nvcc", "a C++ compiler"),
    "nvrtc": ("NVRTC",),
    "torch for the CPU": ("a C++ compiler", "ninja"),
    "c++": ("a C++ compiler",),
    "c": ("a C compiler",),
}
_HOST_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
# A compiler's name as a string, or a command that is put together from a variable for it.
_COMMANDS = {
    "c++": re.compile(r"""(?i)["']((g|clang)\+\+["' ]|c\+\+["', ]+-)|\{[^}\n]*cxx.* -o\b"""),
    "c": re.compile(r"""["'](gcc|cc|clang)["', ]+-"""),
}
_FRONT_END = Path(__file__).with_name("torch_front_end.py")
_OWN_FLAGS = re.compile(r"""["']-[DUI]|extra_include_paths""")  # without which a source may be wrong
_LARGE_PROJECT = 200  # Python files
_OF_THE_TOOLCHAIN = re.compile(r"lib/gcc/|[^/]*-conda-[^/]*/|lib/clang/")
_CUDA_HEADER = re.compile(r"cuda\w*\.h")
_FEW = 0.1  # of the sources: so many may be an optional part, unless they lack a well-known library


def check_run_time_sources(installed: Installed) -> Iterator[Finding]:
    tree = {name: file_member(path) for name, path in installed.in_site_packages.items() if path.is_file()}
    files = Files(tree, "")
    if not any(files.ending(".cu", ".cuh", ".h", *_HOST_SUFFIXES)):
        return
    calls = {
        found.value: f"{found.file}:{found.line}"
        for found in reversed(list(run_time.findings(files)))
        if found.kind is Kind.RUN_TIME_COMPILER
    }
    python = "\n".join(map(files.text, files.ending(".py")))
    sources = list(files.ending(".cu")) if calls else []
    if named := _named_host_sources(files, python):
        calls = dict(_host_compiler_calls(files)) | calls
        sources += named if calls else []
    if calls.keys() > {"nvrtc"}:  # which is then a second way
        del calls["nvrtc"]
    paths = [path for paths in installed.by_file_name.values() for path in paths]
    lacking = {
        tool: place
        for way, place in calls.items()
        for tool in _NEEDS[way]
        if not any(map(re.compile(_TOOLS[tool][0]).fullmatch, paths))
    }
    for tool, place in lacking.items():
        message = f"{place} compiles the package's sources when it is used, and its environment lacks {tool}"
        yield fault(message, f"add {_TOOLS[tool][1]} to `run`", "missing-compiler", _TOOLS[tool][1])
    has_standard_headers = not lacking and calls.keys() != {"nvrtc"}
    own = [name for name in sources if not is_vendored(name)]
    missing = list(_missing_headers(installed, own, python, has_standard_headers))
    yield from missing
    if "torch" in calls and not lacking and not missing and not _OWN_FLAGS.search(python):
        yield from _errors_of_a_sample(installed, files, python)


def _errors_of_a_sample(installed: Installed, files: Files, python: str) -> Iterator[Finding]:
    """Has nvcc read the largest CUDA file that the code names, as pytorch's headers change under old code."""
    named = [name for name in files.ending(".cu") if name.rpartition("/")[2] in python]
    if not named or "cpp_extension.py" not in installed.by_file_name:
        return
    name = max(named, key=lambda name: files.tree[name].size)
    source, told = installed.in_site_packages[name], installed.prefix.with_name(f"{installed.name}.errors")
    command = [installed.prefix / "bin/python3", "-sB", _FRONT_END, source, told]
    installed.run(f"{shlex.join(map(str, command))} || true")
    if not told.exists():
        yield unchecked(f"whether {name} compiles with the pytorch of its environment")
        return
    lines = told.read_text(encoding="utf-8", errors="replace").replace(str(source), name).splitlines()
    if errors := [line for line in lines if re.match(rf"{re.escape(name)}\(\d+\): error", line)]:
        message = f"{name} is compiled when the package is used, and does not compile with its pytorch"
        finding = fault(message, "patch it, or bound pytorch in `run`", "run-time-source")
        yield replace(finding, lines=errors[:4])


def _named_host_sources(files: Files, python: str) -> list[str]:
    """The C and C++ files that the package's code names. Many ship others, which they have compiled."""
    if sum(1 for _ in files.ending(".py")) > _LARGE_PROJECT:
        return []
    stems = {name: name.rpartition("/")[2].partition(".")[0] for name in files.ending(*_HOST_SUFFIXES)}
    return [
        name for name, stem in stems.items() if re.search(rf"[\"'/]{re.escape(stem)}(\.c\w*)?[\"']", python)
    ]


def _host_compiler_calls(files: Files) -> Iterator[tuple[str, str]]:
    """Where the package's code runs a C or C++ compiler, unless it does so in a `try`."""
    for name in reversed([name for name in files.ending(".py") if not re.search("setup|build", name)]):
        text = files.text(name)
        lines = [
            (way, line_at(text, m.start())) for way, sign in _COMMANDS.items() for m in sign.finditer(text)
        ]
        if not (lines or "cpp_extension" in text) or not (module := Module.parsed(name, text)):
            continue
        if "cpp_extension" in text:
            calls = (call for function, call in module.calls() if function == "load" and call.keywords)
            lines += (("torch for the CPU", call.lineno) for call in calls)
        for way, line in reversed(lines):
            nodes = [node for node in module.nodes if getattr(node, "lineno", 0) == line]
            is_compared = any(isinstance(node, ast.Compare) for node in nodes)
            if nodes and not is_compared and not module.is_tried(nodes[-1]):
                yield way, f"{name}:{line}"


def _missing_headers(
    installed: Installed, sources: Sequence[str], python: str, has_standard_headers: bool
) -> Iterator[Finding]:
    """Follows each source's includes through the whole environment, as far as no condition is in doubt.

    Any header that the package's own files name must be there, unless its code writes it. In the headers of
    others, only a well-known library that is wholly absent counts, since their macros are unknown.
    """
    headers = "\n".join(
        path for paths in installed.by_file_name.values() for path in paths if "include/" in path
    )
    absent = tuple(start for start in read_table("sources")["headers"] if f"/{start}" not in headers)
    own = {name for name in installed.files if not is_vendored(name)}

    @cache
    def includes_of(file: str) -> tuple[list[str], dict[str, str]]:
        """The files that one includes, and the place of each include that finds none."""
        found, missing, path = [], {}, installed.prefix / file
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
        for header, _, line in included(text, with_cuda=True, surely=True):
            stem = header.rpartition("/")[2].partition(".")[0]
            place = resolved(header, file, installed.by_file_name)
            if place and not (header == "cuda.h" and _OF_THE_TOOLCHAIN.match(place)):  # Linux has one too
                found += [] if _OF_THE_TOOLCHAIN.match(place) else [place]
                continue
            is_own = (
                file in own and has_standard_headers and not re.search(rf"\b{re.escape(stem)}\.\w", python)
            )
            if is_own or header.startswith(absent) or _CUDA_HEADER.match(header):
                missing[header] = f"{file.rpartition('site-packages/')[2]}:{line}"
        return found, missing

    users: dict[str, list[str]] = {}
    places: dict[str, str] = {}
    for source in sources:
        reached = [installed.in_site_packages[source].relative_to(installed.prefix).as_posix()]
        seen = set(reached)
        lacking: dict[str, str] = {}
        for file in reached:  # a list that grows
            found, missing = includes_of(file)
            reached += sorted(set(found) - seen)
            seen.update(found)
            lacking |= missing
        places = lacking | places
        for header in lacking:
            users.setdefault(header, []).append(source)
    for header, needing in users.items():
        message = f"{places[header]} includes {header}, which the package's environment lacks"
        message += f", so {needing[0]} cannot be compiled when it is used"
        library = re.split(r"[^a-z]", header.lower())[0]
        is_back_end = all(library in source.partition("/")[2].lower() for source in needing)
        if len(needing) < _FEW * len(sources) and (is_back_end or not header.startswith(absent)):
            yield warning(message, "missing-header", header)
        else:
            yield fault(message, "add the package that has it to `run`", "missing-header", header)
