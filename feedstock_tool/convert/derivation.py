"""Reads one world's Python package, or finds why that world has none."""

import re
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.convert.about import read_about
from feedstock_tool.convert.capabilities import pass_capabilities
from feedstock_tool.convert.checks import place_test_suite, read_checks
from feedstock_tool.convert.environment import read_environment
from feedstock_tool.convert.facts import Facts, MainSource
from feedstock_tool.convert.gpu_checks import read_gpu_check
from feedstock_tool.convert.package import Slot
from feedstock_tool.convert.patches import read_patches
from feedstock_tool.convert.phases import read_build
from feedstock_tool.convert.purity import judge_purity
from feedstock_tool.convert.reading import Reader, Reading
from feedstock_tool.convert.requirements import complete_requirements, read_requirements
from feedstock_tool.convert.sources import read_source
from feedstock_tool.convert.standins.machine import Machine
from feedstock_tool.convert.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.standins.values import PythonPackage
from feedstock_tool.convert.wheels import fits, wheel_name
from feedstock_tool.convert.worlds import World
from feedstock_tool.diagnostics import Location
from feedstock_tool.names import is_package_name
from feedstock_tool.nix.lib.lists import flatten
from feedstock_tool.nix.lib.versions import parse_name
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import LimitExceeded, NixError, NoEntry, Thrown, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import (
    Foreign,
    Lazy,
    as_attrs,
    as_bool,
    as_text,
    position_of,
    type_name,
)
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.versions import parse_version

UNKNOWN_VERSION = "UNKNOWN"
_KINDS = {"lambda": "a function of further arguments", "set": "a set"}
_SNAPSHOT = re.compile(r"(?:(\d[\d.]*)[-.])?(?:unstable-|git-)?(20\d\d)-(\d\d)-(\d\d)")


@dataclass(frozen=True)
class Unbuilt:
    """A world without a package. `error` is set where the spec did not mean it to be so."""

    reason: str
    location: Location | None
    error: NixError | None = None


def read_package(nixpkgs: Nixpkgs, spec: Path, facts: Facts) -> Reading | Unbuilt:
    try:
        reader, package = _reader(nixpkgs, spec, facts)
        return _refusal(reader, nixpkgs.machine.world) or _read(reader, package, nixpkgs.machine)
    except LimitExceeded:
        raise
    except (Thrown, NoEntry) as error:
        return Unbuilt(error.message, error.location)
    except NixError as error:
        error.location = error.location or Location(spec)
        return Unbuilt(error.message, error.location, error)


def _reader(nixpkgs: Nixpkgs, spec: Path, facts: Facts) -> tuple[Reader, PythonPackage]:
    position = nixpkgs.evaluator.file(spec).position
    assert position is not None
    try:
        package = nixpkgs.call_spec(spec)
        if not isinstance(package, PythonPackage):
            made = (
                f"a call of `{package.name}`"
                if isinstance(package, Foreign)
                else _KINDS.get(type_name(package), "plain data")
            )
            help = "a spec returns `buildPythonPackage { … }` or `buildPythonApplication { … }`"
            raise NixError(f"the file's value is {made}, not a Python package", help=help)
        attrs = package.attrs
    except NixError as error:
        raise error.at(position) from None
    first = next(filter(None, map(position_of, attrs.values())), position)
    return Reader(attrs, first, nixpkgs.names, nixpkgs.evaluator.root, facts), package


def _refusal(reader: Reader, world: World) -> Unbuilt | None:
    def lists_platform(platforms: Lazy) -> bool:
        systems = [as_text(system) for system in flatten(platforms)]
        return world.ask("platform", lambda platform: NIX_SYSTEMS[platform] in systems)

    if reader.flag("disabled"):
        return Unbuilt("the spec is disabled", reader.where("disabled"))
    tests = {
        "broken": ("the spec is marked broken", as_bool),
        "platforms": ("the spec does not list the platform", lambda value: not lists_platform(value)),
        "badPlatforms": ("the spec rules the platform out", lists_platform),
    }
    for name, (reason, applies) in tests.items():
        try:
            meta = as_attrs(reader.take("meta") or {})
            if name in meta and applies(meta[name]):
                return Unbuilt(reason, (position_of(meta[name]) or reader.position).location)
        except Unknowable as error:
            reader.note(
                "warning", f"meta.{name}", f"{error.message}; nothing is skipped for it", reader.where("meta")
            )
    return None


