"""Extensions that pytorch's `cpp_extension` compiles.

Each is bound to the pytorch that it was built against.
"""

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Phase, Requirement, Slot
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.files import read_table


def _applies(build: Build) -> bool:
    is_in_host = PYTORCH in build.reading.part.required(Slot.HOST)
    return not build.reading.is_wheel and (is_in_host or bool(build.evidence.first(Kind.TORCH_EXTENSION)))


def _plan(build: Build) -> Plan:
    part = Part(signs=Sign.BOUND_TO_PYTORCH)
    if build.uses_toolkit:  # its CUDA headers include those of these libraries
        part += cuda.libraries(build, read_table("sources")["propagated"][PYTORCH])
    if build.evidence.first(Kind.TORCH_EXTENSION):
        part += Part.of(Slot.BUILD, Requirement("ninja"))  # without which it compiles on one core
        for slot in (Slot.HOST, Slot.RUN):
            part += Part.of(
                slot, *([Requirement(PYTORCH)] if PYTORCH not in build.reading.part.required(slot) else [])
            )
    plan = Plan(part) + cuda.with_standard_of_pytorch(build)
    if build.compiles_kernels_with("torch"):
        plan += cuda.following_the_capability(build)
    elif build.kernels and not build.facts.evidence and build.reading.setting("FORCE_CUDA") is None:
        plan += Plan(steps={Phase.ADAPT: [cuda.exporting("FORCE_CUDA", "1")]})  # the usual switch
    return plan


SYSTEM = BuildSystem(_applies, _plan, tool="torch", is_switched_off=cuda.switched_off)
