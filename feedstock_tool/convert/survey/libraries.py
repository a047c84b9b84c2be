"""The outside libraries that a project loads: those its binaries link, and those its code names by path."""

import ast
import re
import tempfile
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.archives import Member
from feedstock_tool.binaries import linking_of
from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.survey.files import Files
from feedstock_tool.convert.survey.python_files import Module

_SHARED_OBJECT = re.compile(r"\.so(\.\d+)*$")
_NVIDIA_PATH = re.compile(r"nvidia($|[./]($|[a-z{*]))")


def findings(files: Files) -> Iterator[Finding]:
    yield from islice(_uses_of_nvidia_folder(files), 1)
    if any(name.endswith(".dist-info/WHEEL") for name in files.tree):
        binaries = [name for name in files.names if _SHARED_OBJECT.search(name)]
        held = {name.rpartition("/")[2] for name in binaries}
        for name in binaries:
            needed = (library for library in _needed(files.tree[name]) if library not in held)
            yield from (Finding(Kind.LINKED, library, name) for library in needed)


def _needed(member: Member) -> list[str]:
    """The libraries that an ELF binary links. A damaged binary, or one for another system, gives none."""
    with tempfile.TemporaryFile() as copy:
        copy.writelines(member.chunks())
        return list(linking_of(copy).needed)


def _uses_of_nvidia_folder(files: Files) -> Iterator[Finding]:
    """Where code imports the namespace `nvidia`, or names its folder."""
    for name in files.ending(".py"):
        if "nvidia" not in (text := files.text(name)) or not (module := Module.parsed(name, text)):
            continue
        named: list[tuple[str, ast.AST]] = list(module.strings())
        named += ((node.name, node) for node in module.nodes if isinstance(node, ast.alias))
        named += ((n.module or "", n) for n in module.nodes if isinstance(n, ast.ImportFrom) and not n.level)
        yield from (
            module.finding(Kind.NVIDIA_FOLDER, "", n) for text, n in named if _NVIDIA_PATH.match(text)
        )
