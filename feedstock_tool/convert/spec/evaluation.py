"""Reads one world's Python package, or finds why that world has none."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from feedstock_tool.convert.build_systems.wheel import fits
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.package import Slot
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.convert.reading import PIP_CHECK, OptionKind, Reading, Unbuilt
from feedstock_tool.convert.scripts import last_folder
from feedstock_tool.convert.spec.about import read_about
from feedstock_tool.convert.spec.builder_table import shows_compiling
from feedstock_tool.convert.spec.checks import read_checks
from feedstock_tool.convert.spec.environment import with_environment
from feedstock_tool.convert.spec.gpu_checks import read_gpu_check
from feedstock_tool.convert.spec.identity import read_identity
from feedstock_tool.convert.spec.inputs import read_inputs
from feedstock_tool.convert.spec.patches import read_patches
from feedstock_tool.convert.spec.phases import read_phases
from feedstock_tool.convert.spec.reader import Locations, Reader, Result, Spec
from feedstock_tool.convert.spec.sources import read_source
from feedstock_tool.convert.spec.standins.machine import Machine
from feedstock_tool.convert.spec.standins.nixpkgs import Nixpkgs
from feedstock_tool.convert.spec.standins.values import Fetched, PythonPackage
from feedstock_tool.convert.spec.unpacking import read_unpacking
from feedstock_tool.convert.worlds import World
from feedstock_tool.diagnostics import Location
from feedstock_tool.nix.lib.lists import flatten
from feedstock_tool.nix.source import LimitExceeded, NixError, NoEntry, Thrown, Unknowable
from feedstock_tool.nix.values import Foreign, Lazy, as_attrs, as_bool, as_text, position_of, type_name
from feedstock_tool.platforms import NIX_SYSTEMS

_KINDS = {"lambda": "a function of further arguments", "set": "a set"}


def read_spec(
    nixpkgs: Nixpkgs, path: Path, facts: Facts, options: Mapping[str, OptionKind]
) -> Reading | Unbuilt:
    """Evaluates a spec in one world, and reads it. `options` names the attributes that build systems own."""
    try:
        return _read(*_evaluated(nixpkgs, path, facts), nixpkgs.machine, options)
    except LimitExceeded:
        raise
    except (Thrown, NoEntry) as error:
        return Unbuilt(error.message, error.location)
    except NixError as error:
        error.location = error.location or Location(path)
        return Unbuilt(error.message, error.location, error)


def _evaluated(nixpkgs: Nixpkgs, spec: Path, facts: Facts) -> tuple[Spec, PythonPackage]:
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
    return Spec(attrs, first, nixpkgs.names, nixpkgs.evaluator.root, facts), package


def _read_conditions(spec: Spec, world: World) -> Result | Unbuilt:
    """Finds whether the spec rules this world out."""
    reader = Reader(spec)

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
                return Unbuilt(reason, (position_of(meta[name]) or spec.position).location)
        except Unknowable as error:
            reader.note(
                "warning", f"meta.{name}", f"{error.message}; nothing is skipped for it", reader.where("meta")
            )
    return reader.result()


def _read(
    spec: Spec, package: PythonPackage, machine: Machine, options: Mapping[str, OptionKind]
) -> Reading | Unbuilt:
    if isinstance(conditions := _read_conditions(spec, machine.world), Unbuilt):
        return conditions
    spec, identity = read_identity(spec)
    source = read_source(spec)
    if source.wheel and not fits(source.wheel, machine.world):
        return Unbuilt("the wheel is for another Python or platform", spec.where("src"))
    spec = replace(spec, source=source.value, is_wheel=source.format == "wheel")
    inputs, native_inputs = read_inputs(spec)
    unpacking = read_unpacking(spec, inputs)
    patches = read_patches(spec, last_folder(unpacking.part[Slot.SCRIPT]))
    found = conditions + identity + source.result + inputs + unpacking + patches
    phases = read_phases(spec, found, options)
    found += phases.result
    checks = read_checks(spec, found)
    found = with_environment(spec, found + checks + read_about(spec))
    variables = frozenset([*spec.attrs, *spec.variable_names()])
    signs = Sign.READS_CAPABILITIES if machine.read_capabilities else Sign.NONE
    if package.has_own_stdenv or any(map(shows_compiling, variables)):
        signs |= Sign.MAY_COMPILE
    gpu_check = read_gpu_check(spec, package)  # after that, since what only this test reads makes no variants
    return Reading(
        spec.name,
        spec.conda_version,
        found.part + Part(signs=signs) + gpu_check,
        spec.position.location,
        Locations(spec),
        source=source.place,
        is_sdist=isinstance(source.value, Fetched) and source.value.function == "fetchPypi",
        wheel=source.wheel,
        format=source.format,
        native_inputs=native_inputs,
        options=phases.options,
        variables=variables,
        relaxed=phases.relaxed,
        removed=phases.removed,
        checks_dependencies=PIP_CHECK in checks.part[Slot.TEST_COMMANDS],
    )
