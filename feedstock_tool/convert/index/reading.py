"""Reads a release on the package index for one world: its sdist, or else the wheel that fits."""

import re
from collections.abc import Mapping

from feedstock_tool.convert.facts import Download, Facts
from feedstock_tool.convert.index.wheels import is_pure, lowest_glibc, wheel_for
from feedstock_tool.convert.package import Computed, Field, Phase, Requirement, Slot, Source, Text
from feedstock_tool.convert.part import Collector, Part, Sign
from feedstock_tool.convert.reading import PIP_CHECK, Reading, Unbuilt
from feedstock_tool.convert.worlds import World
from feedstock_tool.diagnostics import Location, ToolError, did_you_mean
from feedstock_tool.settings import Matrix
from feedstock_tool.upstream.project import Project
from feedstock_tool.upstream.releases import IndexRelease, ReleaseFile
from feedstock_tool.upstream.requirements import extras_in

# What `--set` can say of a project.
EXTRAS = "extras"
WHEEL = "wheel"
_FOR_A_TOOLKIT = re.compile(r"cu(da)?-?1\dx?")
_PHASES = (Phase.ADAPT, Phase.CONFIGURE, Phase.PREPARE, Phase.BUILD, Phase.INSTALL, Phase.CLEAN_UP)


def read_release(
    release: IndexRelease, name: str, world: World, matrix: Matrix, given: Mapping[str, str], facts: Facts
) -> Reading | Unbuilt:
    """Reads a release for one world. `name` is the conda package's; `given` holds the values of `--set`."""
    file = release.sdist if given.get(WHEEL) != "true" else None
    file = file or wheel_for(release.wheels, world, matrix)
    if file is None:
        return Unbuilt(
            f"{release.project} has no wheel for that Python and platform, or the matrix lacks them", None
        )
    location = Location(release.path)
    download = Download(release.address(file), file.checksum)
    extras = tuple(filter(None, given.get(EXTRAS, "").split(",")))
    part = Part({Slot.VERSION: (release.version,), Slot.SCRIPT: _PHASES}, _signs(release, file))
    part += _source(release, file, download, facts, location)
    if facts.project:
        part += _tests(facts.project, location) + _about(release, facts.project, location)
        part += _other_extras(facts.project, extras, location)
    return Reading(
        name,
        release.version,
        part,
        location,
        source=download,
        is_sdist=not file.is_wheel,
        wheel=file.name if file.is_wheel else "",
        format="wheel" if file.is_wheel else "pyproject",
        extras=extras,
    )


def _signs(release: IndexRelease, file: ReleaseFile) -> Sign:
    """Marks an sdist as compiling if upstream's own wheels hold extensions, however it builds them."""
    has_extensions = any(not re.search(r"-none-[^-]+$", wheel.name) for wheel in release.wheels)
    is_compiled = not file.is_wheel and has_extensions and not any(map(is_pure, release.wheels))
    return Sign.COMPILES if is_compiled else Sign.NONE


def _following(text: str, version: str) -> Text:
    """A file's name or path, with the recipe's version in place of the release's."""
    before, *after = re.split(
        rf"(?<=-){re.escape(version)}(?=-|\.(?:tar|tgz|zip|dist-info))", text, maxsplit=1
    )
    return (before, Computed("version"), *after) if after else (text,)


def _source(
    release: IndexRelease, file: ReleaseFile, download: Download, facts: Facts, location: Location
) -> Part:
    found = Collector()
    checksum = file.checksum
    if checksum is None or checksum[0] != "sha256":
        found.questions.append(download)
        checksum = ("sha256", sha256) if (sha256 := facts.sha256.get(download.key)) else None
    folder = download.url.removesuffix(file.name)
    first, *rest = _following(file.name, release.version)
    found.add(Slot.SOURCE, Source((Computed("pypi"), f"{folder}{first}", *rest), checksum))
    if glibc := lowest_glibc(file.name):
        found.add(Slot.RUN, Requirement("__glibc", (">={}.{}".format(*glibc),)))
    if release.is_yanked:
        found.note("warning", release.version, "upstream has yanked this release", location)
    return found.part()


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


def _about(release: IndexRelease, project: Project, location: Location) -> Part:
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
        found.add(Slot.ABOUT, Field("license", (f"LicenseRef-{release.project}",)))
        reason = (
            f"no SPDX identifier is known for {project.license_files[0]}, so the recipe refers to that file"
        )
        found.note("warning", "about.license", reason, location)
    else:
        help = "find out its terms, and add `license` as an SPDX expression or a LicenseRef-…"
        found.leave_open(Slot.ABOUT, "the project names no licence, and ships none", help, location)
    found.add(
        Slot.ABOUT, *(Field("license_file", _following(n, release.version)) for n in project.license_files)
    )
    if not project.license_files:
        found.note("warning", "about.license_file", "the source holds none; put one in recipe/", location)
    return found.part()


def _other_extras(project: Project, taken: tuple[str, ...], location: Location) -> Part:
    found, known = Collector(), extras_in(project.requires)
    for extra in (extra for extra in taken if extra not in known):
        help = did_you_mean(extra, known, f"its extras are: {', '.join(known) or 'none'}")
        raise ToolError(f"{project.name} has no extra `{extra}`", location, help)
    has_toolkit = any(map(_FOR_A_TOOLKIT.fullmatch, taken))
    for extra in (extra for extra in known if extra not in taken):
        way = f"'{location.path}[EXTRA]'"
        if _FOR_A_TOOLKIT.fullmatch(extra) and not has_toolkit:
            found.note("warning", f"[{extra}]", f"if the package needs one of these, render {way}", location)
        else:
            found.note("dropped", f"[{extra}]", f"an extra is required only with {way}", location)
    return found.part()
