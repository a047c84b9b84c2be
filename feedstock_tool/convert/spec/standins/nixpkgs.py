"""Calls a spec as `callPackage` would, in one world."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from feedstock_tool.convert.spec.standins.builders import BUILDERS
from feedstock_tool.convert.spec.standins.machine import Machine, Members
from feedstock_tool.convert.spec.standins.metadata import library
from feedstock_tool.convert.spec.standins.values import (
    BorrowedVersion,
    Fetched,
    Missing,
    OptionalDependencies,
    Partial,
    Recorded,
    Reference,
    SpecialPath,
    UnknownVersion,
)
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.names import Names
from feedstock_tool.nix.evaluator import Evaluator
from feedstock_tool.nix.lib.formats import file_functions, from_python
from feedstock_tool.nix.lib.registry import curried
from feedstock_tool.nix.operators import equal
from feedstock_tool.nix.source import LimitExceeded, Position, Source
from feedstock_tool.nix.strings import Piece, Str
from feedstock_tool.nix.syntax import Formal
from feedstock_tool.nix.values import (
    Attrs,
    Function,
    Lazy,
    Library,
    Value,
    apply,
    as_attrs,
    as_list,
    as_str,
    attribute,
    force,
    later,
)

_PYTHON = re.compile(r"python(3\d*)?")
_PYTHON_SET = re.compile(r"python(3\d*)?Packages")
_PACKAGE_SET = re.compile(r"pkgs(Build\w+|Host\w+)?|buildPackages")
# Any other set of packages, whose members keep its name before their own.
_INNER_SET = re.compile(r"\w+Packages(_\w+)?|rustPlatform|xorg|qt[56]|libsForQt5|gst_all_1|darwin|xcbuild")
_STDENV = re.compile(r"stdenv(NoCC)?|(gcc|clang)\d*Stdenv")
_CUDA_SET = re.compile(r"cudaPackages(_\d+)*")
_FETCHER = re.compile(r"fetch(From\w+|Pypi|url|zip|git|patch2?|Tarball|Git|svn|hg|Crate)")
_TOOLKIT_VERSIONED = ("cuda_nvcc", "cuda_cudart", "cudatoolkit")


class Nixpkgs:
    """A stand-in for nixpkgs in one world, which supplies a spec's arguments.

    `given` holds the values of `--set`. `find_spec` gives another spec's file by its attribute name.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        machine: Machine,
        names: Names,
        given: Mapping[str, str],
        find_spec: Callable[[str], Path | None],
    ) -> None:
        self.evaluator = evaluator
        self.machine = machine
        self.names = names
        self.given = given
        self.find_spec = find_spec
        self.used: set[str] = set()  # the names in `given` that were read
        self._values: dict[str, Lazy] = {}
        self._siblings: dict[Path, Lazy] = {}
        self._members = self._top_level()

    def call_spec(self, path: Path, own_name: str = "") -> Value:
        """A spec's value. A `--set` name without a dot is an argument of this spec.

        An argument of the spec's own name is the package outside Python's set, as nixpkgs passes it.
        """
        function = self.evaluator.file(path)
        formals = getattr(force(function), "formals", None) or ()
        options = {formal.name: self._given(formal.name) for formal in formals if formal.name in self.given}
        options |= {f.name: self._outside_python(f.name) for f in formals if f.name == own_name}
        value = self.call_package(function, options)
        return force(value["outPath"]) if isinstance(value, dict) and "outPath" in value else value

    def call_package(self, function: Lazy, overrides: Lazy) -> Value:
        value = force(function)
        if isinstance(value, Path):
            value = apply(self.evaluator.builtins["import"], value)
        if not isinstance(value, Function):
            return value
        supplied = (formal for formal in value.formals or () if self._supplies(formal))
        arguments: Attrs = {f.name: later(partial(self.package, f.name), f.position) for f in supplied}
        return apply(value, arguments | as_attrs(overrides))

    def _supplies(self, formal: Formal) -> bool:
        """Whether to pass an argument: yes if it has no default, or if nixpkgs is known to have it."""
        name = formal.name
        known = name in BUILDERS or name in self._members or self.names.knows(name) or self._is_special(name)
        return formal.default is None or known

    def _is_special(self, name: str) -> bool:
        patterns = (_PYTHON, _PYTHON_SET, _PACKAGE_SET, _CUDA_SET, _FETCHER, _STDENV)
        return any(pattern.fullmatch(name) for pattern in patterns)

    def package(self, name: str, path: str = "") -> Lazy:
        path = path or name
        if path not in self._values:
            self._values[path] = self._make(name, path)
        return self._values[path]

    def _make(self, name: str, path: str) -> Lazy:
        if path != name and path in self.given:
            return self._given(path)
        if name in BUILDERS:
            return BUILDERS[name]
        if name in self._members:
            return self._members[name]()
        if _PYTHON.fullmatch(name):
            return Reference("python", self._python_member)
        if _STDENV.fullmatch(name):
            return self._stdenv()
        if _PYTHON_SET.fullmatch(name):
            return self._set(name, {}, self.package)
        if _PACKAGE_SET.fullmatch(name):
            return self._set(name, {}, self._outside_python)
        if _CUDA_SET.fullmatch(name):
            return self._cuda_packages()
        if _FETCHER.fullmatch(name):
            return curried(lambda arguments: Fetched(name, arguments))
        if _INNER_SET.fullmatch(name):
            return self._set(name, {}, lambda member: self.package(member, f"{name}.{member}"))
        return Reference(path, self._member)

    def _outside_python(self, name: str) -> Lazy:
        found = self.package(name)
        if isinstance(found, Reference) and found.path == name and name not in ("python", "addDriverRunpath"):
            return Reference(name, self._member, in_pkgs=True)
        return found

    def _given(self, name: str) -> Lazy:
        text = self.given[name]
        self.used.add(name)
        source = Source(Path(f"--set {name}"), text)
        if text in ("true", "false"):
            return text == "true"
        if text.startswith("(") and text.endswith(")"):
            scoped = Source(source.path, f"with pkgs; {text}")
            return self.evaluator.expression(scoped, {"pkgs": self.package("pkgs")})
        return Str([Piece(text, Position(source, 0))])

    def _set(self, name: str, members: Members, otherwise: Callable[[str], Lazy] | None = None) -> Partial:
        prefix = f"{name}."
        given = {k.removeprefix(prefix): partial(self._given, k) for k in self.given if k.startswith(prefix)}
        return Partial(name, members | given, otherwise or Missing(name, self._fixed).select)

    def _fixed(self, name: str) -> Lazy:
        """A value from `--set`, or from the table. Raises KeyError where neither has it."""
        return self._given(name) if name in self.given else from_python(self.names.values[name])

    def _option(self, name: str, otherwise: Callable[[], Lazy]) -> Callable[[], Lazy]:
        """A setting that specs reach in several ways, all of which `--set NAME` decides."""
        return lambda: self._given(name) if name in self.given else otherwise()

    def _cuda_options(self) -> Members:
        return {
            "cudaSupport": self._option("cudaSupport", self.machine.target.has_cuda),
            "cudaCapabilities": self._option("cudaCapabilities", self.machine.capabilities),
            "rocmSupport": self._option("rocmSupport", lambda: False),
        }

    def _top_level(self) -> Members:
        site_packages = Str.of("lib/python/site-packages", SpecialPath.SITE_PACKAGES)

        def driver() -> Lazy:
            link = Str.of("/run/opengl-driver", SpecialPath.DRIVER)
            return Reference("addDriverRunpath", lambda _, name: {"driverLink": link}[name])

        def no_option(name: str) -> Lazy:
            raise KeyError(name)

        return {
            **self.machine.python_tests,
            **self._cuda_options(),
            **dict.fromkeys(["addDriverRunpath", "addOpenGLRunpath"], driver),
            "lib": lambda: Library("lib", library() | file_functions(self.evaluator.builtins)),
            "config": lambda: self._set(
                "config", self._cuda_options() | {"allowUnfree": lambda: True}, no_option
            ),
            "system": self.machine.platform["system"],
            "callPackage": lambda: curried(self.call_package),
            "makePythonPath": lambda: apply(library()["makeSearchPath"], site_packages),
        }

    def _stdenv(self) -> Lazy:
        platform = self._set(
            "stdenv.hostPlatform",
            self.machine.platform | {"canExecute": lambda: curried(lambda _: True), "gcc": dict},
        )
        compiler: Members = {
            "isGNU": lambda: self.machine.system_has("linux"),
            "isClang": lambda: self.machine.system_has("darwin"),
            "targetPrefix": lambda: Str.of(""),
            "cc": lambda: self.package("stdenv.cc"),
        }
        members: Members = {
            **self.machine.platform,
            **dict.fromkeys(["hostPlatform", "buildPlatform", "targetPlatform"], lambda: platform),
            "cc": lambda: Reference(
                "stdenv.cc", lambda _, name: self._set("stdenv.cc", compiler).select(name)
            ),
            "mkDerivation": lambda: BUILDERS["mkDerivation"],
        }
        return self._set("stdenv", members)

    def _python_member(self, python: Reference, name: str) -> Lazy:
        def with_packages(choose: Lazy) -> Lazy:
            return Recorded("buildEnv", {"paths": apply(choose, self.package("python3Packages"))})

        members: Members = {
            **self.machine.python,
            **dict.fromkeys(
                ["pythonOnBuildForHost", "pythonOnTargetForTarget", "pythonForBuild"], lambda: python
            ),
            "meta": lambda: {
                "platforms": attribute(library()["platforms"], "all"),
                "mainProgram": Str.of("python"),
            },
            "withPackages": lambda: curried(with_packages),
            "pkgs": lambda: self.package("python3Packages"),
            "stdenv": lambda: self.package("stdenv"),
        }
        return self._set("python", members).select(name)

    def _cuda_packages(self) -> Lazy:
        def gpu_test(options: Lazy, text: Lazy) -> Lazy:
            arguments = as_attrs(options) | {"text": text, "packages": self.package("python3Packages")}
            return {"gpuCheck": Recorded("writeGpuTestPython", arguments)}

        members: Members = {
            **self.machine.toolkit(),
            **dict.fromkeys(
                ["flags", "cudaFlags"], lambda: self._set("cudaPackages.flags", self.machine.flags())
            ),
            "backendStdenv": lambda: self._set(
                "cudaPackages.backendStdenv",
                self.machine.backend(),
                lambda name: attribute(self.package("stdenv"), name),
            ),
            "cudaPackages": lambda: self.package("cudaPackages"),
            "pkgs": lambda: self.package("pkgs"),
            "writeGpuTestPython": lambda: curried(gpu_test),
        }
        return self._set("cudaPackages", members, lambda name: self.package(name, f"cudaPackages.{name}"))

    def _member(self, package: Reference, name: str) -> Lazy:
        if name == "version":
            return self._version(package)
        with suppress(KeyError):
            return self._fixed(f"{package.path}.{name}")
        if name in ("cudaSupport", "cudaCapabilities", "rocmSupport", "cudaPackages", "stdenv"):
            return self.package(name)
        if name in ("gpuTargetString", "gpuTargets"):
            listed = self.package("cudaCapabilities")
            return listed if name == "gpuTargets" else Str.join(map(as_str, as_list(listed)), Str.of(";"))
        if sibling := self._sibling(package):
            with suppress(KeyError):
                return attribute(sibling, name)
        if name == "pname":
            return Str.of(package.attribute)
        if name == "meta":
            meta: Members = {
                "available": lambda: self._is_available(package.attribute),
                "name": lambda: Str.of(package.attribute),
                "mainProgram": lambda: Str.of(self.names.main_program(package.attribute)),
                **dict.fromkeys(["broken", "unsupported"], lambda: False),
            }
            return self._set(f"{package.path}.meta", meta)
        if name == "optional-dependencies" and not any(
            k.startswith(f"{package.path}.{name}") for k in self.given
        ):
            return OptionalDependencies(package)
        if name in ("dependencies", "propagatedBuildInputs"):
            return [package]  # it brings its own
        return Missing(f"{package.path}.{name}", self._fixed)

    def _version(self, package: Reference) -> Lazy:
        name = f"{package.path}.version"
        world = self.machine.world
        if "pytorch" in world.space.axes and self.names.renamed.get(package.attribute) == "pytorch":
            return Str.of(f"{world.ask('pytorch', str)}.0")
        if name in self.given:
            version = self._given(name)
        elif (sibling := self._sibling(package)) and "version" in sibling.attrs:
            version = attribute(sibling, "version")
        elif package.attribute in _TOOLKIT_VERSIONED:
            return self.machine.toolkit_version()
        else:
            return Str.of("UNKNOWN", UnknownVersion(name, package, self.machine.world))
        borrowed = BorrowedVersion(package)
        return Str(
            piece if isinstance(piece.meaning, UnknownVersion) else piece._replace(meaning=borrowed)
            for piece in as_str(version).pieces
        )

    def _sibling(self, package: Reference) -> Recorded | None:
        path = self.find_spec(package.qualified)
        if path is None:
            return None
        if path not in self._siblings:
            self._siblings[path] = later(
                lambda: self.call_spec(path, "" if package.in_pkgs else package.attribute)
            )
        try:
            value = force(self._siblings[path])
            if not isinstance(value, Recorded) or not value.attrs:
                return None
        except LimitExceeded:
            raise
        except ToolError:
            return None  # the asker's own open item says what is missing
        # The spec of another version than the one given says nothing about this one.
        given = f"{package.path}.version"
        return (
            value
            if given not in self.given or equal(self._given(given), value.attrs.get("version"))
            else None
        )

    def _is_available(self, name: str) -> bool:
        component = self.names.cuda.get(name)
        if component and component.since:
            return self.machine.toolkit_at_least(component.since)
        return name != "cuda_compat"  # nixpkgs has it for Jetson boards alone
