"""setuptools and its setup.py, which is also what pip uses for a project that names no backend."""

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Requirement, Slot
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind
from feedstock_tool.files import read_table


def _applies(build: Build) -> bool:
    return build.reading.format in ("setuptools", "pyproject")


def _is_the_backend(build: Build) -> bool:
    reading = build.reading
    named = (
        build.project.build_dependencies if build.project else reading.part.required(Slot.HOST) - {"wheel"}
    )
    return reading.format == "setuptools" or not named


def _needs_of_the_script(build: Build) -> Part:
    """Host requirements for what setup.py imports and links, which a spec often gets only indirectly."""
    table, evidence = read_table("sources"), build.evidence
    wanted = [table["imports"][found.value] for found in evidence.of(Kind.IMPORT)]
    specs = (text.partition(" ") for text in (["setuptools"] if _is_the_backend(build) else []) + wanted)
    bounds = {
        build.names.of_project(name): bound for name, _, bound in sorted(specs, key=lambda spec: spec[2])
    }
    listed = build.reading.part.required(Slot.HOST)
    missing = (Requirement(n, (b,) if b else ()) for n, b in bounds.items() if b or n not in listed)
    linked = (table["libraries"][found.value] for found in evidence.of(Kind.LIBRARY))
    return Part.of(Slot.HOST, *missing) + cuda.libraries(build, linked)


def _plan(build: Build) -> Plan:
    """Gives setup.py its requirements, switches and flags.

    The build flags go to `build_ext`, as in Nix; on their own they would go to `bdist_wheel`.
    """
    flags = build.arguments("setupPyGlobalFlags", "--config-setting=--global-option=")
    option = "--config-setting=--build-option="
    if for_extensions := build.arguments("setupPyBuildFlags", option):
        flags += f" {option}build_ext{for_extensions}"
    runs_setup_py = build.reading.format == "setuptools"
    own = Plan(_needs_of_the_script(build), wheel_options=flags if runs_setup_py else "")
    return own + cuda.environment_switches(build)


SYSTEM = BuildSystem(
    _applies, _plan, dict.fromkeys(["setupPyGlobalFlags", "setupPyBuildFlags"], OptionKind.ARGUMENTS)
)
