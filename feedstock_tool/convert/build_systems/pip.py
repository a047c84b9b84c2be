"""Builds and installs the project's wheel, where no other build system installs the package."""

import re
import shlex

from feedstock_tool.convert.build_systems.base import PIP, Build, Plan
from feedstock_tool.convert.package import OpenItem, Phase, Requirement, Slot, Step
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind, Reading

OPTIONS = {"pypaBuildFlags": OptionKind.ARGUMENTS, "buildAndTestSubdir": OptionKind.TEXT}
_BUILD = '"${PYTHON}" -m build --no-isolation --skip-dependency-check --wheel --outdir dist/'
_AFTER_THE_BUILD = ("buildPhase", "postBuild", "preInstall", "installPhase")


def plan(build: Build, wheel_options: str) -> Plan:
    """Builds and installs the wheel. `wheel_options` are the options that other build systems add."""
    reading = build.reading
    if reading.format == "other":
        message = "the spec builds with neither pip nor phases of its own"
        item = OpenItem(message, "write the build and install steps", reading.where("pyproject"))
        return Plan() if "installPhase" in reading.locations else Plan(steps={Phase.CLEAN_UP: [item]})
    flags = build.arguments("pypaBuildFlags") + wheel_options
    subfolder = reading.text("buildAndTestSubdir")
    project = " " + shlex.quote(f"./{subfolder}") if subfolder else ""
    if not flags and not _relies_on_dist(reading):
        return Plan(steps={Phase.INSTALL: [f"{PIP}{project or ' .'} -vv --no-deps --no-build-isolation"]})
    return Plan(
        Part() if "buildPhase" in reading.locations else Part.of(Slot.HOST, Requirement("python-build")),
        {Phase.BUILD: [f"{_BUILD}{flags}{project}"], Phase.INSTALL: [f"{PIP} dist/*.whl -vv --no-deps"]},
    )


def _relies_on_dist(reading: Reading) -> bool:
    """Whether the spec's own steps may rely on dist/, where Nix builds wheels and installs all it finds."""
    before = (step for step in reading.part.each(Slot.SCRIPT, Step) if step.group == "preBuild")
    words = (word for step in before for command in step.commands for word in command)
    return any(name in reading.locations for name in _AFTER_THE_BUILD) or any(
        re.search(r"\bdist\b", word) for word in words
    )
