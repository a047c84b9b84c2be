"""The stand-ins that a spec's values can hold, which are also the meanings of pieces of its strings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from feedstock_tool.convert.worlds import Bound, World
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Placeholder, Str
from feedstock_tool.nix.values import (
    Attrs,
    Foreign,
    Function,
    Lazy,
    Thunk,
    Unknown,
    apply,
    as_attrs,
    as_str,
    force,
    later,
    required,
)

OUTPUTS = frozenset(["bin", "cxxdev", "dev", "doc", "include", "lib", "man", "out", "static", "stubs"])
_OUTPUT_NAMES = frozenset(
    f"output{kind}" for kind in ("Bin", "Dev", "Doc", "Include", "Lib", "Man", "Static", "Stubs")
)


class SpecialPath(Enum):
    DRIVER = auto()
    INTERPRETER = auto()
    SITE_PACKAGES = auto()


@dataclass(frozen=True)
class CapabilityText:
    """All or part of the capability that this world builds for."""

    capability: str
    list_length: int = 0  # of the list that stands for conda-forge's targets, if it is in that one


@dataclass(frozen=True)
class PythonText:
    """All or part of the Python version that this world builds for."""

    python: str


@dataclass(frozen=True)
class BorrowedVersion:
    """Another package's version, known from `--set` or from its spec."""

    package: "Reference"


@dataclass(frozen=True)
class UnknownVersion(Placeholder):
    """Another package's unknown version. Each comparison splits the world, and narrows its interval."""

    package: "Reference"
    world: World

    def is_at_least(self, version: str) -> bool:
        return self.world.is_past(self.package.attribute, Bound(version))

    def compare(self, version: str) -> int:
        if not self.is_at_least(version):
            return -1
        return int(self.world.is_past(self.package.attribute, Bound(version, above=True)))


class Missing(Unknown):
    """An attribute of a package whose spec we don't have."""

    def __init__(self, name: str, given: Callable[[str], Lazy]) -> None:
        self._name = name
        self._given = given

    @property
    def name(self) -> str:
        return self._name

    def select(self, name: str) -> Lazy:
        try:
            return self._given(f"{self.name}.{name}")
        except KeyError:
            return Missing(f"{self.name}.{name}", self._given)

    def as_string(self) -> Str:
        return Str.of("UNKNOWN", Placeholder(self.name))


class OptionalDependencies(Foreign):
    """Another package's `optional-dependencies`. Each member stands for the requirements of one extra."""

    def __init__(self, package: "Reference", extra: str = "") -> None:
        self.package = package
        self.extra = extra

    @property
    def name(self) -> str:
        return f"{self.package.path}.optional-dependencies.{self.extra}".rstrip(".")

    def select(self, name: str) -> Lazy:
        return [OptionalDependencies(self.package, name)]


class Stored(Foreign):
    """Something that Nix would keep in its store. As a string it is its path there."""

    def as_string(self) -> Str:
        return Str.of("/nix/store/" + "".join(c if c.isalnum() else "-" for c in self.name), self)

    def select(self, name: str) -> Lazy:
        if name == "outPath":
            return self.as_string()
        if name in _OUTPUT_NAMES:  # a conda package has one output, so any name of one will do
            return Str.of("out")
        if name == "__spliced":  # which only a package in a cross-compilation has
            raise KeyError(name)
        return self if name in OUTPUTS else self.member(name)

    def member(self, name: str) -> Lazy:
        raise KeyError(name)


class Reference(Stored):
    """A package of nixpkgs. `path` is how the spec reached it, as in `cudaPackages.cudnn`."""

    def __init__(
        self,
        path: str,
        lookup: Callable[["Reference", str], Lazy],
        overridden: bool = False,
        in_pkgs: bool = False,
        changes: Lazy = None,
    ) -> None:
        self.path = path
        self.attribute = path.rpartition(".")[2]
        self.overridden = overridden
        self.changes = changes  # of its attributes, if those are what is overridden
        self.in_pkgs = in_pkgs  # it was taken from `pkgs`, past the Python package of the same name
        self.qualified = f"pkgs.{path}" if in_pkgs else path
        self._lookup = lookup

    @property
    def name(self) -> str:
        return self.path

    def member(self, name: str) -> Lazy:
        if name in ("override", "overrideAttrs", "overridePythonAttrs"):
            return curried(
                lambda new: Reference(
                    self.path, self._lookup, True, self.in_pkgs, None if name == "override" else new
                )
            )
        return self._lookup(self, name)

    def call(self, argument: Lazy) -> Lazy:
        message = f"`{self.name}` is a function of nixpkgs that has no translation"
        raise Unknowable(message, help="do its work in the recipe, if conda needs it")


