"""A release on the package index as an input: its sdist, or else the wheel that fits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from feedstock_tool.convert.facts import Download, Facts
from feedstock_tool.convert.inputs.base import Origin, Situation
from feedstock_tool.convert.inputs.metadata import (
    check_was_read,
    chosen_extras,
    following,
    from_metadata,
    wheel_bounds,
)
from feedstock_tool.convert.inputs.wheels import is_pure, wheel_for
from feedstock_tool.convert.package import Computed, Package, Slot, Source
from feedstock_tool.convert.part import Collector, Part, Sign
from feedstock_tool.convert.reading import Reading, Unbuilt
from feedstock_tool.convert.spec.library import Specs
from feedstock_tool.diagnostics import Location
from feedstock_tool.names import Names
from feedstock_tool.upstream.releases import IndexRelease, ReleaseFile

WHEEL = "wheel"  # for `--set`


@dataclass(frozen=True)
class OnIndex:
    release: IndexRelease

    @property
    def path(self) -> Path:
        return self.release.path

    @property
    def project(self) -> str:
        return self.release.project

    @property
    def is_repacked(self) -> bool:
        return not self.release.sdist

    def own_names(self, specs: Specs, names: Names, given: Mapping[str, str]) -> tuple[str, str]:
        return names.name_for_project(self.project), self.project

    def pinned_toolkits(self) -> list[str]:
        return []

    def read(self, situation: Situation) -> Reading | Unbuilt:
        release, location = self.release, Location(self.path)
        situation.used.update(situation.given.keys() & {WHEEL})
        file = release.sdist if situation.given.get(WHEEL) != "true" else None
        file = file or wheel_for(release.wheels, situation.target.world, situation.matrix)
        if file is None:
            reason = f"{self.project} has no wheel for that Python and platform, or the matrix lacks them"
            return Unbuilt(reason, None)
        download = Download(release.address(file), file.checksum)
        part = from_metadata(situation, self.project, release.version, location)
        return Reading(
            situation.name,
            release.version,
            _source(release, file, download, situation.facts) + part + Part(signs=_signs(release, file)),
            location,
            source=download,
            is_sdist=not file.is_wheel,
            wheel=file.name if file.is_wheel else "",
            format="wheel" if file.is_wheel else "pyproject",
            extras=chosen_extras(situation),
            has_spec=False,
        )

    def settled(self, package: Package, facts: Facts) -> Facts:
        check_was_read(package, facts, Location(self.path))
        return replace(facts, release=self.release)

    def origin(self, feedstock: Path, root: Path) -> Origin:
        return Origin("project", {"name": self.project})


def _signs(release: IndexRelease, file: ReleaseFile) -> Sign:
    """Marks an sdist as compiling if upstream's own wheels hold extensions, however it builds them."""
    has_extensions = any(not re.search(r"-none-[^-]+$", wheel.name) for wheel in release.wheels)
    is_compiled = not file.is_wheel and has_extensions and not any(map(is_pure, release.wheels))
    return Sign.COMPILES if is_compiled else Sign.NONE


def _source(release: IndexRelease, file: ReleaseFile, download: Download, facts: Facts) -> Part:
    found = Collector()
    checksum = file.checksum
    if checksum is None or checksum[0] != "sha256":
        found.questions.append(download)
        checksum = ("sha256", sha256) if (sha256 := facts.sha256.get(download.key)) else None
    folder = download.url.removesuffix(file.name)
    first, *rest = following(file.name, release.version)
    found.add(Slot.SOURCE, Source((Computed("pypi"), f"{folder}{first}", *rest), checksum))
    if release.is_yanked:
        found.note("warning", release.version, "upstream has yanked this release", Location(release.path))
    return found.part() + wheel_bounds(file.name)
