"""The files beside a recipe. Nothing outside the feedstock is read."""

import os
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path

from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import MAX_FILE_BYTES, is_within, read_text
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.limits import MAX_RECIPE_BYTES

GPU_TEST = "gpu_test.sh"
GPU_TEST_REQUIRES = "gpu_test_requires.txt"
_MAX_FILES = 2000  # a recipe that stands in a project's own root has that whole project beside it


class RecipeFolder:
    def __init__(self, feedstock: Feedstock) -> None:
        self.feedstock = feedstock
        self.path = feedstock.recipe_folder
        self._texts: dict[str, str | None] = {}
        self._plain_files: set[str] = set()  # of `names`, those that are no links

    @cached_property
    def names(self) -> list[str]:
        """The paths of its files, nearest first. Hidden folders are left out."""
        if not self.feedstock.pending:
            return self._on_disk()
        start = f"{self.feedstock.name_of(self.path)}/".removeprefix("./")
        pending = {n.removeprefix(start): c for n, c in self.feedstock.pending.items() if n.startswith(start)}
        names = {*(self._on_disk() if self.path.is_dir() else ()), *pending}
        kept = (name for name in names if pending.get(name, b"") is not None)
        return sorted(kept, key=lambda name: (name.count("/"), name))

    def _on_disk(self) -> list[str]:
        names: list[str] = []
        folders = [""]
        for folder in folders:
            with os.scandir(self.path / folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if not entry.is_dir(follow_symlinks=False):
                        names.append(folder + entry.name)
                        if entry.is_file(follow_symlinks=False):
                            self._plain_files.add(names[-1])
                    elif not entry.name.startswith("."):
                        folders.append(f"{folder}{entry.name}/")
            if len(names) > _MAX_FILES:
                break
        return names

    def has(self, name: str) -> bool:
        if self._is_pending(self.path / name):
            return self.has_yaml(self.path / name)
        if self.names and name in self._plain_files:
            return True
        path = self.path / name
        return os.path.isfile(path) and is_within(path, self.feedstock.root)  # noqa: PTH113 (never raises)

    def text(self, name: str) -> str | None:
        """A script or other helper file, or None if the feedstock has none of that name."""
        if name not in self._texts:
            path = self.path / name
            is_readable = self.has(name) and (self._is_pending(path) or path.stat().st_size <= MAX_FILE_BYTES)
            self._texts[name] = self._decoded(path) if is_readable else None
        return self._texts[name]

    def _decoded(self, path: Path) -> str:
        return TextIOWrapper(BytesIO(self.feedstock.content(path)), "utf-8-sig", "replace").read()

    def _is_pending(self, path: Path) -> bool:
        return bool(self.feedstock.pending) and self.feedstock.name_of(path) in self.feedstock.pending

    def has_yaml(self, path: Path) -> bool:
        if self._is_pending(path):
            return self.feedstock.pending[self.feedstock.name_of(path)] is not None
        return path.is_file()

    def yaml_text(self, path: Path) -> str:
        """The recipe, or a configuration file of its feedstock."""
        if self._is_pending(path):
            return self._decoded(path)
        if path == self.feedstock.recipe and path.suffix == ".yml":
            raise ToolError(
                "conda-forge's tools do not find a recipe of this name",
                Location(path),
                f"rename it to {path.stem}.yaml",
            )
        if path.is_symlink() and not is_within(path, self.feedstock.root):
            message = "the file is a link that leaves the feedstock"
            raise ToolError(message, Location(path), "put the file itself here")
        return read_text(path, MAX_RECIPE_BYTES)
