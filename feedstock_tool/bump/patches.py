"""Whether a recipe's patches still apply to a new source."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from feedstock_tool.archives import Tree
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.git_remotes import run_git

_NAMED = re.compile(rb"^(?:--- |\+\+\+ |(?:rename|copy) from |diff --git )\"?([^\t\r\n\"]+)", re.MULTILINE)
# A file that is gone may be missing for other reasons, and modes and binary files are not compared.
_UNPROVABLE = re.compile(rb"^(deleted file mode|\+\+\+ /dev/null|new mode|Binary files )", re.MULTILINE)
_LEAVES_A_LINE = re.compile(rb"^@@ -\S+ \+\d+(,[1-9]\d*)? @@", re.MULTILINE)
_STRIPS = (1, 0, 2, 3, 4)  # the build tools guess this too
_FUZZ = ("-C1", "--ignore-whitespace", "--unidiff-zero")  # about what GNU patch allows


class Fit(Enum):
    APPLIES = auto()
    MERGED = auto()  # the old source lacked its change, and the new one has it
    PERHAPS_MERGED = auto()  # it can be taken back, which alone proves nothing
    FAILS = auto()


def fits(patches: Mapping[str, bytes], old: Tree | None, new: Tree) -> dict[str, Fit]:
    strips: dict[str, Sequence[int]] = dict.fromkeys(patches, _STRIPS)
    needed = set()
    if old is not None:
        with _copy_for(patches, old) as (folder, files):
            for name in patches:
                if (strip := _applied(folder, files[name], _STRIPS, *_FUZZ)) is not None:
                    strips[name] = [strip]
                    needed.add(name)
    merged = perhaps = _taken_back(patches, new, strips)
    if merged and old is not None:
        with _copy_for(patches, new) as (folder, files):
            # What still fits somewhere, however loosely, may still be needed there.
            fitting = {
                n for n in merged if _applied(folder, files[n], strips[n], "--check", *_FUZZ) is not None
            }
        merged = (merged & needed) - fitting - _taken_back(patches, old, strips)
        merged = {
            n for n in merged if _LEAVES_A_LINE.search(patches[n]) and not _UNPROVABLE.search(patches[n])
        }
        if not _shows_in_counts([patches[name] for name in merged], old, new):  # one may undo another's line
            merged = {name for name in merged if _shows_in_counts([patches[name]], old, new)}
    result = dict.fromkeys(perhaps, Fit.PERHAPS_MERGED) | dict.fromkeys(merged & needed, Fit.MERGED)
    with _copy_for(patches, new) as (folder, files):
        for name in (name for name in patches if name not in result):
            result[name] = (
                Fit.FAILS if _applied(folder, files[name], strips[name], *_FUZZ) is None else Fit.APPLIES
            )
    return {name: result[name] for name in patches}


def _taken_back(patches: Mapping[str, bytes], tree: Tree, strips: Mapping[str, Sequence[int]]) -> set[str]:
    """The patches that cannot be applied and can be taken back, from the last to the first, with no fuzz."""
    with _copy_for(patches, tree) as (folder, files):
        unpatched = {n for n in patches if _applied(folder, files[n], strips[n], "--check") is not None}
        return {
            name
            for name in reversed(list(patches))
            if name not in unpatched and _applied(folder, files[name], strips[name], "--reverse") is not None
        }


def _shows_in_counts(patches: list[bytes], old: Tree, new: Tree) -> bool:
    """Whether the new files have each line that patches add more often, and each that they delete less.

    This tells their change from like lines elsewhere in a file, to which a patch can also be fitted.
    """

    def counted(lines: Iterable[bytes]) -> Counter[bytes]:
        return Counter(line.rstrip() for line in lines if re.search(rb"\w", line))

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
    quoted = (name for patch in patches for name in _NAMED.findall(patch))  # git writes bytes in octal
    lines = (
        re.sub(rb"\\([0-3][0-7]{2})", lambda n: bytes([int(n[1], 8)]), name).decode(errors="replace")
        for name in quoted
    )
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


def _applied(folder: Path, patch: Path, strips: Sequence[int], *options: str) -> int | None:
    """Applies a patch, and gives the number of leading folders that had to be stripped; None if it fails."""
    for strip in strips:
        with suppress(ToolError):
            arguments = (f"-p{strip}", *options, str(patch))
            run_git(folder, "apply", "apply", *arguments, GIT_CEILING_DIRECTORIES=str(folder.parent))
            return strip
    return None
