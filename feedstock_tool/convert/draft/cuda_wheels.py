"""Replaces NVIDIA's wheels, and the CUDA libraries that a wheel links, with conda-forge's packages."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from packaging.specifiers import Specifier

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft.bounds import as_constraint
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Item, OpenItem, Requirement, Slot, Step, Text
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.cuda.pytorch import PYTORCH
from feedstock_tool.files import read_table
from feedstock_tool.names import RUN_TIME_NVCC, CudaComponent
from feedstock_tool.project.conda import cuda_major
from feedstock_tool.project.model import Dependency

_TOOLKIT = "cuda-toolkit"  # whose extras name the libraries
_OLDEST_TOOLKIT = 12


def is_cuda_wheel(build: Build, project: str) -> bool:
    return project == _TOOLKIT or build.names.wheel_component(project) is not None


def in_place_of_wheel(build: Build, part: Part, slot: Slot, declared: Dependency) -> Part:
    """The conda requirements that replace one of NVIDIA's wheels.

    A build with a toolkit gets that toolkit's libraries. Any other build keeps the wheel's bounds.
    """
    found = Part(signs=Sign.RUNS_ON_CUDA)
    project = declared.name
    for name, component in _components(build, declared):
        if slot is not Slot.RUN:
            found += Part.of(
                Slot.HOST, *([Requirement(component.host)] if component.host and build.uses_toolkit else [])
            )
        elif not component.names & (part.required(Slot.RUN) | part.required(Slot.HOST)):
            has_nvcc = component.compiler and not re.search(
                r"-cu1[12]$", name
            )  # older wheels hold only ptxas
            clauses = () if build.uses_toolkit or project == _TOOLKIT else map(_as_series, declared.specifier)
            library = RUN_TIME_NVCC if has_nvcc else _for_wheels(component)
            found += Part.of(Slot.RUN, Requirement(library, as_constraint(clauses)))
    if slot is not Slot.RUN:
        return Part(found.items)
    return found if build.uses_toolkit else found + _toolkit_bound(build, declared)


def _for_wheels(component: CudaComponent) -> str:
    """The package that has every version which a wheel may ask for."""
    package = component.run or component.host
    return str(read_table("sources")["whole-history"].get(package, package))


def _components(build: Build, declared: Dependency) -> Iterator[tuple[str, CudaComponent]]:
    project = declared.name
    names = [f"nvidia-{extra}" for extra in declared.extras] if project == _TOOLKIT else [project]
    for name in names:
        whole = build.names.cuda.get("cudatoolkit") if name == "nvidia-all" else None
        if component := whole or build.names.wheel_component(name):
            yield name, component


def _as_series(clause: Specifier) -> Specifier:
    """Turns `==1.2` into `==1.2.*`, since conda may add a number to a wheel's version, as for NCCL."""
    return Specifier(f"{clause}.*") if re.fullmatch(r"==[\d.]*\d", str(clause)) else clause


def _toolkit_bound(build: Build, declared: Dependency) -> Part:
    if declared.name == _TOOLKIT:  # `cuda-version` has no third number
        short = (re.sub(r"^(==|>=|~=)(\d+\.\d+)\.\d.*", r"\1\2", str(c)) for c in declared.specifier)
        bound = as_constraint(_as_series(Specifier(text)) for text in short)
        return Part.of(Slot.RUN, *([Requirement("cuda-version", bound)] if bound else []))
    major = cuda_major(declared)
    return _within_major(build, [major], declared.name) if major else Part()


def toolkit_of_name(build: Build, declared: Dependency) -> Part:
    """Keeps the bound on CUDA that a name such as `cupy-cuda12x` holds, where conda's name lacks it."""
    is_lost = cuda_major(declared) and build.names.of_project(declared.name) != declared.name
    if not is_lost or build.uses_toolkit:  # which has its own bound
        return Part()
    return Part(signs=Sign.RUNS_ON_CUDA) + _toolkit_bound(build, declared)


def _within_major(build: Build, majors: Sequence[int], subject: str) -> Part:
    if max(majors) < _OLDEST_TOOLKIT:
        message = f"{subject} is of CUDA {max(majors)}, whose libraries conda-forge has only in `cudatoolkit`"
        help = "render a release for CUDA 12 or later, or require `cudatoolkit` here"
        return Part.of(Slot.RUN, OpenItem(message, help, build.reading.where("src")))
    return Part.of(Slot.RUN, Requirement("cuda-version", _major_range(majors)))


