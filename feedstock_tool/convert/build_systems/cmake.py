"""CMake: run by the script, as Nix's hook runs it, or by a backend such as scikit-build."""

import re
import shlex
from collections.abc import Collection, Iterator

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, BuildSystem, Plan
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Move, Note, OpenItem, Phase, Requirement, Slot, Step
from feedstock_tool.convert.part import Part
from feedstock_tool.convert.reading import OptionKind
from feedstock_tool.files import read_table

_BACKENDS = ("scikit-build", "py-build-cmake")
_OPTIONS = {
    **dict.fromkeys(["cmakeFlags", "cmakeBuildType", "cmakeDir"], OptionKind.ARGUMENTS),
    **dict.fromkeys(["dontUseCmakeConfigure", "dontUseCmakeBuildDir"], OptionKind.FLAG),
    "cmakeBuildDir": OptionKind.TEXT,
}


def _applies(build: Build) -> bool:
    reading = build.reading
    is_named = "cmake" in reading.part.required(Slot.BUILD) or bool(reading.options.keys() & _OPTIONS)
    return is_named or _has_backend(build) or _is_run_by_the_project(build)


def _has_backend(build: Build) -> bool:
    return any(name.startswith(_BACKENDS) for name in build.build_requirements())


def _is_run_by_the_project(build: Build) -> bool:
    return not build.reading.is_wheel and bool(build.evidence.first(Kind.RUNS_CMAKE))


def _is_switched_off(build: Build) -> str | None:
    for switch in build.evidence.of(Kind.CMAKE_CUDA_SWITCH, Kind.CMAKE_CPU_SWITCH):
        value = build.reading.setting(switch.name)
        if value is not None and value.lower() in (*cuda.FALSE, "cpu"):
            return switch.name
    return cuda.switched_off(build)


def _plan(build: Build) -> Plan:
    reading = build.reading
    flags = build.arguments("cmakeFlags") + build.arguments("cmakeBuildType", "-DCMAKE_BUILD_TYPE=")
    is_off = reading.flag("dontUseCmakeConfigure") or not reading.runs(Phase.CONFIGURE)
    configures = "cmake" in reading.native_inputs and not is_off
    plan = Plan(_tools(build))
    if _has_backend(build) or _is_run_by_the_project(build) or configures:
        # As late as possible, since a spec's own steps may set CMAKE_ARGS anew.
        late = Phase.PREPARE if reading.runs(Phase.PREPARE) else Phase.ADAPT
        plan += _for_every_run(build, Phase.CONFIGURE if configures else late)
    elif build.uses_toolkit and build.facts.evidence is None:  # its setup.py may run CMake
        plan += _for_every_run(build, Phase.ADAPT)
    if _has_backend(build) and not configures:  # after the hook, the spec's steps expect its Makefile
        plan += Plan(steps={Phase.ADAPT: ["export CMAKE_GENERATOR=Ninja"]})
    if configures:
        plan += _configuring(build, flags)
    if flags and (not configures or _has_backend(build)):
        plan += Plan(steps={Phase.CONFIGURE: [_adding_arguments(flags)]})
    return plan


def _tools(build: Build) -> Part:
    """Requires the tools that CMake needs. A backend would download CMake and ninja, but not under conda."""
    tools = build.reading.part.required(Slot.BUILD)
    if build.reading.is_wheel:
        return Part()
    wanted = ["cmake", "ninja"] if _has_backend(build) else ["cmake"] if _is_run_by_the_project(build) else []
    if "cmake" in {*tools, *wanted} and ("ninja" not in {*tools, *wanted} or _is_run_by_the_project(build)):
        wanted.append("make")
    return Part.of(Slot.BUILD, *(Requirement(name) for name in wanted if name not in tools))


def _adding_arguments(flags: str) -> str:
    """The command that appends flags to CMAKE_ARGS, quoted for backends that split it as a shell does."""
    inside = re.sub(r'"((?:\\.|[^"\\])*)"', lambda word: f"'{word[1]}'" if " " in word[1] else word[1], flags)
    return f'export CMAKE_ARGS="${{CMAKE_ARGS}}{inside}"'


def _for_every_run(build: Build, phase: Phase) -> Plan:
    """The variables and requirements that CMake needs, whether the script, a backend or setup.py runs it."""
    steps: list[str | OpenItem] = []
    if _has_backend(build) or _is_run_by_the_project(build):  # conda's tools choose Makefiles, on one core
        steps.append('export CMAKE_BUILD_PARALLEL_LEVEL="${CPU_COUNT}"')
    if build.uses_toolkit:  # CUDA pytorch brings an nvcc into host that cannot compile
        steps.append('export CUDACXX="${BUILD_PREFIX}/bin/nvcc"')
    if build.uses_toolkit and build.evidence.of(Kind.FIND_CUDA):  # which would find one that lacks its parts
        steps.append('export CUDA_NVCC_EXECUTABLE="${BUILD_PREFIX}/bin/nvcc"')
    definitions, plan = _cuda_definitions(build)
    definitions |= {switch.name: switch.setting for switch in build.evidence.of(Kind.CMAKE_NATIVE_SWITCH)}
    unset = {name: value for name, value in definitions.items() if build.reading.setting(name) is None}
    if unset:
        steps.append(_adding_arguments("".join(f" -D{name}={value}" for name, value in unset.items())))
    steps += _unreached_switches(build, unset)
    return plan + Plan(_libraries(build) + _downloads(build), {phase: steps})


