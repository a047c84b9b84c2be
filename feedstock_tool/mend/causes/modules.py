"""A Python module that the build, the installed package or a test cannot import."""

import re
from collections.abc import Iterator
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import require, supplying, targets
from feedstock_tool.mend.holders import Holder, stem_of
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.versions import package_name

_MODULE = r"(?P<it>[A-Za-z_][\w.]*)"
# The frame of a traceback in which a module of an installed package, and no test, failed to import.
_OWN_FRAME = r"site-packages/(?!.*\btest).*\n.*\bimport\b.*\n(?:[\s^~]*\n)?.*No module named '{}'"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("run-time module", "missing-import")
    yield from case.in_log(
        "module",
        rf"(?:ModuleNotFoundError|ImportError): No module named '?{_MODULE}",
        rf"python[\d.]*: No module named {_MODULE}",
        rf"BackendUnavailable: Cannot import '{_MODULE}'",
    )


def holders_of(case: Case, module: str) -> Iterator[Holder]:
    """The packages that have a module. Those that the source declares come first."""
    names, parts = case.around.names, module.split(".")
    known = read_table("sources")["modules"].get(parts[0], parts[0])
    listed = [found.name for found in (*case.project.build_dependencies, *case.project.dependencies)]
    alike = [
        name for name in listed if stem_of(parts[0]) in stem_of(name) or stem_of(name) in stem_of(module)
    ]
    expected = [names.of_project(name) for name in (*alike, "-".join(parts[:2]), known)]
    expected += (names.of_project(found.name) for found in case.project.requirements() if found.is_readable)
    path = re.escape("/".join(parts))
    pattern = rf"(lib/python[^/]*/)?site-packages/{path}(/__init__)?(\.py|(\.[\w-]+)?\.so)"
    own = {output.name for output in case.job.outputs}
    found = case.around.holders.of(case.job, pattern, expected, [module, *parts], in_older=False)
    return (holder for holder in found if holder.name not in own)


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    module = cause.subject
    is_own_frame = re.search(_OWN_FRAME.format(re.escape(module)), case.log)
    section = (
        "run"
        if cause.kind != "module"
        else "host"
        if not case.is_of_tests
        else "run"
        if is_own_frame
        else "test"
    )
    reason = {"host": "The build imports", "run": "The package imports", "test": "The tests import"}[section]
    reason = f"{reason} {module}."
    # A later release of a package may have dropped the module.
    if " " in (spec := read_table("sources")["imports"].get(module, "")):
        for output in targets(case, cause, section):
            yield Remedy(
                cause, f"require {spec} in `{section}`", reason, (require(case, section, spec, output),)
            )
    elif not any(f"/{name}".endswith(f"/{module}.py") for name in case.source.tree if section == "host"):
        for holder in islice(holders_of(case, module), 2):
            for remedy in supplying(case, cause, section, holder, reason):
                yield _with_cuda_build(case, remedy, section, holder)


def _with_cuda_build(case: Case, remedy: Remedy, section: str, holder: Holder) -> Remedy:
    """A job for CUDA needs the CUDA build of a package that has both kinds, as pytorch does."""
    pattern = case.around.names.cuda_builds.get(holder.name)
    if not pattern or not case.job.toolkit:
        return remedy
    output = next(iter(targets(case, remedy.cause, section)))
    step = require(case, section, f"{package_name(holder.name)} * {pattern}", output, is_for_cuda=True)
    return Remedy(remedy.cause, remedy.summary, remedy.reason, (*remedy.steps, step), remedy.proof)