def _major_range(majors: Sequence[int]) -> Text:
    return (f">={min(majors)},<{max(majors) + 1}",)


def linked_libraries(build: Build, part: Part) -> Part:
    """Adds the run requirements for the libraries that a wheel's binaries link and the recipe lacks.

    For most libraries, the number after `.so` is the major version.
    """
    table, found = read_table("sources"), Part()
    majors: dict[str, list[int]] = {}
    for finding in build.evidence.of(Kind.LINKED):
        if named := re.fullmatch(r"lib(.+?)\.so(?:\.(\d+))?[\d.]*", finding.value.lower()):
            majors.setdefault(named[1], []).extend(map(int, filter(None, [named[2]])))
    if not majors or not build.target.world.ask("platform", lambda platform: platform.startswith("linux")):
        return found
    listed = part.required(Slot.RUN) | part.required(Slot.HOST)
    for name, numbers in majors.items():
        component = build.names.cuda.get(table["libraries"].get(name, ""))
        if package := table["run-time-libraries"].get(name):
            found += Part.of(Slot.RUN, Requirement(package))
        elif component and component.run and not component.names & listed:
            bound = _major_range(numbers) if numbers and component.run not in table["own-sonames"] else ()
            found += Part.of(Slot.RUN, Requirement(_for_wheels(component), bound))
        if component or name in ("c10_cuda", "torch_cuda"):
            found += Part(signs=Sign.RUNS_ON_CUDA)
    if majors.get("cudart") and not build.uses_toolkit:
        found += _within_major(build, majors["cudart"], "the wheel's libcudart")
    if "c10" in majors:
        found += _one_pytorch(build, part)
    return found


def _one_pytorch(build: Build, part: Part) -> Part:
    """A wheel that links pytorch's C++ library works only with the release that it was built for."""
    if named := re.search(r"(?:torch|pt)(2)\.?(\d\d?)(?!\d)", build.reading.wheel):
        return Part.of(Slot.RUN, Requirement(PYTORCH, (f"{named[1]}.{named[2]}.*",)))
    bounds = [r.constraint[0] for r in part.each(Slot.RUN, Requirement) if r.name == PYTORCH and r.constraint]
    if any(re.search(r"^(==|\d)|<=?2\.", str(bound)) for bound in bounds):
        return Part()
    message = "the wheel is linked against one release of pytorch, and does not say which"
    return Part.of(Slot.RUN, OpenItem(message, "bound pytorch to that one here", build.reading.where("src")))


def nvidia_folders(build: Build, part: Part, requirements: Iterable[Dependency]) -> Part:
    """Makes symlinks for code that loads a CUDA library by its path in NVIDIA's wheel.

    The libraries are added to `host` too, since the links need them there.
    """
    if not build.evidence.first(Kind.NVIDIA_FOLDER):
        return Part()
    entries: list[str] = []
    libraries: set[str] = set()
    for name, component in (pair for declared in requirements for pair in _components(build, declared)):
        if component.run and not (component.compiler or component.build):
            short = re.sub(r"^nvidia-|-cu1\d$", "", name).replace("-", "_")
            # From CUDA 13 on, the toolkit's own libraries share one folder.
            folder = short if re.search(r"-cu1\d$", name) else "cu13"
            entries.append(f"{folder}=lib{short.removeprefix('cuda_').replace('runtime', 'cudart')}*")
            libraries |= {component.run, _for_wheels(component)}
    if not entries:
        return Part()
    in_host = [r for r in part.each(Slot.RUN, Requirement) if r.name in {*libraries, "cuda-version"}]
    step = Step(shlex.join(["link_nvidia_folders", *dict.fromkeys(entries)]), "install")
    items: dict[Slot, tuple[Item, ...]] = {
        Slot.HELPERS: ("link_nvidia_folders",),
        Slot.SCRIPT: (step,),
        Slot.HOST: tuple(in_host),
    }
    return Part(items, Sign.BOUND_TO_PLATFORM)
