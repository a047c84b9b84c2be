"""Spec files: finding them, and finding one's siblings."""

import os
from collections.abc import Iterator
from pathlib import Path

from feedstock_tool.nix import syntax
from feedstock_tool.nix.evaluator import read_source
from feedstock_tool.nix.parser import parse

_ENTRY_FILES = ("default.nix", "package.nix")


def specs_below(folder: Path) -> Iterator[Path]:
    """The Nix files that name a Python builder. Hidden folders are not searched."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if name.endswith(".nix")):
            # Without its zero bytes, so that a spec saved as UTF-16 is reported and not passed over.
            if path.is_file() and b"buildPython" in path.read_bytes().replace(b"\0", b""):
                yield path


def argument_names(spec: Path) -> list[str]:
    tree = parse(read_source(spec)[0])
    return [formal.name for formal in tree.formals or ()] if isinstance(tree, syntax.Function) else []


def attribute_name(spec: Path, origin: str = "") -> str:
    """What other specs call this one: the name of its file or folder, here or at its origin in nixpkgs."""
    path = Path(origin) if origin else spec.absolute()
    return path.parent.name if path.name in _ENTRY_FILES else path.stem


def tree_of(spec: Path) -> Path:
    """The folder whose files a spec may read: its repository, or else the folder that holds its siblings."""
    folder = spec.absolute().parent
    roots = (parent for parent in (folder, *folder.parents) if (parent / ".git").exists())
    return next(roots, folder.parent if spec.name in _ENTRY_FILES else folder)


class Siblings:
    """Finds specs by name: among those given together, and beside the one that asks."""

    def __init__(self, given: dict[str, Path]) -> None:
        self._given = given

    def add(self, spec: Path, *names: str) -> None:
        for name in names:
            self._given.setdefault(name, spec)

    def find(self, name: str, asker: Path) -> Path | None:
        if name in self._given:
            return self._given[name]
        folder = asker.absolute().parent
        folders = [folder, folder.parent] if asker.name in _ENTRY_FILES else [folder]
        nearby = (
            f / file for f in folders for file in (f"{name}.nix", *(f"{name}/{e}" for e in _ENTRY_FILES))
        )
        return next((path for path in nearby if path.is_file()), None)