def _downloads(build: Build) -> Part:
    """Reports code that CMake downloads during the build.

    Nix builds offline, so a spec that edits or configures the project is taken to have dealt with that.
    """
    reading = build.reading
    if (
        reading.part[Slot.PATCHES]
        or reading.options.get("cmakeFlags")
        or reading.part.each(Slot.SCRIPT, Step)
    ):
        return Part()
    if found := build.evidence.first(Kind.DOWNLOAD):
        message = f"{found.place} downloads more code during the build, with no hash in the recipe"
        help = (
            "make that a source or a host requirement, or delete this comment if your builders may fetch it"
        )
        return Part.of(Slot.UNPLACED, OpenItem(message, help, found.location))
    possible = build.evidence.of(Kind.POSSIBLE_DOWNLOAD)[:1]
    notes = (
        Note("warning", "cmake", f"{f.place} may download more code during the build", f.location)
        for f in possible
    )
    return Part(notes=tuple(notes))


def _cuda_definitions(build: Build) -> tuple[dict[str, str], Plan]:
    evidence = build.evidence
    if not build.compiles_kernels_with("cmake"):
        switches = [] if build.kernels else evidence.of(Kind.CMAKE_CPU_SWITCH)
        return {switch.name: switch.setting for switch in switches}, Plan()
    definitions = {switch.name: switch.setting for switch in evidence.of(Kind.CMAKE_CUDA_SWITCH)}
    definitions["CMAKE_CUDA_ARCHITECTURES"], plan = cuda.capability_in_shell(build, "")
    if build.target.forge_capabilities:
        definitions["CMAKE_CUDA_ARCHITECTURES"] = "${CUDAARCHS}"
    for variable in evidence.of(Kind.CMAKE_TARGET_VARIABLE):
        definitions[variable.name], _ = cuda.spelled_as(build, variable)
    if evidence.first(Kind.FIND_CUDA, "compiles") or evidence.first(Kind.NO_TARGETS):
        plan += cuda.through_the_environment(build)
    return definitions, plan + cuda.following_the_capability(build) + cuda.past_cxx11(build)


def _unreached_switches(build: Build, definitions: Collection[str]) -> Iterator[OpenItem]:
    """Open items for the CUDA switches that are lost when setup.py runs CMake without CMAKE_ARGS."""
    evidence = build.evidence
    call = evidence.first(Kind.RUNS_CMAKE, "")
    if call and not _has_backend(build) and not evidence.first(Kind.CUDA_SWITCH):
        for switch in (
            switch for switch in evidence.of(Kind.CMAKE_CUDA_SWITCH) if switch.name in definitions
        ):
            message = f"{call.place} runs CMake without CMAKE_ARGS, so -D{switch.value} does not reach it"
            yield OpenItem(message, "pass that option in the project's own way, or by an edit", call.location)


def _libraries(build: Build) -> Part:
    table = read_table("sources")
    names = [found.value for found in build.evidence.of(Kind.CMAKE_LIBRARY)]
    of_pytorch = table["propagated-to-cmake"]["pytorch"] if "torch" in names else []
    if build.facts.evidence is None:  # nixpkgs' cuda_cudart holds the driver's stub, which CMake may look for
        names.append("cuda_driver")
    return cuda.libraries(
        build, [*(table["libraries"][n] for n in names if n in table["libraries"]), *of_pytorch]
    )


def _configuring(build: Build, flags: str) -> Plan:
    """Configures the project and enters the build folder, as Nix does when CMake is among the inputs."""
    reading = build.reading
    part = Part()
    configure: list[str | Step] = []
    if not reading.flag("dontUseCmakeBuildDir"):
        folder = reading.text("cmakeBuildDir") or "build"
        reason = f"as in Nix, the steps after it run in {folder}/"
        part += Part(notes=(Note("warning", "cmake", reason, reading.where("nativeBuildInputs")),))
        enter = Step(f"cd {shlex.quote(folder)}", "configure", move=Move("cd", folder))
        configure = [f"mkdir -p {shlex.quote(folder)}", enter]
    generator = " -GNinja" if "ninja" in reading.native_inputs else ""
    source = build.arguments("cmakeDir") or (" .." if configure else " .")
    configure.append(f"# shellcheck disable=SC2086\ncmake ${{CMAKE_ARGS}}{generator}{flags}{source}")
    steps = {Phase.CONFIGURE: configure}
    if reading.format == "other":
        steps[Phase.BUILD] = ['cmake --build . --parallel "${CPU_COUNT}"']
        steps[Phase.INSTALL] = ["cmake --install ."]
    return Plan(part, steps)


SYSTEM = BuildSystem(_applies, _plan, _OPTIONS, "cmake", _is_switched_off)
