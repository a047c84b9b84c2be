"""Whether a recipe's patches still apply to a new source."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from feedstock_tool.archives import Tree
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.git_remotes import run_git

_NAMED = re.compile(rb"^(?:--- |\+\+\+ |(?:rename|copy) from |diff --git )\"?([^\t\r\n\"]+)", re.MULTILINE)
_DELETES_A_FILE = re.compile(rb"^(deleted file mode|\+\+\+ /dev/null)", re.MULTILINE)
_LEAVES_A_LINE = re.compile(rb"^@@ -\S+ \+\d+(,[1-9]\d*)? @@", re.MULTILINE)
_STRIPS = (1, 0, 2, 3, 4)  # the build tools guess this too
_FUZZ = ("-C1", "--ignore-whitespace", "--unidiff-zero")  # about what GNU patch allows


class Fit(Enum):
    APPLIES = auto()
    MERGED = auto()  # the source has its changes already
    FAILS = auto()


def fits(patches: Mapping[str, bytes], tree: Tree) -> dict[str, Fit]:
    """A patch is merged if it can be taken back, from the last to the first, and cannot be applied.

    What a patch only deletes may be missing for other reasons, so such a patch never counts as merged.
    """
    with _copy_for(patches, tree) as (folder, files):
        unpatched = {name for name in patches if _applies(folder, files[name], "--check", "-C3")}
        merged = {
            name
            for name, content in reversed(list(patches.items()))
            if name not in unpatched
            and _LEAVES_A_LINE.search(content)
            and not _DELETES_A_FILE.search(content)
            if _applies(folder, files[name], "--reverse", "-C3")
        }
    with _copy_for(patches, tree) as (folder, files):
        return {
            name: Fit.MERGED
            if name in merged
            else Fit.APPLIES
            if _applies(folder, files[name])
            else Fit.FAILS
            for name in patches
        }


@contextmanager
def _copy_for(patches: Mapping[str, bytes], tree: Tree) -> Iterator[tuple[Path, dict[str, Path]]]:
    """A folder with only those files that the patches name, and each patch as a file beside it."""
    lines = (name.decode(errors="replace") for patch in patches.values() for name in _NAMED.findall(patch))
    paths = (path.split("/") for line in lines for path in (line, line.partition(" ")[0]))
    named = {"/".join(path[strip:]) for path in paths for strip in _STRIPS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "source")
        folder.mkdir()
        for name in sorted(named.intersection(tree)):
            if tree[name].kind in ("regular", "executable") and ".git" not in name.split("/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(b"".join(tree[name].chunks()))
        files = {name: Path(scratch, str(number)) for number, name in enumerate(patches)}
        for name, file in files.items():
            file.write_bytes(patches[name])
        yield folder, files


def _applies(folder: Path, patch: Path, *options: str) -> bool:
    for strip in _STRIPS:
        try:
            arguments = (f"-p{strip}", *_FUZZ, *options, str(patch))
            run_git(folder, "apply", "apply", *arguments, GIT_CEILING_DIRECTORIES=str(folder.parent))
        except ToolError:
            continue
        return True
    return False
