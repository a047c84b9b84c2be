"""Takes a build's targets from conda-forge's variables, in place of a list of our own.

nvcc's activation script sets `CUDAARCHS`, and pytorch's sets `CF_TORCH_CUDA_ARCH_LIST`.
"""

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.package import PTX_GROUP, Requirement, Slot, Step
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.convert.target import ARCHS_VARIABLE, EACH_TARGET
from feedstock_tool.cuda.lists import FORGE_TORCH_LIST
from feedstock_tool.cuda.pytorch import PYTORCH

_GROUP = "targets"
_TORCH_LIST = "TORCH_CUDA_ARCH_LIST"


def with_forge_targets(build: Build, part: Part) -> Part:
    """Begins the script with the steps that define what the later ones read."""
    if Sign.READS_CAPABILITIES not in part.signs or Sign.NEEDS_TOOLKIT not in part.signs:
        return part
    is_torch = Requirement(PYTORCH) in part[Slot.HOST] and not build.compiles_kernels_with("cmake")
    name = _TORCH_LIST if is_torch else "CUDAARCHS"
    steps = []
    if Requirement(PYTORCH) in part[Slot.HOST]:
        steps.append(Step(f'export {_TORCH_LIST}="${{{FORGE_TORCH_LIST}:?}}"', _GROUP))
    lists = dict.fromkeys([name, *([_TORCH_LIST] if steps else [])])
    steps += (step for own in lists if (step := _without_unsupported(build, own)))
    script = list(part[Slot.SCRIPT])
    code = "\n".join(step.code for step in script if isinstance(step, Step) and step.group != PTX_GROUP)
    if ARCHS_VARIABLE in code or EACH_TARGET in code:
        numbers = f"""$(echo "${{{name}:?}}" | tr ';' '\\n' | tr -dc '0-9\\n' | uniq | paste -sd ';')"""
        steps.append(
            Step(
                f"# conda-forge's targets as plain numbers, such as 80;90.\n{ARCHS_VARIABLE}={numbers}",
                _GROUP,
            )
        )
    else:  # conda-forge's own lists ask for PTX
        script = [item for item in script if not (isinstance(item, Step) and item.group == PTX_GROUP)]
    helpers = Part.of(Slot.HELPERS, EACH_TARGET) if EACH_TARGET in code else Part()
    return part.with_items({Slot.SCRIPT: [*steps, *script]}) + helpers


def _without_unsupported(build: Build, name: str) -> Step | None:
    """Keeps only those of conda-forge's targets that the package can be compiled for."""
    lowest, gaps = build.target.lowest_and_gaps()
    if not lowest and not gaps:
        return None
    dot = "." if name == _TORCH_LIST else ""
    tests = [f"$0 + 0 >= {lowest.replace('.', dot)}"] if lowest else []
    tests += (f"$0 + 0 != {gap.replace('.', dot)}" for gap in gaps)
    kept = f"""$(echo "${{{name}}}" | tr ';' '\\n' | awk '{" && ".join(tests)}' | paste -sd ';')"""
    reason = " or ".join([*([f"below {lowest}"] if lowest else []), *(f"for {gap}" for gap in gaps)])
    return Step(f'# The package has no kernels {reason}.\n{name}={kept}\n: "${{{name}:?}}"', _GROUP)
