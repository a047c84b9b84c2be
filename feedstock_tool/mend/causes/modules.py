"""A Python module that the build, the installed package or a test cannot import."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from feedstock_tool.files import read_table
from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import declared, require, supplying, targets
from feedstock_tool.mend.edits.requirements import Require
from feedstock_tool.mend.holders import Holder, stem_of
from feedstock_tool.mend.remedy import Remedy
from feedstock_tool.versions import package_name

_MODULE = r"(?P<it>[A-Za-z_][\w.]*)"


def causes(case: Case) -> Iterator[Cause]:
    yield from case.found("run-time module", "missing-import")
    yield from case.in_log(
        "module",
        rf"(?:ModuleNotFoundError|ImportError): No module named '?{_MODULE}",
        rf"python[\d.]*: No module named {_MODULE}",
        rf"BackendUnavailable: Cannot import '{_MODULE}'",
    )
    for cause in case.in_log("module", r"^\s*Could NOT find Python3? \(missing:[^)]*NumPy"):
        yield replace(cause, subject="numpy")


def holders_of(case: Case, module: str) -> Iterator[Holder]:
    """The packages that have a module. The recipe's own, and those that the source declares, come first."""
    names, parts = case.around.names, module.split(".")
    known = read_table("sources")["modules"].get(parts[0], parts[0])
    listed = [found.name for found in (*case.project.build_dependencies, *case.project.dependencies)]
    alike = [
        name for name in listed if stem_of(parts[0]) in stem_of(name) or stem_of(name) in stem_of(module)
    ]
    expected = [output.name for output in case.job.outputs] if len(case.job.outputs) > 1 else []
    expected += (names.of_project(name) for name in (*alike, "-".join(parts[:2]), known))
    expected += (names.of_project(found.name) for found in case.project.requirements() if found.is_readable)
    path = re.escape("/".join(parts))
    pattern = rf"(lib/python[^/]*/)?site-packages/{path}(/__init__)?(\.py|(\.[\w-]+)?\.so)"
    return case.around.holders.of(case.job, pattern, expected, [module, *parts], in_older=False)


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    module, section = cause.subject, _section_for(case, cause)
    reason = {"host": "The build imports", "run": "The package imports", "test": "The tests import"}[section]
    reason = f"{reason} {module}."
    # A later release of a package may have dropped the module.
    if " " in (spec := read_table("sources")["imports"].get(module, "")):
        for output in targets(case, cause, section):
            yield Remedy(
                cause, f"require {spec} in `{section}`", reason, (require(case, section, spec, output),)
            )
        return
    is_own = _is_of_the_source(case, module)
    outputs = {output.name for output in case.job.outputs}
    for holder in islice(holders_of(case, module), 3):
        if holder.name in outputs:
            yield from _from_a_sibling(case, cause, section, holder, reason)
        elif not is_own or declared(case, holder.name):
            for remedy in supplying(case, cause, section, holder, reason):
                yield _with_cuda_build(case, remedy, section, holder)


def _is_of_the_source(case: Case, module: str) -> bool:
    """Whether the source has a module itself. Another package's namesake would only hide that it is lost."""
    tree, path = case.source.tree, re.escape(module.replace(".", "/"))
    wanted = re.compile(rf"((?:[^/]+/){{0,2}}){path}(?:\.py|\.pyx|/__init__\.py)")
    roots = (found[1] for found in map(wanted.fullmatch, tree) if found)
    return any(
        not re.search("test|example|doc|bench", root) and not (root and f"{root}__init__.py" in tree)
        for root in roots
    )


def _section_for(case: Case, cause: Cause) -> str:
    """What a test imports by name must come with the package. Among the tests' own, it would be hidden."""
    if cause.kind == "module" and not case.is_of_tests:
        return "host"
    tested = (name for output in case.job.outputs for name in output.node["test"]["imports"].texts)
    is_tested = any(f"{name}.".startswith(f"{cause.subject}.") for name in tested)
    return "run" if cause.kind != "module" or is_tested or case.is_in_the_package(cause) else "test"


def _from_a_sibling(case: Case, cause: Cause, section: str, holder: Holder, reason: str) -> Iterator[Remedy]:
    pin = f"pin_subpackage('{holder.name}', exact=True)"
    for output in (name for name in targets(case, cause, section) if name not in ("", holder.name)):
        summary = f"add {holder.name} to `{section}` of {output}"
        yield Remedy(cause, summary, reason, (Require(section, pin, output),), str(holder))


def _with_cuda_build(case: Case, remedy: Remedy, section: str, holder: Holder) -> Remedy:
    """A job for CUDA needs the CUDA build of a package that has both kinds, as pytorch does."""
    pattern = case.around.names.cuda_builds.get(holder.name)
    if not pattern or not case.job.toolkit:
        return remedy
    output = next(iter(targets(case, remedy.cause, section)))
    spec = f"{package_name(holder.name)} * {pattern}"
    # What is built with the CUDA build needs it in use too, and the run export admits either kind.
    is_in_run = any(found.text == spec for own in case.job.outputs for found in own.required("run"))
    sections = [section, "run"] if section == "host" and not is_in_run else [section]
    steps = (require(case, name, spec, output, is_for_cuda=True) for name in sections)
    return replace(remedy, steps=(*remedy.steps, *steps))