def _read(reader: Reader, package: PythonPackage, machine: Machine) -> Reading | Unbuilt:
    _read_name(reader)
    _read_version(reader)
    read_source(reader)
    wheel = wheel_name(reader)
    reader.is_wheel = bool(wheel) or reader.text("format") == "wheel"
    if wheel and not fits(wheel, machine.world):
        return Unbuilt("the wheel is for another Python or platform", reader.where("src"))
    read_requirements(reader)
    read_patches(reader)
    read_build(reader)
    read_checks(reader)
    read_about(reader)
    read_environment(reader)
    if reader.main_place:
        reader.ask(MainSource(reader.main_place, reader.project_folder, tuple(reader.literal_edits)))
    judge_purity(reader, wheel, package.has_own_stdenv)
    complete_requirements(reader)
    if reader.facts.project:
        from feedstock_tool.convert import declared  # slow to import, and of no use offline

        if not declared.supports_python(reader, machine.world):
            return Unbuilt(
                f"the project requires Python {reader.project.requires_python}", reader.where("src")
            )
        declared.add_declared(reader, machine.world)
    place_test_suite(reader)
    pass_capabilities(reader, machine)
    reader.reading.reads_capabilities = machine.read_capabilities
    read_gpu_check(reader, package)  # last, since what only this test reads makes no variants
    return reader.reading


def _read_name(reader: Reader) -> None:
    if "pname" not in reader.attrs and "name" in reader.attrs:
        parts = parse_name(reader.take("name"))
        reader.attrs = {"pname": parts["name"], "version": parts["version"]} | reader.attrs
    reader.taken.add("name")
    if "pname" not in reader.attrs:
        raise NixError("the package has no `pname`", reader.position, 'add `pname = "…";`')
    try:
        name = as_text(reader.take("pname"))
        if not is_package_name(name.lower()):
            raise NixError(
                f"`{name}` is not a conda package name", help="use letters, digits, `-`, `_` and `.`"
            )
    except NixError as error:
        raise error.at(position_of(reader.attrs["pname"]) or reader.position) from None
    reader.reading.name = reader.names.own_name(name)
    usual = reader.names.renamed.get(name.lower()) or reader.names.spelled(name.lower())
    if usual != name.lower():
        reader.note("warning", name, f"conda-forge calls it {usual}", reader.where("pname"))


def _read_version(reader: Reader) -> None:
    version = UNKNOWN_VERSION
    with reader.attempt(Slot.VERSION, "version"):
        if reader.take("version") is None:
            raise Unknowable("the spec gives none", help="write the version here")
        reader.version = to_string(reader.take("version"))
        owners = {getattr(piece.meaning, "package", None) for piece in reader.version.pieces}
        if len(owners) == 1:
            reader.version_owner = owners.pop()
        # conda allows no `-` in a version; its order treats `.` alike.
        text = reader.version.known.replace("-", ".")
        if snapshot := _SNAPSHOT.fullmatch(reader.version.text):  # a commit after that release
            text = f"{snapshot[1] or 0}.post{''.join(snapshot.groups()[1:])}"
        if not re.fullmatch(r"\w[\w.+!]*", text, re.ASCII) or parse_version(text) is None:
            raise Unknowable(f"`{reader.version.text}` is not a conda version", help="write one here")
        version = text
    if version != reader.version.text:  # the recipe's version cannot stand in for the spec's
        reader.version = Str.of("")
    reader.reading.version = version
    reader.add(Slot.VERSION, version)
