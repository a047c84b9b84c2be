"""A spec's inputs as conda requirements."""

import re
from contextlib import suppress

from packaging.utils import canonicalize_name

from feedstock_tool.convert.facts import Extra
from feedstock_tool.convert.package import Computed, Requirement, Slot, Text, Toolchain, WantedExtra
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.spec.reader import Reader, Result, Spec
from feedstock_tool.convert.spec.standins.values import (
    OptionalDependencies,
    PythonPackage,
    Recorded,
    Reference,
)
from feedstock_tool.diagnostics import Location
from feedstock_tool.names import RUN_TIME_NVCC, Names, is_package_name
from feedstock_tool.nix.source import NixError, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Foreign, Value, as_list, as_text, force, required, type_name

_SECTIONS = {
    "build-system": Slot.HOST,
    "nativeBuildInputs": Slot.HOST,
    "propagatedNativeBuildInputs": Slot.HOST,
    "buildInputs": Slot.HOST,
    "dependencies": Slot.RUN,
    "propagatedBuildInputs": Slot.RUN,
    "pythonPath": Slot.RUN,
    "runtimeDependencies": Slot.RUN,
}
_SERIES = re.compile(r"(.+?)_(\d+(?:_\d+)*)(?:-full|-headless)?")  # as in `numpy_1`
_WITH_HOOKS = ("nativeBuildInputs", "build-system")
_LIBRARY_LISTS = ("buildInputs",)  # a tool that is listed here is wanted for its headers


def read_inputs(spec: Spec) -> tuple[Result, frozenset[str]]:
    """Gives the requirements, and nixpkgs' names of the inputs whose hooks act on the build."""
    reader, native = Reader(spec), set()
    for attribute, slot in _SECTIONS.items():
        for value, location in reader.entries(attribute, slot):
            if isinstance(value, Foreign) and attribute in _WITH_HOOKS:
                native.add(value.name)
            is_tool = isinstance(value, Reference) and value.attribute in reader.names.tools
            runs_in_build = slot is Slot.HOST and is_tool and attribute not in _LIBRARY_LISTS
            with reader.attempt(slot, attribute, location):
                if slot is Slot.RUN and getattr(value, "attribute", "") == "cuda_nvcc":
                    require_at_run_time(reader, value, "/bin/nvcc", location)
                    continue
                added = require(reader, Slot.BUILD if runs_in_build else slot, value, location)
                if slot is Slot.HOST:
                    is_library = attribute in _LIBRARY_LISTS and bool(added)
                    reader.signs |= _signs(reader.names, getattr(value, "attribute", ""), is_library)
    return reader.result(), frozenset(native)


def _signs(names: Names, name: str, is_library: bool) -> Sign:
    """What an input of the build says about compiled code."""
    if re.sub(r"_\d+$", "", name) in names.native or name.startswith("maturin"):
        return Sign.COMPILES
    if name == "autoPatchelfHook":
        return Sign.BOUND_TO_PLATFORM
    is_for_pip = name in (*names.build_backends, *names.version_variables, "wheel")
    return Sign.MAY_COMPILE if is_library and not is_for_pip else Sign.NONE


