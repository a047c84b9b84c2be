"""Whether a recipe's patches still apply to a new source."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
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


def fits(patches: Mapping[str, bytes], old: Tree | None, new: Tree) -> dict[str, Fit]:
    """A patch is merged only if the old source lacked its change, and the new one has it."""
    merged = _taken_back(patches, new) if old is not None else set()
    if merged and old is not None:
        with _copy_for(patches, old) as (folder, files):
            was_needed = {name for name in patches if _applies(folder, files[name])}
        merged &= was_needed - _taken_back(patches, old)
        if not _shows_in_counts([patches[name] for name in merged], old, new):  # one may undo another's line
            merged = {name for name in merged if _shows_in_counts([patches[name]], old, new)}
    with _copy_for(patches, new) as (folder, files):
        return {
            name: Fit.MERGED
            if name in merged
            else Fit.APPLIES
            if _applies(folder, files[name])
            else Fit.FAILS
            for name in patches
        }


def _taken_back(patches: Mapping[str, bytes], tree: Tree) -> set[str]:
    """The patches that cannot be applied and can be taken back, from the last to the first.

    What a patch only deletes may be missing for other reasons, so one that deletes a file never counts.
    """
    with _copy_for(patches, tree) as (folder, files):
        unpatched = {name for name in patches if _applies(folder, files[name], "--check", "-C3")}
        return {
            name
            for name, content in reversed(list(patches.items()))
            if name not in unpatched
            and _LEAVES_A_LINE.search(content)
            and not _DELETES_A_FILE.search(content)
            # A hunk without lines after it must end the file, or one that deletes would fit anywhere.
            if _applies(folder, files[name], "--reverse", "-C3", "--no-unidiff-zero")
        }


def _shows_in_counts(patches: list[bytes], old: Tree, new: Tree) -> bool:
    """Whether the new files have each line that patches add more often, and each that they delete less.

    This tells their change from like lines elsewhere in a file, to which a patch can also be fitted.
    """

    def counted(lines: Iterable[bytes]) -> Counter[bytes]:
        return Counter(b"".join(line.split()) for line in lines if re.search(rb"\w", line))

    hunks = [line for patch in patches for line in patch.partition(b"\n@@")[2].splitlines()]
    added, deleted = (
        counted(line[1:] for line in hunks if line[:1] == sign and not line.startswith(sign * 3 + b" "))
        for sign in (b"+", b"-")
    )
    was, now = (
        counted(
            line for name in _files_of(patches, tree) for line in b"".join(tree[name].chunks()).splitlines()
        )
        for tree in (old, new)
    )
    return (added - deleted).keys() <= (now - was).keys() and (deleted - added).keys() <= (was - now).keys()


def _files_of(patches: Iterable[bytes], tree: Tree) -> list[str]:
    lines = (name.decode(errors="replace") for patch in patches for name in _NAMED.findall(patch))
    paths = (path.split("/") for line in lines for path in (line, line.partition(" ")[0]))
    named = {"/".join(path[strip:]) for path in paths for strip in _STRIPS}.intersection(tree)
    return [
        n for n in sorted(named) if tree[n].kind in ("regular", "executable") and ".git" not in n.split("/")
    ]


@contextmanager
def _copy_for(patches: Mapping[str, bytes], tree: Tree) -> Iterator[tuple[Path, dict[str, Path]]]:
    """A folder with only those files that the patches name, and each patch as a file beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "source")
        folder.mkdir()
        for name in _files_of(patches.values(), tree):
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
