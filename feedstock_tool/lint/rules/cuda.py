"""Toolkits, compilers and libraries in a CUDA build."""

import re
from collections.abc import Iterator

from feedstock_tool.lint.cuda_targets import toolkit_severity
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.settings import build_scripts, code_lines
from feedstock_tool.recipe.model import Job, Output, Requirement
from feedstock_tool.versions import (
    admits,
    build_pattern,
    is_older,
    is_within,
    lowest_admitted,
    package_name,
)

_LINKS = re.compile(r"(?<![\w-])-l(\w+)")
_PREBUILT = re.compile(r"/redist/|\.whl$")
_ALL_LIBRARIES = ("cuda-libraries-dev", "cuda-toolkit", "cudatoolkit-dev", "cuda")


def _compiles_cuda(output: Output, job: Job) -> bool:
    return job.toolkit is not None and "cuda_compiler" in output.toolchain


@rule(
    Severity.ERROR,
    bad="""
requirements:
  build:
    - {{ compiler('cuda') }}
    - {{ compiler('cxx') }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "12.9"
cxx_compiler_version:
  - 15
""",
    good="""
requirements:
  build:
    - {{ compiler('cuda') }}
    - {{ compiler('cxx') }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "12.9"
cxx_compiler_version:
  - 14
""",
)
def gcc_too_new(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """nvcc does not accept the gcc that is paired with it.

    Each toolkit has a highest gcc. With a newer one, the build environment does not solve, or nvcc refuses
    the first file.
    """
    if not _compiles_cuda(output, job) or not (toolkit := context.toolkits.of_release(job.toolkit or "")):
        return
    for requirement in output.required("build"):
        gcc = re.match(r"g(?:cc|xx)(?:_linux-\w+)? +[=>]*(\d{1,3})", requirement.text)
        # A default of ours says nothing: conda-forge pairs each toolkit with a gcc that fits.
        location = (
            job.where_set(f"{requirement.toolchain}_version")
            if requirement.toolchain
            else requirement.node.location
        )
        if gcc and location and int(gcc[1]) > toolkit.highest_gcc:
            message = f"CUDA {job.toolkit} accepts gcc up to {toolkit.highest_gcc}, not {gcc[1]}"
            help = (
                f"use {toolkit.highest_gcc} with it, and tie the compilers' versions to the toolkit "
                "with zip_keys"
            )
            yield Fault(location, message, help, severity=toolkit_severity(job))
            return


@rule(
    Severity.ERROR,
    bad="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - cuda-version 12.6
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "12.9"
""",
    good="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - cuda-version {{ cuda_compiler_version }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "12.9"
""",
)
def cuda_version_mismatch(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`cuda-version` rules out the toolkit that compiles the package.

    In `host`, it picks headers and libraries of another toolkit than nvcc's. In `run`, it contradicts the
    range that the compiler exports. A lower floor within the same major version is fine.
    """
    if not _compiles_cuda(output, job) or any(_PREBUILT.search(url.text) for url in job.urls):
        return
    for section in ("build", "host", "run", "run_constrained"):
        for requirement in output.named("cuda-version", section):
            versions = requirement.versions
            if versions and job.toolkit and not admits(versions, ".".join(job.toolkit.split(".")[:2])):
                message = f"`{requirement.text}` in {section} rules out the compiler's CUDA {job.toolkit}"
                help = "let it follow `cuda_compiler_version`"
                yield Fault(requirement.node.location, message, help, severity=toolkit_severity(job))


@rule(
    Severity.ERROR,
    bad="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - libcublas
""",
    good="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - libcublas-dev
""",
)
def missing_dev_package(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A CUDA library is built against without its `-dev` package.

    From CUDA 12 on, headers and the unversioned `.so` are in the `-dev` package, which also exports the
    library to `run`. It is missing where `host` has only the run-time package. Where the script links the
    library it is a warning, since the build may get the library in another way.
    """
    if not _compiles_cuda(output, job) or (job.toolkit or "").startswith(("10.", "11.")):
        return
    present = {requirement.name for requirement in output.required("build", "host")}
    if present.intersection(_ALL_LIBRARIES) or any(_PREBUILT.search(url.text) for url in job.urls):
        return
    linked = [
        (found[1].lower(), script.locate(offset + found.start(), offset + found.end()))
        for script in build_scripts(output, job)
        if _LINKS.search(script.text)
        for offset, line in code_lines(script.text)
        for found in _LINKS.finditer(line)
    ]
    for component in context.names.cuda.values():
        dev, library = component.host, component.run
        comes_with_nvcc = component.compiler or library == "cuda-cudart"
        if (
            not dev.endswith("-dev")
            or comes_with_nvcc
            or present & {dev, *component.also, f"{library}-static"}
        ):
            continue
        for requirement in output.named(library, "host"):
            location = requirement.node.location
            yield Fault(
                location, f"{library} has no headers", f"write `{dev}`", replacing(location, library, dev)
            )
        option = (library or dev).removeprefix("lib").removeprefix("cuda-")
        for location in (place for name, place in linked if name == option and library not in present):
            message = f"the script links {library}, but `host` lacks {dev}"
            yield Fault(location, message, f"add `{dev}` to `host`", None, Severity.WARNING)


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - pytorch
  run:
    - pytorch * cuda*
""",
    good="""
requirements:
  build:
    - {{ compiler('cuda') }}
  host:
    - pytorch
    - pytorch * cuda*
  run:
    - pytorch * cuda*
""",
)
def cpu_build_possible(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A CUDA build can get the CPU build of pytorch.

    A bare name admits both builds, and its run export keeps only the version. Solvers prefer the CUDA build
    where they see a driver. Elsewhere the extension is compiled without CUDA, or fails at import.
    """
    if not _compiles_cuda(output, job):
        return
    for name, pattern in context.names.cuda_builds.items():
        if not (in_host := output.named(name, "host")):
            continue
        for section, sections in (("host", ["host"]), ("run", ["run", "run_constrained"])):
            listed = output.named(name, *sections)
            picks_cuda = any("cuda" in build_pattern(r.text) or "${" in r.text or r.pin for r in listed)
            if not picks_cuda and not output.named(f"{name}-gpu", section):
                location = (listed or in_host)[0].node.location
                message = f"{section} admits the CPU build of {name} in a CUDA build"
                help = f"add `{name} * {pattern}` to `{section}`, beside the bare name"
                yield Fault(location, message, help)


@rule(
    Severity.ERROR,
    bad="""
build:
  ignore_run_exports:
    - cudnn
requirements:
  host:
    - cudnn 9.13.*
  run:
    - cudnn >=9.1
""",
    good="""
build:
  ignore_run_exports:
    - cudnn
requirements:
  host:
    - cudnn 9.13.*
  run:
    - cudnn >=9.13,<10
""",
)
def run_floor_below_host(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`run` admits an older library than the package was built against.

    The run export, which would prevent it, is ignored, and the older library may lack symbols that the
    package uses. The toolkit's own libraries are exempt, since CUDA keeps them compatible within a major
    version. For a library that is not CUDA's, this is a warning.
    """
    build = output.node["build"]
    ignored = {
        package_name(t) for key in ("ignore_run_exports", "ignore_run_exports_from") for t in build[key].texts
    }
    if ignored - {"python"}:
        yield from _libraries_below_host(output, ignored, context)
    if _compiles_cuda(output, job) and any(n == "cuda-version" or n.startswith("cuda-nvcc") for n in ignored):
        yield from _cuda_below_compiler(output, job)


def _libraries_below_host(output: Output, ignored: set[str], context: Context) -> Iterator[Fault]:
    for built_against in output.required("host"):
        names = context.names.aliases(built_against.name)
        component = context.names.component(built_against.name)
        is_toolkit = built_against.name.startswith(("cuda-", "cudatoolkit")) or (
            component and not component.prefix
        )
        floor = _floor(built_against) if names & ignored and not is_toolkit else None
        listed = [r for r in output.required("run", "run_constrained") if r.name in names]
        ranges = [None if requirement.pin else requirement.versions for requirement in listed]
        if floor and ranges and all(ranges) and not is_within(filter(None, ranges), f">={floor}.0a0"):
            message = f"`{listed[0].text}` admits versions below {floor}, which the package is built against"
            severity = Severity.ERROR if component else Severity.WARNING
            yield Fault(
                listed[0].node.location,
                message,
                f"write `>={floor}`, or build against an older one",
                severity=severity,
            )


def _cuda_below_compiler(output: Output, job: Job) -> Iterator[Fault]:
    listed = output.named("cuda-version", "run")
    major = (job.toolkit or "").partition(".")[0]
    if listed and is_older(_floor(listed[0]) or major, major):
        message = f"`{listed[0].text}` admits a CUDA older than {major}, which the package is built with"
        yield Fault(listed[0].node.location, message, f"write `>={major}`", severity=toolkit_severity(job))


def _floor(requirement: Requirement) -> str | None:
    return lowest_admitted(requirement.versions) if requirement.versions else None
