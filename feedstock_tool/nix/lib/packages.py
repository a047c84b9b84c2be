"""Packages: their outputs, programs, names and source folders."""

from dataclasses import dataclass

from feedstock_tool.nix.lib.attrsets import at_path, has_path
from feedstock_tool.nix.lib.registry import Theme
from feedstock_tool.nix.lib.versions import parse_name
from feedstock_tool.nix.operators import equal, interpolated
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Foreign,
    Lazy,
    Unknown,
    as_attrs,
    as_list,
    as_str,
    as_text,
    force,
    required,
)

theme = Theme()


@dataclass(frozen=True)
class OwnOutput:
    """The meaning of `placeholder "out"`: where the package being built will be installed."""

    output: str


def _path(*names: str) -> list[Lazy]:
    return [Str.of(name) for name in names]


@theme.function(builtin="placeholder")
def placeholder(output: Lazy) -> Lazy:
    return Str.of(f"/nix/store/placeholder-{as_text(output)}", OwnOutput(as_text(output)))


def _first_output(package: Lazy, *outputs: str) -> Lazy:
    value = force(package)
    if isinstance(value, dict) and "outputSpecified" not in value:
        return next((value[name] for name in (*outputs, "out") if name in value), value)
    return value  # a foreign package stands for all its outputs


@theme.function(lib="getOutput")
def output_of(output: Lazy, package: Lazy) -> Lazy:
    return _first_output(package, as_text(output))


theme.library(
    getBin=lambda package: _first_output(package, "bin"),
    getLib=lambda package: _first_output(package, "lib"),
    getDev=lambda package: _first_output(package, "dev"),
    getMan=lambda package: _first_output(package, "man"),
    getStatic=lambda package: _first_output(package, "static", "lib"),
    getInclude=lambda package: _first_output(package, "include", "dev"),
)


@theme.function(lib="getExe'")
def program_in(package: Lazy, name: Lazy) -> Lazy:
    return Str.join([interpolated(output_of(Str.of("bin"), package)), Str.of("/bin/"), as_str(name)])


@theme.function(lib="getExe")
def main_program(package: Lazy) -> Lazy:
    named = _path("meta", "mainProgram")
    return program_in(package, at_path(named, package) if has_path(named, package) else name_of(package))


def _part_of_name(package: Lazy, attribute: str, part: str) -> Lazy:
    if isinstance(force(package), Str):
        return parse_name(package)[part]
    if has_path(_path(attribute), package):
        return at_path(_path(attribute), package)
    return parse_name(at_path(_path("name"), package))[part]


@theme.function(lib="getName")
def name_of(package: Lazy) -> Lazy:
    return _part_of_name(package, "pname", "name")


@theme.function(lib="getVersion")
def version_of(package: Lazy) -> Lazy:
    return _part_of_name(package, "version", "version")


@theme.function(lib="isDerivation")
def is_derivation(value: Lazy) -> Lazy:
    if isinstance(found := force(value), dict):
        return equal(found.get("type"), Str.of("derivation"))
    return isinstance(found, Foreign) and not isinstance(found, Unknown)


@theme.function(lib="makeSearchPath")
def plain_search_path(folder: Lazy, packages: Lazy) -> Lazy:
    present = [package for package in as_list(packages) if force(package) is not None]
    return Str.join((Str.join([interpolated(p), as_str(folder)], Str.of("/")) for p in present), Str.of(":"))


@theme.function(lib="makeSearchPathOutput")
def search_path(output: Lazy, folder: Lazy, packages: Lazy) -> Lazy:
    return plain_search_path(folder, [output_of(output, package) for package in as_list(packages)])


@theme.function(lib="makeLibraryPath")
def library_path(packages: Lazy) -> Lazy:
    return search_path(Str.of("lib"), Str.of("lib"), packages)


@theme.function(lib="makeBinPath")
def program_path(packages: Lazy) -> Lazy:
    return search_path(Str.of("bin"), Str.of("bin"), packages)


@theme.function(lib="makeIncludePath")
def include_path(packages: Lazy) -> Lazy:
    return search_path(Str.of("dev"), Str.of("include"), packages)


# A filter only keeps files out of Nix's store, so a filtered folder is taken whole.
@theme.function(lib="cleanSource")
def whole_folder(folder: Lazy) -> Lazy:
    return folder


@theme.function(lib="cleanSourceWith")
def folder_with_filter(arguments: Lazy) -> Lazy:
    return required(as_attrs(arguments), "src")


@theme.function(lib="fileset.toSource")
def folder_of_files(arguments: Lazy) -> Lazy:
    return required(as_attrs(arguments), "root")


theme.builtin(
    path=lambda arguments: required(as_attrs(arguments), "path"), filterSource=lambda _, folder: folder
)
