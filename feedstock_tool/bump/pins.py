"""Whether the channels have the packages that a bumped recipe requires."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import rattler

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.releases import PassedOver
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.platforms import DEFAULT_PLATFORM
from feedstock_tool.recipe.model import is_static, short_python
from feedstock_tool.upstream.channels import builds_of, gateway
from feedstock_tool.versions import admits, build_pattern, package_name, version_range

_LATE_PATCH = 50  # for a build that needs some patch release of its Python


class Channels:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._builds: dict[tuple[str, str], list[rattler.RepoDataRecord]] = {}

    @cached_property
    def _reader(self) -> rattler.Gateway:
        return gateway()

    def _builds_of(self, name: str, platform: str) -> list[rattler.RepoDataRecord]:
        if (name, platform) not in self._builds:
            self._builds[name, platform] = builds_of(self._names, name, platform, self._reader)
        return self._builds[name, platform]

    def has(self, name: str) -> bool:
        """Whether the channels have a package of this name. False if they cannot be read."""
        with suppress(ToolError):
            return bool(self._builds_of(name, DEFAULT_PLATFORM))
        return False

    def lacks(self, spec: str) -> bool:
        """Whether the channels have a package, but in no version that meets a requirement."""
        name = package_name(spec)
        return self.has(name) and not any(
            map(rattler.MatchSpec(spec).matches, self._builds[name, DEFAULT_PLATFORM])
        )

    def check(self, draft: Draft, made: Collection[str]) -> None:
        """Raises `PassedOver` if the channels cannot meet a requirement that the bump changed.

        `made` names the group's own packages, which need not be in the channels yet.
        """
        for spec, name, platform, python in dict.fromkeys(_moved_requirements(draft, made)):
            builds = list(filter(rattler.MatchSpec(spec).matches, self._builds_of(name, platform)))
            if not any(_goes_with(build, python) for build in builds):
                place = f"Python {python} on {platform}" if builds else platform
                kind = f" ({build})" if (build := build_pattern(spec)) else ""
                raise PassedOver(f"the channels lack the matching {name}{kind} for {place}")


def _moved_requirements(draft: Draft, made: Collection[str]) -> Iterator[tuple[str, str, str, str]]:
    sweep = draft.subject.sweep
    for view, old, new in zip(sweep.views, sweep.rendered, draft.rendered, strict=False):
        before = {requirement.text for output in old.outputs for requirement in output.required()}
        for output in new.outputs if new and view.is_built else ():
            is_listed = "python" in output.variant and "python" in view.variants.nodes
            python = short_python(output.variant["python"]) if is_listed else ""
            for requirement in output.required("build", "host", "run"):
                text = requirement.text
                is_moved = text not in before and requirement.name not in made
                if is_moved and is_static(text) and version_range(text):
                    yield text, requirement.name, view.target.platform, python


def _goes_with(build: rattler.RepoDataRecord, python: str) -> bool:
    ranges = (version_range(spec) for spec in build.depends if package_name(spec) in ("python", "python_abi"))
    return not python or all(
        admits(versions or "*", python) or admits(versions or "*", f"{python}.{_LATE_PATCH}")
        for versions in ranges
    )
