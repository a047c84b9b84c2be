"""Meson, through meson-python."""

from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.package import Requirement, Slot
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind


def _applies(build: Build) -> bool:
    is_named = "mesonFlags" in build.reading.options or "meson-python" in build.build_requirements()
    return is_named and build.reading.format in ("pyproject", "setuptools")


def _plan(build: Build) -> Plan:
    """Passes `mesonFlags` on, and requires pkg-config, by which Meson finds numpy and most libraries."""
    part = Part.of(Slot.BUILD, Requirement("pkg-config"))
    return Plan(part, wheel_options=build.arguments("mesonFlags", "-Csetup-args="))


SYSTEM = BuildSystem(_applies, _plan, {"mesonFlags": OptionKind.ARGUMENTS})
