"""Spec files: finding them, and finding one's siblings."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from feedstock_tool.files import is_within, read_text
from feedstock_tool.nix import syntax
from feedstock_tool.nix.evaluator import read_source
from feedstock_tool.nix.parser import parse

_ENTRY_FILES = ("default.nix", "package.nix")
_PYTHON_MODULES = "pkgs/development/python-modules"
_PYTHON_LISTING = "pkgs/top-level/python-packages.nix"
_LISTING_BYTES = 10_000_000
_ROOT_MARKS = ((".git", _PYTHON_LISTING), ("flake.nix",))


def specs_below(folder: Path) -> Iterator[Path]:
    """The Nix files that name a Python builder. Hidden folders are not searched."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from filter(is_spec, (Path(parent, name) for name in sorted(names) if name.endswith(".nix")))


def is_spec(path: Path) -> bool:
    """Whether a file names a Python builder. Zero bytes are ignored, so a UTF-16 spec is not missed."""
    return path.is_file() and b"buildPython" in path.read_bytes().replace(b"\0", b"")


def argument_names(spec: Path) -> list[str]:
    tree = parse(read_source(spec)[0])
    return [formal.name for formal in tree.formals or ()] if isinstance(tree, syntax.Function) else []


def attribute_name(spec: Path, origin: str = "") -> str:
    """What other specs call this one: the name of its file or folder, here or at its origin in nixpkgs."""
    path = Path(origin) if origin else spec.absolute()
    return path.parent.name if path.name in _ENTRY_FILES else path.stem


def tree_of(spec: Path, given: Sequence[Path] = ()) -> Path:
    """The folder whose files a spec may read: its repository or flake, else the folder that was given for it,
    else the one that holds its siblings."""
    folder = Path(os.path.abspath(spec)).parent  # noqa: PTH100 (`resolve` would follow links)
    above = (folder, *folder.parents)
    beside = folder.parent if _has_own_folder(spec) else folder
    marked = (
        parent for marks in _ROOT_MARKS for parent in above if any((parent / m).exists() for m in marks)
    )
    return next(marked, None) or next((p for p in reversed(beside.parents) if p in given), beside)


def _has_own_folder(spec: Path) -> bool:
    return spec.name in _ENTRY_FILES or spec.stem == spec.absolute().parent.name


class Siblings:
    """Finds other specs by name: among those given together, near the asking spec, and in nixpkgs' layout."""

    def __init__(self, given: dict[str, Path], folders: Sequence[Path] = ()) -> None:
        self._given = given
        self._folders = folders
        self._found: dict[tuple[str, Path], Path | None] = {}

    def add(self, spec: Path, *names: str) -> None:
        for name in names:
            self._given.setdefault(name, spec)

    def find(self, name: str, asker: Path) -> Path | None:
        """The spec of a package that `asker` uses. `pkgs.NAME` means the package outside Python's set."""
        if (name, asker) not in self._found:
            root = tree_of(asker, self._folders)
            nearby = (path for path in _places(name, asker, root) if path.is_file() and is_within(path, root))
            found = itertools.chain(filter(None, [self._given.get(name)]), nearby)
            self._found[name, asker] = next((path for path in found if not path.samefile(asker)), None)
        return self._found[name, asker]


def _places(name: str, asker: Path, root: Path) -> Iterator[Path]:
    plain = name.removeprefix("pkgs.")
    if not re.fullmatch(r"[\w+-]+", plain):
        return
    if plain == name:
        folder = asker.absolute().parent
        nearby = [folder, folder.parent] if _has_own_folder(asker) else [folder]
        for holder in [*nearby, root / _PYTHON_MODULES]:
            yield holder / f"{name}.nix"
            yield from (holder / name / file for file in (*_ENTRY_FILES, f"{name}.nix"))
        if path := _listed_in_nixpkgs(root).get(name):
            yield from (path, path / "default.nix")
    yield root / "pkgs/by-name" / plain[:2].lower() / plain / "package.nix"


@cache
def _listed_in_nixpkgs(root: Path) -> dict[str, Path]:
    """The path of each package in nixpkgs' python-packages.nix.

    A pattern is enough to read that file, since nixpkgs' formatter gives every entry one shape.
    """
    listing = root / _PYTHON_LISTING
    text = read_text(listing, _LISTING_BYTES) if listing.is_file() else ""
    calls = re.findall(r"(?m)^  ([\w+-]+) =\s+callPackage\s+(\.\./[\w./+-]+)", text)
    paths = {name: Path(os.path.normpath(listing.parent / path)) for name, path in calls}
    aliases = re.findall(r"(?m)^  ([\w+-]+) = (?:self\.)?([\w+-]+)(?:;|\.override\b)", text)
    return {name: paths[target] for name, target in aliases if target in paths} | paths
