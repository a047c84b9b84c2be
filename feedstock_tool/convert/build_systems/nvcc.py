"""A build script or a Makefile that calls nvcc by itself."""

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Phase, Requirement, Slot
from feedstock_tool.convert.part import Part


def _applies(build: Build) -> bool:
    return not build.reading.is_wheel and bool(build.evidence.first(Kind.KERNELS, "nvcc"))


def _plan(build: Build) -> Plan:
    if not build.compiles_kernels_with("nvcc"):
        return Plan()
    plan = cuda.following_the_capability(build) + _toolkit_folder(build) + cuda.past_cxx11(build)
    if build.evidence.first(Kind.COMPILER_CALL, "make"):
        plan += Plan(Part.of(Slot.BUILD, Requirement("make")))
    return plan + cuda.through_the_environment(build)


def _toolkit_folder(build: Build) -> Plan:
    """Points the toolkit variables and PATH at one tree that holds bin, include and lib64.

    A script that calls nvcc expects such a tree, and often finds it from nvcc's own path.
    """
    names = [found.value for found in build.evidence.of(Kind.TOOLKIT_VARIABLE)]
    steps = [cuda.exporting(name, '"${cuda_home}"') for name in names if build.reading.setting(name) is None]
    steps.append(cuda.exporting("PATH", '"${cuda_home}/bin:${PATH}"'))
    return Plan(Part.of(Slot.HELPERS, "cuda_home"), {Phase.ADAPT: steps})


SYSTEM = BuildSystem(_applies, _plan, tool="nvcc", is_switched_off=cuda.switched_off)
