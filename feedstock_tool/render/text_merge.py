"""git's three-way merge, with the clashes settled in which the two sides only touch."""

import re
import tempfile
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.recipe.editing.recipe_text import MetaYamlText

_CLASH = re.compile(
    r"^<{7} edited\n(.*?)^\|{7} base\n(.*?)^={7}\n(.*?)^>{7} spec\n", re.MULTILINE | re.DOTALL
)


class _Change(NamedTuple):
    """Some lines of the base, and what one side has in their place."""

    start: int
    end: int
    lines: tuple[str, ...]


def merge(edited: str, base: str, new: str, *, is_yaml: bool = False) -> str:
    import git  # slow to import, and needed only where both sides changed a file

    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (("edited", edited), ("base", base), ("spec", new)):
            Path(scratch, name).write_text(text.removesuffix("\n") + "\n", "utf-8", "surrogateescape", "\n")
        git.Git(scratch).merge_file("--diff3", "edited", "base", "spec", with_exceptions=False)
        merged = Path(scratch, "edited").read_text("utf-8", "surrogateescape")

    def settled(found: re.Match[str]) -> str:
        both = _side_by_side(*found.groups()) if is_yaml else None
        return clash(found[1], found[3]) if both is None else both

    return _CLASH.sub(settled, merged)


def clash(edited: str, new: str) -> str:
    return f"<<<<<<< edited\n{edited}=======\n{new}>>>>>>> spec\n"


def side_of(content: bytes, side: int) -> bytes:
    """A file with the first or the second side of each clash."""
    return re.sub(rb"(?ms)^<{7} edited\r?\n(.*?)^={7}\r?\n(.*?)^>{7} spec\r?\n", rb"\%d" % side, content)


def _side_by_side(edited: str, base: str, new: str) -> str | None:
    """Merges changes to neighbouring lines. That is safe in YAML, and would not be in a script."""
    lines = base.splitlines(keepends=True)
    ours, theirs = (_changes(lines, side.splitlines(keepends=True)) for side in (edited, new))
    for one, other in [(one, other) for one in ours - theirs for other in theirs - ours]:
        if joined := _with_comment(lines, one, other):
            ours, theirs = ours - {one} | {joined}, theirs - {other} | {joined}
    if any(_collide(one, other) for one in ours - theirs for other in theirs - ours):
        return None
    for start, end, replacement in sorted(ours | theirs, reverse=True):
        lines[start:end] = replacement
    return "".join(lines)


def _with_comment(base: list[str], ours: _Change, theirs: _Change) -> _Change | None:
    """Merges a line whose comment the maintainer changed, and whose content the spec did."""
    if not (ours[:2] == theirs[:2] and ours.end - ours.start == len(ours.lines) == len(theirs.lines) == 1):
        return None
    was, edited, new = (MetaYamlText(line) for line in (base[ours.start], *ours.lines, *theirs.lines))
    content = new.code.rstrip()
    if edited.code.rstrip() not in (was.code.rstrip(), content) or new.comment_on(1) != was.comment_on(1):
        return None
    return ours._replace(lines=(f"{content}{edited.comment_on(1)}\n",))


def _changes(base: list[str], side: list[str]) -> set[_Change]:
    """Finds the changes between two texts. A line is known in both by its key or its package's name."""
    changes: set[_Change] = set()
    matcher = SequenceMatcher(None, list(map(_key, base)), list(map(_key, side)), autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if (
            end - start > 1
            and kind != "equal"
            and _are_plain_items([*base[start:end], *side[new_start:new_end]])
        ):
            # Each item is a change of its own, so that the other side may put one between them.
            changes |= {_Change(index, index + 1, ()) for index in range(start, end - 1)}
            changes.add(_Change(end - 1, end, tuple(side[new_start:new_end])))
            continue
        if kind != "equal":
            changes.add(_Change(start, end, tuple(side[new_start:new_end])))
            continue
        pairs = enumerate(side[new_start:new_end], start)
        changes |= {_Change(index, index + 1, (line,)) for index, line in pairs if line != base[index]}
    return changes


def _are_plain_items(lines: list[str]) -> bool:
    """Whether the lines are entries of one list, each of which is whole and names a package."""
    items = [re.fullmatch(r"( *)- [\w.-]+( [^:#]*)?(#.*)?\s*", line) for line in lines]
    return all(items) and len({item[1] for item in items if item}) == 1


def _key(line: str) -> str:
    """The start of a line, up to its value, its bound or its comment."""
    return line if line.lstrip().startswith("#") else re.split(r"[:=<>~!#]|(?<=\w) +[\d*]", line)[0].rstrip()


def _comes_before_key(items: _Change, key: _Change) -> bool:
    """Whether one change ends a list with more items, and the other begins a key after that list."""
    found = re.fullmatch(r"( +)\w+:\s*", key.lines[0]) if key.lines and key.start == key.end else None
    return bool(found and _are_plain_items(list(items.lines)) and items.lines[0].startswith(f"{found[1]} "))


def _collide(one: _Change, other: _Change) -> bool:
    if one.start < other.end and other.start < one.end:
        return True
    if not {*map(_key, one.lines)}.isdisjoint(map(_key, other.lines)):
        return True
    if one[:2] == other[:2] and (_comes_before_key(one, other) or _comes_before_key(other, one)):
        return False
    # Two insertions at one place can both stand if all their lines are comments, or items of one list.
    has_whole_items = all(
        not change.lines or _key(change.lines[0]).lstrip()[:1] in "#-" for change in (one, other)
    )
    passed_over = ("#", "then: ") if has_whole_items else ("#",)
    inserted = (line for line in (*one.lines, *other.lines) if not line.lstrip().startswith(passed_over))
    starts = {re.sub(r"- .*|\S.*", lambda rest: rest[0][:2], line) for line in inserted}
    return one[:2] == other[:2] and (len(starts) > 1 or not all(start.endswith("- \n") for start in starts))
