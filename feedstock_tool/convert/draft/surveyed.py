"""What the survey adds to a recipe, whichever build system the project has."""

import shlex

from feedstock_tool.convert.build_systems import cuda
from feedstock_tool.convert.build_systems.base import Build, Plan
from feedstock_tool.convert.evidence import Kind
from feedstock_tool.convert.package import Field, Note, OpenItem, Phase, Requirement, Slot, Step, Toolchain
from feedstock_tool.convert.part import Collector, Part, Sign
from feedstock_tool.files import read_table
from feedstock_tool.names import RUN_TIME_NVCC

_DRIVER = "cuda-driver-dev"
_PRELOAD = 'LD_PRELOAD=$(echo "$PREFIX"/targets/*-linux/lib/stubs/libcuda.so)'


def from_the_survey(build: Build) -> Plan:
    part = _run_time_compiler(build)
    if not build.reading.is_wheel:
        part += (
            _missing_files(build) + _headers(build) + _fortran(build) + _licenses(build) + _limited_api(build)
        )
    guards = cuda.past_the_guards(build) if build.kernels or build.links_cuda else Plan()
    if not build.reading.is_wheel and build.project and build.project.compiles:
        guards += cuda.for_any_machine(build)
    return Plan(part) + guards + _without_top_level_tests(build)


def _missing_files(build: Build) -> Part:
    missing = [
        f for f in build.evidence.of(Kind.MISSING_FILE) if build.kernels or f.value == "CMakeLists.txt"
    ]
    help = "build from the project's repository, or from a release that holds that file"
    items = (
        OpenItem(f"{f.place} needs {f.value}, which the source lacks", help, f.location) for f in missing[:1]
    )
    part = Part.of(Slot.UNPLACED, *items)
    # A spec has been built from its source, and git fetches the submodules that a forge's archive lacks.
    for found in () if build.reading.has_spec else build.evidence.of(Kind.MISSING_PART):
        help = "render from git+URL, or check it out here; if the build does without it, delete this comment"
        part += Part.of(Slot.UNPLACED, OpenItem(f"the source lacks {found.value}", help, found.location))
    return part


def _headers(build: Build) -> Part:
    if not (build.project and build.project.compiles):
        return Part()
    table = read_table("sources")["headers"]
    return cuda.libraries(build, (table[found.value] for found in build.evidence.of(Kind.HEADER)))


def _fortran(build: Build) -> Part:
    is_compiled = build.project and build.project.compiles and build.evidence.first(Kind.FORTRAN_FILE)
    return Part.of(Slot.BUILD, Toolchain("compiler", "fortran")) if is_compiled else Part()


def _licenses(build: Build) -> Part:
    own = build.project.license_files if build.project else ()
    vendored = (found.file for found in build.evidence.of(Kind.LICENSE) if found.file not in own)
    return Part.of(Slot.ABOUT, *(Field("license_file", (name,)) for name in vendored))


def _limited_api(build: Build) -> Part:
    found = build.evidence.first(Kind.LIMITED_API)
    if found is None:
        return Part()
    floor = int(found.value.partition(".")[2])
    is_new_enough = build.target.world.ask("python", lambda python: int(python.partition(".")[2]) >= floor)
    return Part(signs=Sign.LIMITED_API if is_new_enough else Sign.NONE)


def _run_time_compiler(build: Build) -> Part:
    """Run requirements for a package that compiles kernels when it is used.

    One whose kernels are compiled ahead of time gets none, since its compiler is only a fallback.
    """
    evidence, found = build.evidence, Collector()
    uses = evidence.of(Kind.RUN_TIME_COMPILER)
    if Sign.RUNS_ON_CUDA in build.reading.part.signs:
        uses += evidence.of(Kind.SELDOM_COMPILES)
    elif seldom := evidence.first(Kind.SELDOM_COMPILES):
        reason = (
            f"{seldom.place} compiles kernels when it is used; add cuda-nvcc to `run` if that part matters"
        )
        found.notes.append(Note("warning", "nvcc", reason, seldom.location))
    if build.target.cuda_support is False or (
        build.kernels and not evidence.first(Kind.AHEAD_OF_TIME_SWITCH)
    ):
        return Part()
    cuda_names = build.names.cuda
    for use in uses:
        found.signs |= Sign.RUNS_ON_CUDA
        names = [cuda_names["cuda_nvrtc"].run] if use.value == "nvrtc" else [RUN_TIME_NVCC]
        if use.value == "torch":
            names += [
                "ninja",
                *(cuda_names[name].host for name in read_table("sources")["propagated"]["pytorch"]),
            ]
        found.add(Slot.RUN, *map(Requirement, names))
    return found.part()


def _without_top_level_tests(build: Build) -> Plan:
    """Removes an installed top-level tests folder, as Nix does: packages would overwrite each other's."""
    names = (
        [found.value for found in build.evidence.of(Kind.TESTS)]
        if build.facts.evidence
        else ["tests", "test"]
    )
    folders = " ".join(
        f'"${{SP_DIR:?}}/{name}"' for name in dict.fromkeys(names) if name != build.reading.name
    )
    return Plan(steps={Phase.CLEAN_UP: [f"rm -rf {folders}"]}) if folders else Plan()


def with_driver_stub(build: Build, part: Part) -> Part:
    """Makes the tests preload the driver's stub.

    Without it, an extension that links the driver cannot be imported on a builder.
    """
    if _DRIVER not in part.required(Slot.HOST) and not build.evidence.first(Kind.LINKED, "libcuda.so.1"):
        return part
    modules = part.each(Slot.IMPORTS, str)
    imports = (f"{_PRELOAD} python -c {shlex.quote(f'import {module}')}" for module in modules)
    suite = part[Slot.TEST_SCRIPT]
    return part.with_items(
        {
            Slot.IMPORTS: (item for item in part[Slot.IMPORTS] if item not in modules),
            Slot.TEST_COMMANDS: (*imports, *part[Slot.TEST_COMMANDS]),
            Slot.TEST_SCRIPT: (Step(f"{_PRELOAD}\nexport LD_PRELOAD", "env"), *suite) if suite else (),
        }
    ) + Part.of(Slot.TEST_REQUIRES, Requirement(_DRIVER))
