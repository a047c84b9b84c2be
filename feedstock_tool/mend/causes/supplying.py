"""What the causes share that lack a file: the remedy which requires the package that holds it."""

import re
from collections.abc import Collection, Iterable, Iterator

from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.edits.script import InScript
from feedstock_tool.mend.holders import Holder
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.project.conda import conda_clauses
from feedstock_tool.project.machine import Machine
from feedstock_tool.project.model import Dependency
from feedstock_tool.versions import package_name

_LANGUAGES = {
    "c": (".c", ".pyx"),
    "cxx": (".cc", ".cpp", ".cxx"),
    "rust": (".rs",),
    "fortran": (".f90", ".f"),
}
_PYTHON_MARKER = re.compile(r"""python_version ([<>]=?) ["'](3\.\d+)["']""")


def targets(case: Case, cause: Cause, section: str) -> list[str]:
    """The outputs that may need a remedy, the likeliest first. No name stands for the recipe's top level."""
    job = case.job
    if not job.document["outputs"]:
        return [""]
    if cause.package:
        return [cause.package]
    has_own_build = section in ("build", "host") and job.document["requirements"] and not job.feedstock.is_v1
    return [*([""] if has_own_build else []), *case.outputs_by_recency]


def has_cpu_builds(case: Case) -> bool:
    return bool(case.job.toolkit) and any(not job.toolkit for job in case.variants)


def declared(case: Case, name: str) -> Dependency | None:
    """What the source declares of a conda package."""
    project, names = case.project, case.around.names
    listed = (*project.requirements(), *project.build_dependencies)
    return next(
        (found for found in listed if found.is_readable and names.of_project(found.name) == name), None
    )


def require(
    case: Case, section: str, spec: str, output: str, is_for_cuda: bool = False, of: Dependency | None = None
) -> Require:
    """The step that adds a requirement, for just those variants that can have it and need it.

    `of` is the dependency that it stands for, if that has a marker which the source's own may lack.
    """
    name = package_name(spec)
    own = declared(case, name) if section in ("host", "run") and spec == name else None
    if own and name not in case.around.names.pinned:
        spec = f"{name} {','.join(conda_clauses(own.specifier))}".strip()
    dependency = of if of and of.marker else own
    marker = _PYTHON_MARKER.fullmatch(dependency.marker) if dependency else None
    python = marker[1] + marker[2] if marker else ""
    if any(found.noarch and output in ("", found.name) for found in case.job.outputs):
        return Require(section, spec, output)
    is_for_cuda |= (
        case.around.names.component(name) is not None or name.startswith("cuda-") or "'cuda'" in spec
    )
    if is_for_cuda and has_cpu_builds(case):
        return Require(section, spec, output, f'{TOOLKIT_KEY} != "{NO_CUDA}"', python)
    return Require(
        section, spec, output, "" if "(" in spec else _where_it_fits(case, name, dependency), python
    )


def _systems(case: Case) -> dict[str, str]:
    """The systems on which the feedstock is built, each with one of its platforms."""
    return {job.platform.partition("-")[0]: job.platform for job in reversed(case.variants) if job.is_built}


def script_step(
    case: Case, commands: tuple[str, ...], output: str, only_with_cuda: bool = False, is_after: bool = False
) -> InScript:
    return InScript(commands, output, only_with_cuda, is_after, frozenset(_systems(case)))


def _where_it_fits(case: Case, name: str, dependency: Dependency | None) -> str:
    """The condition for the systems that have a package, and on which a dependency's marker holds."""
    systems, python = _systems(case), (case.job.python or "3.12").removesuffix("t")
    having = {
        system
        for system, platform in systems.items()
        if (not dependency or Machine(platform, python).needs(dependency))
        and case.around.holders.builds(name, platform)
    }
    lacking = systems.keys() - having
    return (
        "" if not lacking or not having else "unix" if lacking == {"win"} and len(having) > 1 else min(having)
    )


def supplying(
    case: Case, cause: Cause, section: str, holder: Holder, reason: str, is_versioned: bool = False
) -> Iterator[Remedy]:
    """`is_versioned` says that other releases of the package have the file under other names."""
    spec = holder.name
    if is_versioned and (exported := case.around.holders.exported(holder, case.job)):
        spec = exported
    elif is_versioned or not holder.is_newest:
        major = int(re.split(r"\D", holder.version)[0] or 0)
        spec += f" >={major},<{major + 1}"
    is_for_cuda = re.search(r"\.cuh?\b", cause.evidence) is not None and section == "host"
    for output in targets(case, cause, section):
        step = require(case, section, spec, output, is_for_cuda)
        summary = f"add {step.spec} to `{section}`" + (f" of {output}" if output else "")
        yield Remedy(cause, summary, reason, (step,), str(holder))


def with_search_path(case: Case, cause: Cause, holder: Holder, variable: str, name: str) -> Iterator[Remedy]:
    """The remedies for a file that lies outside the usual folders, with or without adding its package."""
    folder = holder.path.removesuffix(name).rstrip("/")
    place = re.sub(r"^(lib/python[^/]*/)?site-packages", "${SP_DIR}", folder)
    place = place if place != folder else f"${{PREFIX}}/{folder}"
    place = re.sub(r"^(\S+/targets/)[\w-]+(.*)", r'$(echo "\1"*-linux)\2', place)
    export = f'export {variable}="{place}${{{variable}:+:${{{variable}}}}}"'
    reason = f"{holder.name} has {name} in a folder of its own."
    proof = str(holder)
    for output in targets(case, cause, "host"):
        step = script_step(case, (export,), output, "/targets/" in place and has_cpu_builds(case))
        yield Remedy(cause, f"add {folder} to {variable}", reason, (step,), proof)
        both = require(case, "host", holder.name, output), step
        yield Remedy(cause, f"add {holder.name} to `host`, and {folder} to {variable}", reason, both, proof)


def languages_of(case: Case) -> list[str]:
    """The compiled languages in which the source has files."""
    return [language for language, suffixes in _LANGUAGES.items() if any(case.source.ending(*suffixes))]


def lacking_compilers(languages: Iterable[str], toolchain: Collection[str]) -> list[str]:
    """The functions that a recipe with some toolchain needs to compile these languages."""
    functions = [f"compiler('{name}')" for name in languages if f"{name}_compiler" not in toolchain]
    return [*functions, "stdlib('c')"] if functions and "c_stdlib" not in toolchain else functions


def conda_names(case: Case, member: str, section: str) -> list[str]:
    """The packages for a value of data/sources.toml, which is a member of CUDA or conda's own name."""
    component = case.around.names.cuda.get(member)
    return [getattr(component, section) or component.host] if component else [member] if member else []
