"""Finds the files outside a recipe's folder that its build can reach, such as `$RECIPE_DIR/../shared.sh`.

Scripts may be in any language and may put a path together from parts. So no way of reading a file is looked
for. Every word of the rendered recipe and its files is tried as a path, and counts if that path exists.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedstock_tool.files import MAX_FILE_BYTES
from feedstock_tool.recipe.model import Job
from feedstock_tool.recipe.tags import jinja_tags

_RECIPE_FOLDER = re.compile(r"\$?\{*\s*\bRECIPE_DIR\b\s*\}*[\"']?")
_EXPANSION = re.compile(r"\$?\{\{.*?\}\}|\$\{[^}]*\}|\$\w+")
_WORD = re.compile(r"[\w.*/@+\0-]+")
_QUOTED = re.compile(r"""["']([^"'\n]*\.\./[^"'\n]*)["']""")
_CLIMBS = re.compile(r"\.\.|dirname|\.parent|pardir|%/")
_HERE = "\0"  # stands for the recipe's folder in a word


def files_named(job: Job, known: Sequence[Path]) -> list[Path]:
    """The files and folders that are named, directly or by another of them, and lie in none of `known`."""
    folder = job.feedstock.recipe_folder.resolve()
    covered = [path.resolve() for path in known]
    texts = ["\n".join(node.text for node in job.native.walk())]
    texts += (
        job.folder.text(name) or "" for name in job.folder.names if not name.endswith((".patch", ".diff"))
    )
    # Once the recipe leads out of its folder, a bare name may be that of a file above it.
    climbs = any("RECIPE_DIR" in line and _CLIMBS.search(line) for t in texts for line in t.splitlines())
    tags = jinja_tags(job.folder.text(job.feedstock.recipe.name) or "")
    words = (word for tag in tags for word in re.findall(r"""["'](/[^"']+)["']""", tag))
    found = [path for path in map(Path, words) if path.is_file()]
    for text in texts:  # a list that grows by the files that are found
        for path in (path for word in _words(text) for path in _meanings(word, folder, climbs)):
            if not any(path.is_relative_to(other) for other in (*covered, *found)):
                found.append(path)
                if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                    texts.append(path.read_text(encoding="utf-8", errors="replace"))
    return sorted(found)


def _words(text: str) -> list[str]:
    """The words of a text that could be paths. A variable becomes `*`, as it may stand for any name."""
    text = _EXPANSION.sub("*", _RECIPE_FOLDER.sub(_HERE, text))
    return sorted({*_WORD.findall(text), *_QUOTED.findall(text)})


def _meanings(word: str, folder: Path, climbs: bool) -> Iterator[Path]:
    """What a word names if it is read from the recipe's folder, or from a folder above that."""
    parts = [part for part in word.split("/") if part not in ("", ".")]
    ups = parts.count("..")
    if not ups and not climbs:
        return
    starts_here = word.startswith(_HERE)
    while parts and parts[0] in ("..", "*", _HERE):
        del parts[0]
    rest = re.sub(r"\*+", "*", "/".join(parts))
    if _HERE in rest or len(rest) > 250 or (not rest and not (starts_here and ups)):
        return
    if starts_here or (ups and not climbs):
        bases = list(folder.parents[ups - 1 : ups] if ups else [])
    else:
        bases = _up_to_repository(folder)
    for base in bases:
        if not rest:
            yield base
        elif ups or "*" not in rest:
            yield from (path.resolve() for path in sorted(base.glob(rest)) if ups or path.is_file())


def _up_to_repository(folder: Path) -> list[Path]:
    """The folders above the recipe's, as far as the root of its repository; without one, the next three."""
    above = list(folder.parents)
    roots = (number for number, path in enumerate(above) if (path / ".git").exists())
    return above[: next(roots, 2) + 1]
