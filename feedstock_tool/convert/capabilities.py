"""Tells a build that uses nvcc which capabilities to compile for."""

import re

from feedstock_tool.convert.package import Field, Hole, Requirement, Slot, Step, Toolchain
from feedstock_tool.convert.reading import Reader
from feedstock_tool.convert.standins.machine import Machine
from feedstock_tool.convert.texts import has_capability
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.strings import Str

_ASSIGNED_LIST = re.compile(
    r'\b(CUDAARCHS|\w+_CUDA_ARCH_LIST|CMAKE_CUDA_ARCHITECTURES)(?::\w+)?=("[^"]*|\S*)'
)


def pass_capabilities(reader: Reader, machine: Machine) -> None:
    if Toolchain("compiler", "cuda") not in reader.reading.items[Slot.BUILD]:
        return
    if not machine.read_capabilities and machine.layout is None:
        advice = "if it compiles kernels, --layout per-capability gives each GPU its own package"
        reason = f"the spec never reads the capability list; {advice}"
        reader.note("warning", "nvcc", reason, reader.position.location)
        return
    reader.reading.carries_capability |= not machine.read_capabilities
    listed = Str.join(map(to_string, machine.capabilities()), Str.of(";"))
    script = "\n".join(step.code for step in reader.reading.items[Slot.SCRIPT] if isinstance(step, Step))
    _set_variables(reader, listed, script)
    _check_fixed_lists(reader, listed, script)


def _set_variables(reader: Reader, listed: Str, script: str) -> None:
    """Those that nvcc's activation script and pytorch would otherwise fill with every target."""
    items = reader.reading.items
    dots = {"CUDAARCHS": ""}
    if Requirement("pytorch") in items[Slot.HOST]:
        dots["TORCH_CUDA_ARCH_LIST"] = "."
    in_recipe = {item.name for item in items[Slot.VARIABLES] if isinstance(item, Field)}
    for name, dot in dots.items():
        if name not in in_recipe and not re.search(rf"\b{name}=", script):
            value = Hole("capability", dot) if has_capability(listed) else listed.text.replace(".", dot)
            reader.add(Slot.VARIABLES, Field(name, (value,)))


def _check_fixed_lists(reader: Reader, listed: Str, script: str) -> None:
    for name, value in _ASSIGNED_LIST.findall(script):
        if "$" not in value and _numbers(value) and _numbers(value) != _numbers(listed.text):
            message = f"{name} is fixed, so the package would not hold the code that it claims"
            help = "make it follow `cuda_arch`, or render with --layout fat and the same --capabilities"
            reader.leave_open(
                Slot.SCRIPT, message, help, reader.where(name if name in reader.attrs else "env")
            )


def _numbers(capabilities: str) -> set[str]:
    return set(re.findall(r"\d+", capabilities.replace(".", "")))
