"""git's three-way merge, with the clashes settled in which the two sides only touch."""

import re
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

_CLASH = re.compile(
    r"^<{7} edited\n(.*?)^\|{7} base\n(.*?)^={7}\n(.*?)^>{7} spec\n", re.MULTILINE | re.DOTALL
)
_Change = tuple[int, int, tuple[str, ...]]  # lines of the base, and what replaces them


def merge(edited: str, base: str, new: str, *, is_yaml: bool = False) -> str:
    import git  # slow to import, and needed only where both sides changed a file

    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (("edited", edited), ("base", base), ("spec", new)):
            Path(scratch, name).write_text(text.removesuffix("\n") + "\n", "utf-8", "surrogateescape", "\n")
        git.Git(scratch).merge_file("--diff3", "edited", "base", "spec", with_exceptions=False)
        merged = Path(scratch, "edited").read_text("utf-8", "surrogateescape")

    def settled(found: re.Match[str]) -> str:
        return (is_yaml and _side_by_side(*found.groups())) or clash(found[1], found[3])

    return _CLASH.sub(settled, merged)


def clash(edited: str, new: str) -> str:
    return f"<<<<<<< edited\n{edited}=======\n{new}>>>>>>> spec\n"


def _side_by_side(edited: str, base: str, new: str) -> str | None:
    """In YAML, neighbouring lines are separate facts. In a script they are not, so this is not for one."""
    lines = base.splitlines(keepends=True)
    ours, theirs = (_changes(lines, side.splitlines(keepends=True)) for side in (edited, new))
    if any(_collide(one, other) for one in ours - theirs for other in theirs - ours):
        return None
    for start, end, replacement in sorted(ours | theirs, reverse=True):
        lines[start:end] = replacement
    return "".join(lines)


def _changes(base: list[str], side: list[str]) -> set[_Change]:
    """One for each line, which is known by its key or its package's name."""
    changes: set[_Change] = set()
    matcher = SequenceMatcher(None, list(map(_key, base)), list(map(_key, side)), autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            changes.add((start, end, tuple(side[new_start:new_end])))
            continue
        pairs = enumerate(side[new_start:new_end], start)
        changes |= {(index, index + 1, (line,)) for index, line in pairs if line != base[index]}
    return changes


def _key(line: str) -> str:
    found = re.match(r" *(- |\{%-? *set )?[\w.-]+", line)
    return found[0] if found else line


def _collide(one: _Change, other: _Change) -> bool:
    if one[0] < other[1] and other[0] < one[1]:
        return True
    if not {*map(_key, one[2])}.isdisjoint(map(_key, other[2])):
        return True
    # Two insertions at one place can both stand if all their lines are items of one list.
    starts = {re.sub(r"- .*|\S.*", lambda rest: rest[0][:2], line) for line in (*one[2], *other[2])}
    return one[:2] == other[:2] and (len(starts) > 1 or not starts.pop().endswith("- \n"))