def require(reader: Reader, slot: Slot, value: Value, location: Location) -> list[str]:
    """Adds a package to a section, or to the one that it belongs in. Gives the names that were added."""
    if isinstance(value, Recorded) and value.function in ("symlinkJoin", "buildEnv"):
        members = (force(member) for member in as_list(required(value.attrs, "paths")))
        return [name for member in members if member for name in require(reader, slot, member, location)]
    if isinstance(value, PythonPackage):
        name = reader.names.own_name(as_text(required(value.attrs, "pname")))
        reader.note("warning", name, "the spec defines it in place; it needs a conda package too", location)
        return [_add(reader, slot, name, name)]
    if isinstance(value, OptionalDependencies) and value.extra:
        extra = Extra(canonicalize_name(value.package.attribute), canonicalize_name(value.extra))
        reader.add(slot, WantedExtra(extra, location))
        return []
    if not isinstance(value, Reference):
        what = f"`{value.name}`" if isinstance(value, Foreign) else f"a {type_name(value)}"
        raise Unknowable(f"{what} is not a package that conda has", help="list what it provides")
    names, name = reader.names, value.attribute
    if value.overridden:
        reader.note("warning", name, "the spec overrides it; the channel's own build is used", location)
    if value.path == "stdenv.cc":
        return []
    holder = value.path.partition(".")[0]
    if reason := names.dropped.get(value.path) or names.dropped.get(name) or names.dropped.get(holder):
        reader.note("dropped", name, reason, location)
        return []
    if name in names.cuda:
        return _require_cuda(reader, slot, name)
    language = names.compilers.get(value.path) or (
        "rust" if holder == "rustPlatform" and name.endswith("Hook") else ""
    )
    if language and slot in (Slot.BUILD, Slot.HOST):
        reader.add(Slot.BUILD, Toolchain("compiler", language))
        if value.path in names.compilers or not names.knows(value.path):
            return []
    help = f'list its conda package, or map it in the settings: names = {{ "{value.path}" = "…" }}'
    if not (names.knows(value.path) or names.knows(name)):
        if name.endswith(("Hook", "-hook")):
            raise Unknowable(
                f"`{name}` has no counterpart in conda", help="do its work in the recipe, if it is needed"
            )
        if holder != name and name not in names.converted:
            raise Unknowable(f"conda's name for `{value.path}` is unknown", help=help)
    if not is_package_name(conda_name := names.conda_name(value.qualified)):
        raise Unknowable(f"`{name}` is no name for a conda package", help=help)
    series: Text = ()
    if names.is_guess(conda_name):
        numbered = _SERIES.fullmatch(name)
        if numbered and not names.is_guess(names.conda_name(numbered[1])):
            name, conda_name, series = (
                numbered[1],
                names.conda_name(numbered[1]),
                (numbered[2].replace("_", ".") + ".*",),
            )
        else:
            conda_name = _name_in_its_spec(reader, value) or conda_name
    if slot is Slot.RUN and name in names.compiled_against and not reader.spec.is_wheel:
        if Requirement(conda_name) not in reader.so_far(Slot.HOST):
            reader.compiled_against.add(conda_name)
        _add(reader, Slot.HOST, name, conda_name, series)
    return [_add(reader, slot, name, conda_name, series)]


def _name_in_its_spec(reader: Reader, package: Reference) -> str | None:
    with suppress(NixError):
        pname = as_text(package.member("pname"))
        if pname != package.attribute and is_package_name(name := reader.names.own_name(pname)):
            return name
    return None


def _add(reader: Reader, slot: Slot, nix_name: str, name: str, series: Text = ()) -> str:
    owner = reader.spec.version_owner
    pinned = slot is Slot.RUN and owner is not None and owner.attribute == nix_name
    constraint: Text = ("==", Computed("version")) if pinned else series
    reader.origins.append((nix_name, name))
    reader.add(slot, Requirement(name, constraint))
    return name


def _require_cuda(reader: Reader, slot: Slot, nix_name: str) -> list[str]:
    component = reader.names.cuda[nix_name]
    reader.signs |= Sign.RUNS_ON_CUDA
    if slot in (Slot.BUILD, Slot.HOST):
        reader.signs |= Sign.NEEDS_TOOLKIT
        if component.compiler:
            reader.add(Slot.BUILD, Toolchain("compiler", "cuda"))
        wanted = [(Slot.BUILD, component.build), (Slot.HOST, component.host)]
    else:
        wanted = [(slot, component.run or component.host)]
    for section, name in wanted:
        if name:
            reader.origins.append((nix_name, name))
            reader.add(section, Requirement(name))
    return [name for _, name in wanted if name]


def require_at_run_time(reader: Reader, package: Value, rest: str, location: Location) -> list[str]:
    """Adds the run requirement for a package whose path is written into the built one.

    `rest` is the text after that path: `/bin/nvcc` or `/include` shows that code is compiled at run time.
    """
    component = reader.names.cuda.get(getattr(package, "attribute", ""))
    if component and component.compiler and re.match(r"/bin/nvcc\b", rest):
        name = RUN_TIME_NVCC
    elif component and component.host and rest.startswith("/include"):
        name = component.host
    else:
        return require(reader, Slot.RUN, package, location)
    reader.signs |= Sign.RUNS_ON_CUDA
    reader.add(Slot.RUN, Requirement(name))
    return [name]


def require_packages_in(reader: Reader, string: Str, location: Location) -> str:
    """Adds a run requirement for each package whose path is in a dropped string.

    Returns a remark that names them, for the end of the note about that string.
    """
    names: list[str] = []
    for index, piece in enumerate(string.pieces):
        if isinstance(piece.meaning, Recorded | Reference) and piece.meaning.name != "python":
            rest = "".join(later.text for later in string.pieces[index + 1 : index + 4])
            names += require_at_run_time(reader, piece.meaning, rest, location)
    return f"; run gets {', '.join(dict.fromkeys(names))}" if names else ""