class Recorded(Stored):
    """A call of a fetcher or builder, with the arguments that it got."""

    def __init__(self, function: str, arguments: Lazy) -> None:
        self.function = function
        self._arguments = arguments

    @property
    def name(self) -> str:
        return self.function

    @cached_property
    def attrs(self) -> Attrs:
        """The arguments. Those given as `finalAttrs: { … }` can refer to themselves."""
        if not isinstance(force(self._arguments), Function):
            return as_attrs(self._arguments)
        final: Thunk = later(lambda: {"finalPackage": self} | self.completed(self.attrs))
        return as_attrs(apply(self._arguments, final))

    def completed(self, attrs: Attrs) -> Attrs:
        """The arguments, with the attributes that the builder adds to them."""
        return attrs

    def as_attrs(self) -> Attrs:
        return self.attrs

    def member(self, name: str) -> Lazy:
        if name in ("overrideAttrs", "overridePythonAttrs", "override"):
            return curried(self._overridden)
        if name in (attrs := self.completed(self.attrs)):
            return attrs[name]
        if name == "name" and "pname" in self.attrs:
            parts = (as_str(self.attrs["pname"]), as_str(required(self.attrs, "version")))
            return Str.join(parts, Str.of("-"))
        return [] if name == "patches" else as_attrs(attrs.get("passthru", {}))[name]

    def _overridden(self, changes: Lazy) -> Lazy:
        def arguments(final: Lazy) -> Lazy:
            old = as_attrs(apply(self._arguments, final)) if _is_function(self._arguments) else self.attrs
            new = apply(changes, old) if _is_function(changes) else changes
            return old | as_attrs(apply(changes, final, old) if _is_function(new) else new)

        return self.with_arguments(curried(arguments))

    def with_arguments(self, arguments: Lazy) -> "Recorded":
        return type(self)(self.function, arguments)


class Fetched(Recorded):
    def member(self, name: str) -> Lazy:
        if name == "rev" and "rev" not in self.attrs and "tag" in self.attrs:
            return Str.join([Str.of("refs/tags/"), as_str(self.attrs["tag"])])
        if name == "name" and "name" not in self.attrs and self.function not in ("fetchPypi", "fetchurl"):
            return Str.of("source")
        if name == "tag":
            return self.attrs.get("tag")
        if name == "meta" and self.function == "fetchFromGitHub":
            parts = [
                Str.of("https://github.com"),
                *(as_str(required(self.attrs, n)) for n in ("owner", "repo")),
            ]
            return {"homepage": Str.join(parts, Str.of("/"))}
        return super().member(name)


class PythonPackage(Recorded):
    def __init__(self, function: str, arguments: Lazy, has_own_stdenv: bool = False) -> None:
        super().__init__(function, arguments)
        self.has_own_stdenv = has_own_stdenv

    def with_arguments(self, arguments: Lazy) -> Recorded:
        return PythonPackage(self.function, arguments, self.has_own_stdenv)

    def as_attrs(self) -> Attrs:
        return self.attrs | {"outPath": self}  # so that `package // { … }` is still this package

    def completed(self, attrs: Attrs) -> Attrs:
        empty: Attrs = {"build-system": [], "dependencies": [], "optional-dependencies": {}}
        listed = {name: attrs.get(name, nothing) for name, nothing in empty.items()}
        checks = attrs.get("doCheck", True)
        passthru = later(lambda: listed | as_attrs(attrs.get("passthru", {})))
        return {"doCheck": checks, "doInstallCheck": checks} | attrs | {"passthru": passthru}


class Partial(Foreign):
    """A set of which some members are known. `otherwise` answers for the rest."""

    def __init__(
        self, name: str, members: Mapping[str, Callable[[], Lazy]], otherwise: Callable[[str], Lazy]
    ) -> None:
        self._name = name
        self._members = members
        self._otherwise = otherwise

    @property
    def name(self) -> str:
        return self._name

    def select(self, name: str) -> Lazy:
        return later(self._members[name]) if name in self._members else self._otherwise(name)


def _is_function(value: Lazy) -> bool:
    return isinstance(force(value), Function)
