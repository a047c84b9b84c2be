"""Whether a recipe's patches still apply to a new source."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.archives import Tree
from feedstock_tool.upstream.git_remotes import run_git

_NAMED = re.compile(rb"^(?:--- |\+\+\+ |(?:rename|copy) from )\"?([^\t\r\n\"]+)", re.MULTILINE)
_STRIPS = (1, 0, 2, 3, 4)  # the build tools guess this too
_FUZZ = ("-C1", "--ignore-whitespace")  # about what GNU patch allows


class Fit(Enum):
    APPLIES = auto()
    MERGED = auto()  # the source has its changes already
    FAILS = auto()


def fits(patches: Mapping[str, bytes], tree: Tree) -> Iterator[tuple[str, Fit]]:
    """Applies the patches in order, to a copy of only those files that they name."""
    paths = (
        name.decode(errors="replace").split("/")
        for patch in patches.values()
        for name in _NAMED.findall(patch)
    )
    named = {"/".join(path[strip:]).partition(" ")[0] for path in paths for strip in _STRIPS}
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "source"), Path(scratch, "patch")
        folder.mkdir()
        for name in sorted(named.intersection(tree)):
            if tree[name].kind in ("regular", "executable") and ".git" not in name.split("/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(b"".join(tree[name].chunks()))
        for name, content in patches.items():
            file.write_bytes(content)
            is_in = _applies(folder, file, "--reverse", "--check", "-C3")
            if is_in and not _applies(folder, file, "--check", "-C3"):
                yield name, Fit.MERGED
            else:
                yield name, Fit.APPLIES if _applies(folder, file) else Fit.FAILS


def _applies(folder: Path, patch: Path, *options: str) -> bool:
    for strip in _STRIPS:
        try:
            arguments = (f"-p{strip}", *_FUZZ, *options, str(patch))
            run_git(folder, "apply", "apply", *arguments, GIT_CEILING_DIRECTORIES=str(folder.parent))
        except ToolError:
            continue
        return True
    return False
