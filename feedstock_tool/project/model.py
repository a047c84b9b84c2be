"""A Python project, and what it depends on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from feedstock_tool.project.markers import both, extras_in, for_extra

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Dependency:
    name: str  # canonical; or the whole text of one that cannot be read
    versions: str = ""  # in the index's spelling
    marker: str = ""  # it never tests `extra`
    extras: tuple[str, ...] = ()  # those of the dependency that are asked for
    address: str = ""
    group: str = ""  # the project's own extra that adds it, if it is optional
    is_readable: bool = True

    @property
    def specifier(self) -> SpecifierSet:
        return _specifier(self.versions)

    def __str__(self) -> str:
        """The text that `parsed` reads back as this dependency."""
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        marker = both(self.marker, f'extra == "{self.group}"' if self.group else "")
        where = f" @ {self.address}{' ' if marker else ''}" if self.address else self.versions
        return f"{self.name}{extras}{where}{'; ' if marker else ''}{marker}"


@lru_cache(maxsize=1024)
def _specifier(versions: str) -> SpecifierSet:
    return SpecifierSet(versions)


def parsed(texts: Iterable[str], group: str = "") -> tuple[Dependency, ...]:
    """Reads requirements in the form of PEP 508. One that serves several extras is listed for each."""
    return tuple(dict.fromkeys(found for text in texts for found in _parsed(text, canonicalize_name(group))))


@lru_cache(maxsize=4096)
def _parsed(text: str, group: str) -> list[Dependency]:
    try:
        read = Requirement(text)
    except InvalidRequirement:
        own, _, marker = text.partition(";")
        groups = extras_in(marker) or [group]
        return [Dependency(own.strip() if groups[0] else text, group=g, is_readable=False) for g in groups]
    extras = tuple(sorted(map(canonicalize_name, read.extras)))
    plain = Dependency(canonicalize_name(read.name), str(read.specifier), "", extras, read.url or "")
    marker = str(read.marker or "")
    markers = {extra: for_extra(marker, extra) for extra in ([group] if group else ["", *extras_in(marker)])}
    return [
        replace(plain, marker=rest, group=extra)
        for extra, rest in markers.items()
        if rest is not None and (not extra or rest != markers.get(""))
    ]


@dataclass(frozen=True)
class Project:
    name: str = ""
    version: str = ""  # empty unless the files settle it
    summary: str = ""
    home: str = ""
    license: str = ""  # an SPDX expression
    license_files: tuple[str, ...] = ()  # from the top of the source
    requires_python: str = ""
    dependencies: tuple[Dependency, ...] = ()  # with the optional ones
    build_dependencies: tuple[Dependency, ...] = ()
    entry_points: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    compiles: bool = False  # its build files name an extension
    has_binaries: bool = False
    has_own_backend: bool = False  # it builds itself, so its dependencies are needed in the build
    empty_extras: tuple[str, ...] = ()  # those that are known to add nothing
    unknown: str = ""  # why the list of dependencies may be incomplete
    is_one_outcome: bool = False  # the list is what a script gave when the sdist was made
    varies: str = ""  # why that script is likely to give another list on another machine
    computed: tuple[str, ...] = ()  # those other arguments of `setup` that only running it would give

    @property
    def extras(self) -> list[str]:
        return sorted({*filter(None, (found.group for found in self.dependencies)), *self.empty_extras})

    def requirements(self, extras: Sequence[str] = ()) -> list[Dependency]:
        """What the project needs with some of its extras."""
        return self.added_by("", *extras)

    def added_by(self, *groups: str) -> list[Dependency]:
        """What some extras add. A dependency on the project's own extras is replaced by what those add."""
        return list(dict.fromkeys(found for found in self._walk(groups) if not self._is_own(found)))

    def gap(self, extras: Sequence[str] = ()) -> str:
        """Why `requirements` may lack something, or nothing if it is complete."""
        named = {
            extra for found in self._walk(["", *extras]) if self._is_own(found) for extra in found.extras
        }
        lacking = sorted(named.difference(self.extras))
        return self.unknown or (
            f"it needs its own extra `{lacking[0]}`, which is not listed" if lacking else ""
        )

    @property
    def doubt(self) -> str:
        """Why the project may need what its list lacks, or nothing if the list is proof."""
        unreadable = next((found.name for found in self.requirements() if not found.is_readable), "")
        if gap := self.gap() or (unreadable and f"`{unreadable}` cannot be read"):
            return gap
        return "its setup.py computes the list" if self.is_one_outcome else ""

    @property
    def build_doubt(self) -> str:
        """The same, for what its build needs."""
        if unreadable := next((found.name for found in self.build_dependencies if not found.is_readable), ""):
            return f"`{unreadable}` cannot be read"
        return "setup.py computes `setup_requires`" if "setup_requires" in self.computed else ""

    def _is_own(self, dependency: Dependency) -> bool:
        return dependency.name == canonicalize_name(self.name)

    def _walk(self, groups: Sequence[str]) -> Iterator[Dependency]:
        # Each extra is wanted under some markers. Those are a set, so extras that name each other end.
        wanted: list[tuple[str, frozenset[str]]] = [
            (canonicalize_name(group), frozenset()) for group in groups
        ]
        for group, markers in wanted:  # a list that grows
            for found in (found for found in self.dependencies if found.group == group):
                own = markers.union(filter(None, [found.marker]))
                yield replace(found, marker=both(*sorted(own)), group="")
                for extra in found.extras if self._is_own(found) else ():
                    if not any(extra == other and fewer <= own for other, fewer in wanted):
                        wanted.append((extra, own))
