"""Finds a recipe's file in another release on the index, where its name may be spelled differently."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from packaging.utils import canonicalize_version

from feedstock_tool.bump.releases import PassedOver
from feedstock_tool.upstream.index import IndexFile

_WHEEL = re.compile(r"(.+?)-(\d[^-]*)(?:-\d[^-]*)?-([^-]+)-([^-]+)-([^-]+)\.(whl)")
_SDIST = re.compile(r"(.+)-(v?\d.*?)()()()\.(tar\.\w+|tgz|zip)")
_PLATFORM = re.compile(r"(manylinux|musllinux|macosx)(?:_\d+_\d+|\d+)_")


class FileName(NamedTuple):
    stem: str
    version: str
    python: str
    abi: str
    platform: str
    suffix: str

    def serves_as(self, other: "FileName") -> bool:
        """Whether this file can replace another. Two wheels may differ in their lowest glibc or macOS."""

        def platforms(name: FileName) -> set[str]:
            return set(_PLATFORM.sub(r"\1_", name.platform).split("."))

        shares_python = set(self.python.split(".")) & set(other.python.split("."))
        return bool(shares_python and self.abi == other.abi and platforms(self) & platforms(other))


def parsed(name: str) -> FileName | None:
    found = _WHEEL.fullmatch(name) or _SDIST.fullmatch(name)
    return FileName(*found.groups()) if found else None


def of_version(files: Sequence[IndexFile], version: str) -> list[IndexFile]:
    wanted = canonicalize_version(version)
    return [file for file in files if canonicalize_version(file.version) == wanted]


def counterpart(files: Sequence[IndexFile], name: str, version: str) -> IndexFile:
    """The file of that name; else the release's sdist, or its wheel for the same Python and machine."""
    wanted = parsed(name)
    released = [(file, other) for file in of_version(files, version) if (other := parsed(file.name))]
    alike = [file for file, other in released if wanted and other.serves_as(wanted)]
    alike.sort(key=lambda file: (file.is_yanked, not file.name.endswith(".tar.gz"), file.name))
    found = next((file for file in files if file.name == name), alike[0] if alike else None)
    if found is None and wanted and wanted.suffix == "whl":
        if any(other.python == wanted.python for _, other in released):
            raise PassedOver(f"it has no {wanted.python} wheel for {wanted.platform}")
        raise PassedOver(
            f"it has no wheel for {wanted.python}; if that is dropped, remove it from the recipe"
        )
    if found is None:
        raise PassedOver("it has no sdist" if wanted else f"it has no file {name}")
    if found.is_yanked:
        raise PassedOver(f"its file {found.name} is yanked")
    return found


def pythons_with_wheels(files: Sequence[IndexFile], version: str) -> set[str]:
    names = filter(None, (parsed(file.name) for file in of_version(files, version)))
    return {f"3.{found[1]}" for name in names if (found := re.fullmatch(r"cp3(\d+)m?", name.abi))}
