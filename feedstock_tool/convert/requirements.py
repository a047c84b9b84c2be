"""A spec's inputs as conda requirements."""

import re
from contextlib import suppress

from feedstock_tool.convert.package import Hole, Requirement, Slot, Text, Toolchain
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.standins.values import PythonPackage, Recorded, Reference
from feedstock_tool.diagnostics import Location
from feedstock_tool.names import is_package_name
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
_LIBRARY_LISTS = ("buildInputs",)  # a tool that is listed here is wanted for its headers


def read_requirements(reader: Reader) -> None:
    for attribute, slot in _SECTIONS.items():
        for value, location in reader.entries(attribute, slot):
            is_tool = isinstance(value, Reference) and value.attribute in reader.names.tools
            runs_in_build = slot is Slot.HOST and is_tool and attribute not in _LIBRARY_LISTS
            with reader.attempt(slot, attribute, location):
                added = require(reader, Slot.BUILD if runs_in_build else slot, value, location)
                if slot is Slot.HOST:
                    _note_signs(
                        reader, getattr(value, "attribute", ""), attribute in _LIBRARY_LISTS and bool(added)
                    )


def _note_signs(reader: Reader, name: str, is_library: bool) -> None:
    """What an input of the build says about compiled code."""
    names = reader.names
    reader.reading.compiles |= re.sub(r"_\d+$", "", name) in names.native or name.startswith("maturin")
    reader.reading.is_portable &= name != "autoPatchelfHook"
    reader.links_libraries |= is_library and name not in (
        *names.build_backends,
        *names.version_variables,
        "wheel",
    )


def require(reader: Reader, slot: Slot, value: Value, location: Location) -> list[str]:
    """Adds a package to a section, or to the one that it belongs in. Gives the names that were added."""
    if isinstance(value, Recorded) and value.function in ("symlinkJoin", "buildEnv"):
        members = (force(member) for member in as_list(required(value.attrs, "paths")))
        return [name for member in members if member for name in require(reader, slot, member, location)]
    if isinstance(value, PythonPackage):
        name = reader.names.own_name(as_text(required(value.attrs, "pname")))
        reader.note("warning", name, "the spec defines it in place; it needs a conda package too", location)
        return [_add(reader, slot, name, name)]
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
    if slot is Slot.RUN and name in names.compiled_against and not reader.is_wheel:
        if Requirement(conda_name) not in reader.reading.items[Slot.HOST]:
            reader.reading.compiled_against.add(conda_name)
        _add(reader, Slot.HOST, name, conda_name, series)
    return [_add(reader, slot, name, conda_name, series)]


def _name_in_its_spec(reader: Reader, package: Reference) -> str | None:
    with suppress(NixError):
        pname = as_text(package.member("pname"))
        if pname != package.attribute and is_package_name(name := reader.names.own_name(pname)):
            return name
    return None


def _add(reader: Reader, slot: Slot, nix_name: str, name: str, series: Text = ()) -> str:
    owner = reader.version_owner
    pinned = slot is Slot.RUN and owner is not None and owner.attribute == nix_name
    constraint: Text = ("==", Hole("version")) if pinned else series
    reader.reading.conda_names.setdefault(nix_name, set()).add(name)
    reader.add(slot, Requirement(name, constraint))
    return name


def _require_cuda(reader: Reader, slot: Slot, nix_name: str) -> list[str]:
    component = reader.names.cuda[nix_name]
    reader.reading.runs_on_cuda = True
    if slot in (Slot.BUILD, Slot.HOST):
        reader.reading.needs_toolkit = True
        if component.compiler:
            reader.add(Slot.BUILD, Toolchain("compiler", "cuda"))
        wanted = [(Slot.BUILD, component.build), (Slot.HOST, component.host)]
    else:
        wanted = [(slot, component.run or component.host)]
    for section, name in wanted:
        if name:
            reader.reading.conda_names.setdefault(nix_name, set()).add(name)
            reader.add(section, Requirement(name))
    return [name for _, name in wanted if name]


def require_packages_in(reader: Reader, string: Str, location: Location) -> str:
    """Makes run dependencies of the packages whose paths a dropped string held. Gives words that say so."""
    names: list[str] = []
    for index, piece in enumerate(string.pieces):
        if isinstance(piece.meaning, Recorded | Reference) and piece.meaning.name != "python":
            rest = "".join(later.text for later in string.pieces[index + 1 : index + 2])
            component = reader.names.cuda.get(getattr(piece.meaning, "attribute", ""))
            if (
                component and component.host and rest.startswith("/include")
            ):  # headers for run-time compilation
                reader.add(Slot.RUN, Requirement(component.host))
                names.append(component.host)
            else:
                names += require(reader, Slot.RUN, piece.meaning, location)
    return f"; run gets {', '.join(dict.fromkeys(names))}" if names else ""


def complete_requirements(reader: Reader) -> None:
    """Adds what Nix's builder and standard environment provide without being asked."""
    items = reader.reading.items
    for slot, names in ((Slot.HOST, ["python", "pip"]), (Slot.RUN, ["python"])):
        for name in names:
            reader.add(slot, Requirement(name))
    if not reader.is_wheel:
        for toolchain in (Toolchain("compiler", "c"), Toolchain("compiler", "cxx"), Toolchain("stdlib", "c")):
            reader.add(Slot.BUILD, toolchain)
        if reader.reading.needs_toolkit:
            reader.add(Slot.BUILD, Toolchain("compiler", "cuda"))
        if Requirement("cmake") in items[Slot.BUILD] and Requirement("ninja") not in items[Slot.BUILD]:
            reader.add(Slot.BUILD, Requirement("make"))
    if reader.reading.needs_toolkit:
        reader.add(Slot.HOST, Requirement("cuda-version", (Hole("toolkit"),)))
    for name, build in reader.names.cuda_builds.items() if reader.reading.runs_on_cuda else ():
        for slot in (Slot.HOST, Slot.RUN):
            if Requirement(name) in items[slot]:
                reader.add(slot, Requirement(name, (f"* {build}",)))
