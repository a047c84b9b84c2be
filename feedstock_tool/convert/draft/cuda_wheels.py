"""Replaces NVIDIA's wheels, and the CUDA libraries that a wheel links, with conda-forge's packages."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from packaging.requirements import Requirement as Declared
from packaging.specifiers import Specifier

from feedstock_tool.convert.build_systems.base import Build
from feedstock_tool.convert.draft.bounds import as_constraint
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Item, Note, OpenItem, Requirement, Slot, Step, Text
from feedstock_tool.convert.part import Part, Sign
from feedstock_tool.files import read_table
from feedstock_tool.names import RUN_TIME_NVCC, CudaComponent, canonical

_TOOLKIT = "cuda-toolkit"  # whose extras name the libraries
_OLDEST_TOOLKIT = 12


def is_cuda_wheel(build: Build, project: str) -> bool:
    return project == _TOOLKIT or build.names.wheel_component(project) is not None


def in_place_of_wheel(build: Build, part: Part, slot: Slot, declared: Declared) -> Part:
    """The conda requirements that replace one of NVIDIA's wheels.

    A build with a toolkit gets that toolkit's libraries. Any other build keeps the wheel's bounds.
    """
    found = Part(signs=Sign.RUNS_ON_CUDA)
    project = canonical(declared.name)
    for name, component in _components(build, declared):
        if slot is not Slot.RUN:
            found += Part.of(
                Slot.HOST, *[Requirement(component.host)] * bool(component.host and build.uses_toolkit)
            )
        elif not component.names & (part.required(Slot.RUN) | part.required(Slot.HOST)):
            has_nvcc = component.compiler and not re.search(
                r"-cu1[12]$", name
            )  # older wheels hold only ptxas
            clauses = () if build.uses_toolkit or project == _TOOLKIT else map(_as_series, declared.specifier)
            library = RUN_TIME_NVCC if has_nvcc else component.run or component.host
            found += Part.of(Slot.RUN, Requirement(library, as_constraint(clauses)))
    if slot is not Slot.RUN:
        return Part(found.items)
    return found if build.uses_toolkit else found + _toolkit_bound(build, declared)


def _components(build: Build, declared: Declared) -> Iterator[tuple[str, CudaComponent]]:
    project = canonical(declared.name)
    names = [f"nvidia-{canonical(e)}" for e in sorted(declared.extras)] if project == _TOOLKIT else [project]
    for name in names:
        whole = build.names.cuda.get("cudatoolkit") if name == "nvidia-all" else None
        if component := whole or build.names.wheel_component(name):
            yield name, component


def _as_series(clause: Specifier) -> Specifier:
    """Turns `==1.2` into `==1.2.*`, since conda may add a number to a wheel's version, as for NCCL."""
    return Specifier(f"{clause}.*") if re.fullmatch(r"==[\d.]*\d", str(clause)) else clause


def _toolkit_bound(build: Build, declared: Declared) -> Part:
    if canonical(declared.name) == _TOOLKIT:  # `cuda-version` has no third number
        short = (re.sub(r"^(==|>=|~=)(\d+\.\d+)\.\d.*", r"\1\2", str(c)) for c in declared.specifier)
        bound = as_constraint(_as_series(Specifier(text)) for text in short)
        return Part.of(Slot.RUN, *[Requirement("cuda-version", bound)] * bool(bound))
    major = re.search(r"-cu(1\d)$", canonical(declared.name))
    return _within_major(build, [int(major[1])], declared.name) if major else Part()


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

    The number after a library's `.so` is taken as its major version.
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
            found += Part({Slot.RUN: (Requirement(component.run, _major_range(numbers) if numbers else ()),)})
        if component or name in ("c10_cuda", "torch_cuda"):
            found += Part(signs=Sign.RUNS_ON_CUDA)
    if majors.get("cudart") and not build.uses_toolkit:
        found += _within_major(build, majors["cudart"], "the wheel's libcudart")
    if "c10" in majors:
        reason = "the wheel is linked against one release of pytorch; bound pytorch to that one in `run`"
        found += Part(notes=(Note("warning", "pytorch", reason, build.reading.where("src")),))
    return found


def nvidia_folders(build: Build, part: Part, requirements: Iterable[Declared]) -> Part:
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
            libraries.add(component.run)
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
