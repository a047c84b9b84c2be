"""Whether the channels have a package at a version that fits."""

from collections.abc import Sequence

from rattler import RepoDataRecord

from feedstock_tool.names import Names
from feedstock_tool.render.dependencies.demands import Demand
from feedstock_tool.upstream.channels import builds_of, gateway, package_names
from feedstock_tool.versions import admits, package_name, version_range


class Offer:
    def __init__(self, channels: Sequence[str], names: Names, is_offline: bool) -> None:
        self._channels = channels
        self._names = names
        self._gateway = None if is_offline else gateway()
        self._builds: dict[tuple[str, str], list[RepoDataRecord]] = {}

    def unmet(self, name: str, demands: Sequence[Demand]) -> list[Demand]:
        """Without a network, the common packages of conda-forge are taken to fit.

        A channel is often some weeks late with a new Python, so one Python of the matrix is enough.
        """
        if self._gateway is None:
            return list(demands) if self._names.is_guess(name) else []
        fitting = {
            demand: [r for r in self._records(name, demand.platform) if demand.admits(str(r.version))]
            for demand in demands
        }
        if not any(_runs_on(record, demand.python) for demand in demands for record in fitting[demand]):
            return list(demands)
        return [demand for demand in demands if not fitting[demand]]

    def ranges_beside(self, name: str, demands: Sequence[Demand], toolkits: Sequence[str]) -> list[set[str]]:
        """For each package of the channels in the same environments, the ranges of `name` that its
        builds take.
        """
        found = []
        for bound, platform, python in {
            (bound, demand.platform, demand.python)
            for demand in demands
            for bound in demand.beside
            if self._records(bound.name, demand.platform)
        }:
            records = (
                r for r in self._records(bound.name, platform) if admits(bound.versions, str(r.version))
            )
            usable = [
                r
                for r in records
                if _runs_on(r, python) and any(admits(_range_of(r, "cuda-version"), t) for t in toolkits)
            ]
            found.append({_range_of(record, name) for record in usable} or {"*"})
        return found

    def versions(self, name: str, platform: str) -> list[str]:
        return [
            str(version) for version in sorted({record.version for record in self._records(name, platform)})
        ]

    def _records(self, name: str, platform: str) -> list[RepoDataRecord]:
        if self._gateway and (name, platform) not in self._builds:
            is_there = name in package_names(tuple(self._channels), (platform,))
            self._builds[name, platform] = (
                builds_of(self._channels, name, platform, self._gateway) if is_there else []
            )
        return self._builds.get((name, platform), [])


def _range_of(record: RepoDataRecord, name: str) -> str:
    ranges = (version_range(spec) for spec in record.depends if package_name(spec) == name)
    return next(filter(None, ranges), "*")


def _runs_on(record: RepoDataRecord, python: str | None) -> bool:
    return python is None or any(
        admits(_range_of(record, "python"), f"{python}.{micro}") for micro in (0, 50)
    )
