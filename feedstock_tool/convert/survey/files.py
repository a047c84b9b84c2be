"""A source's files, as the survey reads them."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from feedstock_tool.archives import Tree
from feedstock_tool.files import MAX_FILE_BYTES

KERNEL_SUFFIXES = (".cu",)
SOURCE_SUFFIXES = (*KERNEL_SUFFIXES, ".c", ".cc", ".cpp", ".cxx")
HEADER_SUFFIXES = (".cuh", ".h", ".hh", ".hpp", ".hxx")
_NOT_BUILT = re.compile(
    r"(?i)(^|/)(\.[^/]*|(unit_?)?test(s|ing)?|docs?|examples?|samples?|bench(marks?)?|demos?|tutorials?)/"
)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


class Files:
    def __init__(self, tree: Tree, folder: str) -> None:
        self.tree = tree
        self.folder = folder

    @cached_property
    def names(self) -> list[str]:
        """The files that a build may use, which leaves out tests, examples and manuals.

        Shallow ones come first.
        """
        files = (name for name, member in self.tree.items() if member.kind in ("regular", "executable"))
        used = (name for name in files if not _NOT_BUILT.search(name.removeprefix(f"{self.folder}/")))
        return sorted(used, key=lambda name: (name.count("/"), name))

    def ending(self, *suffixes: str) -> Iterator[str]:
        return (name for name in self.names if name.endswith(suffixes))

    def in_project(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, name))

    def text(self, name: str) -> str:
        """A file's text, which is empty if the file is missing, a link, or too large."""
        member = self.tree.get(name)
        if member is None or member.kind == "symlink" or member.size > MAX_FILE_BYTES:
            return ""
        return b"".join(member.chunks()).decode("utf-8-sig", "replace")
