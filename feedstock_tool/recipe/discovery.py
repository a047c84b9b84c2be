"""Finds the feedstocks that a path stands for."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from feedstock_tool.diagnostics import ToolError, UsageError, shown
from feedstock_tool.files import MAX_FILE_BYTES, read_text
from feedstock_tool.settings import settings_in
from feedstock_tool.yaml_nodes import parse_file

RECIPE_FILES = ("meta.yaml", "recipe.yaml")
_MISNAMED = ("meta.yml", "recipe.yml")  # found only to be reported
FORGE_CONFIG = "conda-forge.yml"
DEFAULT_FOLDER = Path("feedstocks")


@dataclass(frozen=True)
class Feedstock:
    recipe: Path
    # Files that are read in place of those on the disk, by their paths from the root. None hides one.
    pending: Mapping[str, bytes | None] = field(default_factory=dict, compare=False, repr=False)

    def with_pending(self, contents: Mapping[str, bytes | None]) -> "Feedstock":
        """The feedstock as it will be once these files are saved."""
        return Feedstock(self.recipe, {**self.pending, **contents})

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def content(self, path: Path) -> bytes:
        pending = self.pending.get(self.name_of(path)) if self.pending else None
        return path.read_bytes() if pending is None else pending

    @property
    def is_v1(self) -> bool:
        return self.recipe.name == "recipe.yaml"

    @cached_property
    def recipe_folder(self) -> Path:
        return self.recipe.parent

    @cached_property
    def root(self) -> Path:
        """The folder above `recipe/`; a recipe that stands in a folder of another name is its own root."""
        folder = self.recipe_folder
        return Path(os.path.normpath(folder / "..")) if folder.absolute().name == "recipe" else folder

    @cached_property
    def name(self) -> str:
        return Path(os.path.abspath(self.root)).name  # noqa: PTH100 (`resolve` would follow links)


def feedstock_at(folder: Path) -> Feedstock | None:
    """The feedstock in a folder, if any. Of two recipes, conda-forge.yml chooses, or else meta.yaml wins."""
    for place in (folder / "recipe", folder):
        if found := [Feedstock(place / name) for name in RECIPE_FILES if os.path.lexists(place / name)]:
            return found[-1] if len(found) > 1 and _wants_v1(found[0].root / FORGE_CONFIG) else found[0]
    misnamed = (place / name for place in (folder / "recipe", folder) for name in _MISNAMED)
    return next((Feedstock(path) for path in misnamed if path.is_file() and _begins_package(path)), None)


def _begins_package(path: Path) -> bool:
    with path.open("rb") as file:
        return re.search(rb"(?m)^(package|outputs):", file.read(MAX_FILE_BYTES)) is not None


def _wants_v1(config: Path) -> bool:
    with suppress(ToolError):  # reading the feedstock reports a file that is missing or damaged
        return parse_file(config, read_text(config))["conda_build_tool"].text == "rattler-build"
    return False


def feedstocks_below(folder: Path) -> Iterator[Feedstock]:
    """The feedstocks below a folder. Hidden folders, links and installed environments are not searched."""
    if found := feedstock_at(folder):
        yield found
        return
    if (folder / "conda-meta").is_dir() or (folder / "pyvenv.cfg").is_file():
        return
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))
    for child in (folder / name for name in names):
        if not child.is_symlink():
            yield from feedstocks_below(child)
        elif linked := feedstock_at(child):
            yield linked


def default_paths(paths: Sequence[Path]) -> Sequence[Path]:
    for path in paths:
        if not path.exists():
            raise UsageError(f"{shown(path)} does not exist", help="check the path")
    return paths or [DEFAULT_FOLDER if DEFAULT_FOLDER.is_dir() else Path()]


def find_feedstocks(paths: Sequence[Path]) -> list[Feedstock]:
    found: dict[str, Feedstock] = {}
    for path in default_paths(paths):
        here = list(feedstocks_below(path)) if path.is_dir() else _holding(path)
        if not here:
            help = f"give a feedstock, a {' or '.join(RECIPE_FILES)}, or a folder that holds some"
            raise UsageError(f"there is no recipe at {shown(path)}", help=help)
        for feedstock in here:
            found.setdefault(os.path.realpath(feedstock.recipe), feedstock)
    return list(found.values())


def _holding(file: Path) -> list[Feedstock]:
    """A recipe file itself, or the feedstock that another file lies in."""
    if file.name in RECIPE_FILES:
        return [Feedstock(file)]
    for folder in file.parents:
        if (found := feedstock_at(folder)) or (folder / ".git").exists():
            return [found] if found else []
    return []


def by_settings(feedstocks: Sequence[Feedstock]) -> dict[Path | None, list[Feedstock]]:
    """Groups feedstocks by the folder whose settings and lint_rules/ hold for them.

    That is the nearest one above a feedstock that has either, within its repository. None stands for no
    such folder.
    """

    @cache
    def nearest(folder: Path) -> Path | None:
        if settings_in(folder) or (folder / "lint_rules").is_dir():
            return folder
        return None if (folder / ".git").exists() or folder == folder.parent else nearest(folder.parent)

    groups: dict[Path | None, list[Feedstock]] = {}
    for feedstock in feedstocks:
        groups.setdefault(nearest(Path(os.path.normpath(feedstock.root.absolute()))), []).append(feedstock)
    return groups
