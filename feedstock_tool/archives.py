"""The files of a source. An archive goes into one scratch file, so its names never reach the disk."""

import hashlib
import io
import lzma
import os
import posixpath
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import MAX_FILE_BYTES, is_within

MAX_MEMBERS = 200_000
MAX_UNPACKED_BYTES = 4_000_000_000
_MOST_LINKS = 8  # in a row
_CHUNK = 1 << 20
_ZIP_SUFFIXES = (".zip", ".whl")
_TAR_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class BadArchive(ToolError):
    pass


@dataclass(frozen=True)
class Member:
    kind: str  # `regular`, `executable`, `symlink` or `directory`
    size: int
    chunks: Callable[[], Iterator[bytes]]  # a link's content is its target

    def text(self) -> str:
        """Its content as text, which is empty for a file past the limit of size."""
        return b"".join(self.chunks()).decode("utf-8-sig", "replace") if self.size <= MAX_FILE_BYTES else ""


Tree = Mapping[str, Member]


def below(tree: Tree, folder: str) -> Tree:
    prefix = f"{folder}/" if folder else ""
    return {name.removeprefix(prefix): member for name, member in tree.items() if name.startswith(prefix)}


def without_root(tree: Tree) -> Tree:
    """The content of the one folder at the top, if that is all there is."""
    tops = {name.partition("/")[0] for name in tree}
    inside = below(tree, tops.pop()) if len(tops) == 1 and not min(tops).endswith(".dist-info") else {}
    return inside or tree


def with_links_followed(tree: Tree) -> Tree:
    """The tree with the content of its file in place of each link to one."""
    followed = {}
    for name in (name for name, member in tree.items() if member.kind == "symlink"):
        target = name
        for _ in range(_MOST_LINKS):
            if target in tree and tree[target].kind == "symlink":
                target = posixpath.normpath(posixpath.join(posixpath.dirname(target), tree[target].text()))
        if target in tree and tree[target].kind in ("regular", "executable"):
            followed[name] = tree[target]
    return {**tree, **followed} if followed else tree


def file_member(path: Path) -> Member:
    return Member("regular", path.stat().st_size, lambda: iter([path.read_bytes()]))


def folder_tree(folder: Path) -> Tree:
    tree = {}
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and is_within(path, folder):
                tree[path.relative_to(folder).as_posix()] = file_member(path)
        if len(tree) > MAX_MEMBERS:
            raise BadArchive(f"the source has more than the limit of {MAX_MEMBERS:,} files")
    return tree


@contextmanager
def archive_tree(path: Path) -> Iterator[Tree]:
    """A zip file, or a tar file in any compression that Python reads."""
    with tempfile.TemporaryFile() as scratch:
        spool = _Spool(scratch)
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        try:
            (_read_zip if is_zip else _read_tar)(path, spool)
        except _DAMAGE:
            raise BadArchive("it is no whole tar or zip archive") from None
        yield spool.tree


def check_whole(path: Path, name: str) -> None:
    """A server may end a download early, or answer with a web page, and call either a success."""
    try:
        if name.endswith((*_ZIP_SUFFIXES, ".jar", ".conda")):
            zipfile.ZipFile(path).close()
        elif name.endswith(_TAR_SUFFIXES):
            with tarfile.open(path) as archive:
                while archive.fileobj.read(_CHUNK):  # to the checksum at the end of its compression
                    pass
    except (*_DAMAGE, OSError):
        raise BadArchive(f"the download of {name} is no whole archive", help="try again") from None
    with path.open("rb") as file:
        start = file.read(512).lstrip().lower()
    if not start or (start.startswith((b"<!doctype html", b"<html")) and ".htm" not in name):
        kind = "a web page" if start else "empty"
        raise BadArchive(f"the download of {name} is {kind}", help="check the address")


def is_archive(name: str) -> bool:
    return name.endswith((*_ZIP_SUFFIXES, *_TAR_SUFFIXES))


class _Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.tree: dict[str, Member] = {}
        self.size = self.count = 0

    def add(self, name: str, kind: str, size: int, content: IO[bytes] | None) -> None:
        self.count += 1
        if self.count > MAX_MEMBERS or self.size + size > MAX_UNPACKED_BYTES:
            raise BadArchive(
                f"it holds more than the limit of {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES:,} bytes"
            )
        start = self.size
        while content and (chunk := content.read(_CHUNK)):
            self.size += self.file.write(chunk)
        if name := _checked(name):
            self.tree[name] = Member(kind, self.size - start, partial(self._chunks, start, self.size))

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, _CHUNK):
            self.file.seek(offset)
            yield self.file.read(min(_CHUNK, end - offset))


def _checked(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise BadArchive(f"its member {name[:80]!r} would be unpacked outside its folder")
    return "/".join(parts)


def _file_kind(mode: int) -> str:
    return "executable" if mode & stat.S_IXUSR else "regular"


def _read_tar(path: Path, spool: _Spool) -> None:
    with tarfile.open(path, "r|*", encoding="utf-8") as archive:
        for member in archive:
            if member.isfile():
                spool.add(member.name, _file_kind(member.mode), member.size, archive.extractfile(member))
            elif member.issym():
                spool.add(member.name, "symlink", 0, io.BytesIO(os.fsencode(member.linkname)))
            elif member.isdir():
                spool.add(member.name, "directory", 0, None)
            elif member.islnk() and (original := spool.tree.get(_checked(member.linkname))):
                spool.add(member.name, original.kind, 0, None)
                spool.tree[_checked(member.name)] = original
            else:
                raise BadArchive(f"its member {member.name[:80]!r} is no file, folder or link")


def _read_zip(path: Path, spool: _Spool) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            mode = member.external_attr >> 16
            kind = "directory" if member.is_dir() else "symlink" if stat.S_ISLNK(mode) else _file_kind(mode)
            with archive.open(member) as content:
                spool.add(member.filename, kind, member.file_size, content)


def nar_digest(tree: Tree, algorithm: str = "sha256") -> str:
    """The hash that Nix gives the unpacked tree: that of its serialisation as a Nix archive."""
    top: dict[bytes, Any] = {}
    for name, member in tree.items():
        *folders, last = os.fsencode(name).split(b"/")
        holder = top
        for folder in folders:
            holder = holder.setdefault(folder, {})
            if not isinstance(holder, dict):
                raise BadArchive(f"its member {name[:80]!r} lies below a file or a link")
        if member.kind == "directory":
            holder.setdefault(last, {})
        else:
            holder[last] = member
    digest = hashlib.new(algorithm)

    def write(*words: bytes) -> None:
        for word in words:
            digest.update(len(word).to_bytes(8, "little") + word + bytes(-len(word) % 8))

    def node(entry: Member | dict[bytes, Any]) -> None:
        write(b"(", b"type")
        if isinstance(entry, dict):
            write(b"directory")
            for name in sorted(entry):
                write(b"entry", b"(", b"name", name, b"node")
                node(entry[name])
                write(b")")
        elif entry.kind == "symlink":
            write(b"symlink", b"target", b"".join(entry.chunks()))
        else:
            write(b"regular")
            if entry.kind == "executable":
                write(b"executable", b"")
            write(b"contents")
            digest.update(entry.size.to_bytes(8, "little"))
            for chunk in entry.chunks():
                digest.update(chunk)
            digest.update(bytes(-entry.size % 8))
        write(b")")

    write(b"nix-archive-1")
    node(top)
    return digest.hexdigest()
