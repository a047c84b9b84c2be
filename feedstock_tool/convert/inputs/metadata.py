"""The parts of a recipe that a project's own metadata gives, where no spec does."""

import re

from packaging.utils import canonicalize_name

from feedstock_tool.convert.facts import OFFLINE, Download, Facts, MainSource
from feedstock_tool.convert.inputs.base import Situation
from feedstock_tool.convert.inputs.wheels import lowest_glibc, lowest_macos
from feedstock_tool.convert.package import Computed, Field, Package, Phase, Requirement, Slot, Text
from feedstock_tool.convert.part import Collector, Part
from feedstock_tool.convert.reading import PIP_CHECK
from feedstock_tool.diagnostics import Location, ToolError, did_you_mean
from feedstock_tool.project.model import Project
from feedstock_tool.upstream.releases import PREFIX

EXTRAS = "extras"  # for `--set`
_FOR_A_TOOLKIT = re.compile(r"cu(da)?-?1\dx?")
_PHASES = (Phase.ADAPT, Phase.CONFIGURE, Phase.PREPARE, Phase.BUILD, Phase.INSTALL, Phase.CLEAN_UP)


def chosen_extras(situation: Situation) -> tuple[str, ...]:
    situation.used.update(situation.given.keys() & {EXTRAS})
    return tuple(
        canonicalize_name(extra.strip()) for extra in situation.given.get(EXTRAS, "").split(",") if extra
    )


def from_metadata(situation: Situation, name: str, version: str, location: Location) -> Part:
    """`name` is the project's. The tests and `about` follow once the source has been read."""
    part = Part({Slot.VERSION: (version,), Slot.SCRIPT: _PHASES})
    if project := situation.facts.project:
        part += _tests(project, location) + _about(project, name, version, location)
        part += _dependencies(project, chosen_extras(situation), location)
    return part


def following(text: str, version: str) -> Text:
    """A file's name or path, with the recipe's version in place of the release's."""
    before, *after = re.split(
        rf"(?<=-){re.escape(version)}(?=-|\.(?:tar|tgz|zip|dist-info))", text, maxsplit=1
    )
    return (before, Computed("version"), *after) if after else (text,)


def _tests(project: Project, location: Location) -> Part:
    found = Collector()
    found.add(Slot.IMPORTS, *project.modules)
    found.add(Slot.TEST_REQUIRES, Requirement("pip"))
    found.add(Slot.TEST_COMMANDS, PIP_CHECK)
    if not project.modules:
        found.note(
            "warning", "test.imports", "no module was found that can be imported alone; add a test", location
        )
    return found.part()


def _about(project: Project, name: str, version: str, location: Location) -> Part:
    found = Collector()
    home = project.home if re.fullmatch(r"\w+://\S+", project.home) else ""
    for key, text in (("home", home), ("summary", " ".join(project.summary.split()))):
        if text:
            found.add(Slot.ABOUT, Field(key, (text,)))
        else:
            found.note("warning", f"about.{key}", "the project's metadata has none", location)
    if project.license:
        found.add(Slot.ABOUT, Field("license", (project.license,)))
    elif project.license_files:
        found.add(Slot.ABOUT, Field("license", (f"LicenseRef-{name}",)))
        reason = (
            f"no SPDX identifier is known for {project.license_files[0]}, so the recipe refers to that file"
        )
        found.note("warning", "about.license", reason, location)
    else:
        help = "find out its terms, and add `license` as an SPDX expression or a LicenseRef-…"
        found.leave_open(Slot.ABOUT, "the project names no licence, and ships none", help, location)
    found.add(Slot.ABOUT, *(Field("license_file", following(n, version)) for n in project.license_files))
    if not project.license_files:
        found.note("warning", "about.license_file", "the source holds none; put one in recipe/", location)
    return found.part()


def _dependencies(project: Project, taken: tuple[str, ...], location: Location) -> Part:
    """Names the extras that are left out, and what is unknown of the rest."""
    found, known = Collector(), project.extras
    for extra in (extra for extra in taken if extra not in known):
        help = did_you_mean(extra, known, f"the extras that can be read are: {', '.join(known) or 'none'}")
        raise ToolError(f"{project.name} has no extra `{extra}`", location, help)
    if gap := project.gap(taken):
        message = f"the project's dependencies are not all known: {gap}"
        found.leave_open(Slot.RUN, message, "list those that it needs here", location)
    if project.varies:
        reason = f"{project.varies}, so the sdist lists those of the machine that made it; compare the two"
        found.note("warning", "requirements.run", reason, location)
    if "python_requires" in project.computed and not project.requires_python:
        found.note("warning", "python", "setup.py computes `python_requires`; add its bound", location)
    has_toolkit = any(map(_FOR_A_TOOLKIT.fullmatch, taken))
    is_on_index = str(location.path).startswith(PREFIX)
    way = f"'{location.path}[EXTRA]'" if is_on_index else f"--set {EXTRAS}=EXTRA"
    for extra in (extra for extra in known if extra not in (*taken, *project.empty_extras)):
        if _FOR_A_TOOLKIT.fullmatch(extra) and not has_toolkit:
            found.note("warning", f"[{extra}]", f"if the package needs one of these, render {way}", location)
        else:
            found.note("dropped", f"[{extra}]", f"an extra is required only with {way}", location)
    return found.part()


def wheel_bounds(name: str) -> Part:
    """The oldest system that a wheel's tags allow."""
    versions = {"__glibc": lowest_glibc(name), "__osx": lowest_macos(name)}
    bounds = (Requirement(key, (">={}.{}".format(*version),)) for key, version in versions.items() if version)
    return Part.of(Slot.RUN, *bounds)


def check_was_read(package: Package, facts: Facts, location: Location) -> None:
    """Fails if a download could not be read, since there is no spec to fall back on."""
    for question in package.questions:
        download = question.place if isinstance(question, MainSource) else question
        if isinstance(download, Download) and (problem := {**facts.failed, **facts.wrong}.get(download.key)):
            problem = problem.replace("the spec's hash", "the hash that the index gives")
            help = "render with a network" if problem == OFFLINE else "try again, or name another release"
            raise ToolError(f"cannot read {download.url.rpartition('/')[2]}: {problem}", location, help)
