"""Evaluates Nix files within limits, and without reading outside one folder."""

import hashlib
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from feedstock_tool.diagnostics import shown
from feedstock_tool.files import is_within, read_text
from feedstock_tool.nix.compiler import Code, Compiler, Scope
from feedstock_tool.nix.lib import builtins, global_names
from feedstock_tool.nix.lib.formats import hash_algorithm
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.operators import interpolated
from feedstock_tool.nix.parser import parse
from feedstock_tool.nix.source import LimitExceeded, NixError, Position, Source, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, Foreign, Lazy, Library, Thunk, as_attrs, as_text, force

MAX_CALLS = 300_000
MAX_SECONDS = 4  # of the processor, for all the worlds of one spec
_PYTHON_FRAMES = 12_000  # about a thousand nested Nix calls

# People paste a spec with its path in nixpkgs as the first line.
_PASTED_PATH = re.compile(r"\A\s*([\w.+/-]*/[\w.+-]+\.nix)[ \t]*\n(?=\s*\S)")


def read_source(path: Path) -> tuple[Source, str]:
    """A file's Nix text, and the path that its first line gives, if any."""
    text = read_text(path)
    if pasted := _PASTED_PATH.match(text):
        return Source(path, text[: pasted.start(1)] + "#" + text[pasted.start(1) + 1 :]), pasted[1]
    return Source(path, text), ""


@contextmanager
def time_limit() -> Iterator[None]:
    """Limits processor time, for work that the count of calls misses, such as a regex that backtracks."""

    def expire(*_: object) -> None:
        raise LimitExceeded(f"the evaluation passed the limit of {MAX_SECONDS} seconds")

    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Evaluator:
    """Evaluates Nix files and expressions, which may read only the files below `root`."""

    def __init__(self, root: Path) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))
        self.root = root
        self._nixpkgs: Callable[[], Lazy] | None = None
        self._calls = 0
        self._compiled: dict[Path, tuple[Code, Position]] = {}
        self._imported: dict[Path, Thunk] = {}
        self.builtins = Library("builtins", builtins())
        self.builtins.update(
            {
                "builtins": self.builtins,
                "findFile": curried(self._find_file),
                "hashFile": curried(self._hash_file),
                "import": curried(self._import),
                "pathExists": curried(lambda path: self._readable(path, must_exist=False).exists()),
                "readDir": curried(self._read_dir),
                "readFile": curried(lambda path: Str.of(read_text(self._readable(path)))),
                "readFileType": curried(lambda path: _file_type(self._readable(path))),
                "scopedImport": curried(self._scoped_import),
            }
        )
        self._compiler = Compiler(global_names(self.builtins), self._step)

    def restart(self, nixpkgs: Callable[[], Lazy]) -> None:
        """Forget all values, but no parsed file. `nixpkgs` gives the value of `import <nixpkgs> { }`."""
        self._nixpkgs = nixpkgs
        self._calls = 0
        self._imported.clear()

    def file(self, path: Path) -> Thunk:
        if path not in self._compiled:
            self._compiled[path] = self._compile(read_source(path)[0], {})
        code, position = self._compiled[path]
        return self._imported.setdefault(path, Thunk(code, ({}, None), position))

    def expression(self, source: Source, names: Attrs) -> Thunk:
        code, position = self._compile(source, names)
        return Thunk(code, (names, None), position)

    def _compile(self, source: Source, names: Attrs) -> tuple[Code, Position]:
        tree = parse(source)
        return self._compiler.compile(tree, Scope(frozenset(names))), tree.position

    def _step(self) -> None:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise LimitExceeded(f"the evaluation passed the limit of {MAX_CALLS:,} function calls")

    def _readable(self, lazy: Lazy, must_exist: bool = True) -> Path:
        string = interpolated(lazy)
        if any(isinstance(piece.meaning, Foreign) for piece in string.pieces):
            raise Unknowable("this reads a file from a package or a download", help="write the value out")
        path = Path(string.known)
        if "\0" in string.text or not path.is_absolute() or not is_within(path, self.root):
            message = f"{string.text} is outside the spec's tree, {shown(self.root)}"
            raise NixError(message, help="move the file beside the spec")
        if must_exist and not path.exists():
            raise Unknowable(f"the file {path.name} is missing", help="put it where the spec expects it")
        return path

    def _nix_file(self, lazy: Lazy) -> Path:
        path = self._readable(lazy)
        return self._readable(path / "default.nix") if path.is_dir() else path

    def _import(self, target: Lazy) -> Lazy:
        if isinstance(found := force(target), _Nixpkgs):
            return curried(lambda _: found.packages())
        return self.file(self._nix_file(target))

    def _scoped_import(self, names: Lazy, target: Lazy) -> Lazy:
        return self.expression(read_source(self._nix_file(target))[0], as_attrs(names))

    def _find_file(self, _: Lazy, name: Lazy) -> Lazy:
        if self._nixpkgs is None or as_text(name) != "nixpkgs":
            raise Unknowable(f"<{as_text(name)}> is not available", help="take it as an argument of the spec")
        return _Nixpkgs(self._nixpkgs)

    def _read_dir(self, path: Lazy) -> Lazy:
        if not (folder := self._readable(path)).is_dir():
            raise NixError(f"{folder.name} is not a folder")
        return {entry.name: _file_type(entry) for entry in sorted(folder.iterdir())}

    def _hash_file(self, algorithm: Lazy, path: Lazy) -> Lazy:
        with self._readable(path).open("rb") as file:
            return Str.of(hashlib.file_digest(file, hash_algorithm(algorithm)).hexdigest())


class _Nixpkgs(Foreign):
    name = "<nixpkgs>"

    def __init__(self, packages: Callable[[], Lazy]) -> None:
        self.packages = packages


def _file_type(path: Path) -> Str:
    return Str.of("symlink" if path.is_symlink() else "directory" if path.is_dir() else "regular")
