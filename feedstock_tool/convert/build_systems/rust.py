"""Rust extensions, through maturin or setuptools-rust. cargo fetches the crates itself."""

import shlex

from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.package import Field, Phase, Requirement, Slot, Toolchain
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind

_COMPILER = Toolchain("compiler", "rust")
_LICENSES = "THIRDPARTY.yml"


def _applies(build: Build) -> bool:
    reading = build.reading
    is_declared = bool(build.project and build.build_requirements() & {"maturin", "setuptools-rust"})
    return (_COMPILER in reading.part[Slot.BUILD] or is_declared) and reading.runs(Phase.PREPARE)


def _plan(build: Build) -> Plan:
    """Requires Rust, and bundles the crates' licences, as conda-forge asks because they are linked in."""
    reading = build.reading
    code = f'cargo-bundle-licenses --format yaml --output "${{SRC_DIR}}/{_LICENSES}"'
    crates = reading.text("cargoRoot") or reading.text("buildAndTestSubdir")
    steps = [f"(cd {shlex.quote(crates)} && {code})" if crates else code]
    if flags := reading.options.get("maturinBuildFlags"):
        steps.append(f"export MATURIN_PEP517_ARGS={shlex.quote(shlex.join(flags))}")
    part = Part.of(Slot.BUILD, _COMPILER, Requirement("cargo-bundle-licenses"))
    part += Part.of(Slot.ABOUT, Field("license_file", (_LICENSES,)))
    return Plan(part, {Phase.PREPARE: steps})


SYSTEM = BuildSystem(
    _applies, _plan, {"cargoRoot": OptionKind.TEXT, "maturinBuildFlags": OptionKind.LITERALS}
)
