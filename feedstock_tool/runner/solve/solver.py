"""Solves the environments of jobs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import rattler
from rattler import RepoDataRecord
from rattler.exceptions import SolverError

from feedstock_tool.cuda.capabilities import card_of
from feedstock_tool.cuda.toolkits import (
    CARD_PACKAGE,
    DRIVER_PACKAGE,
    TOOLKIT_KEY,
    Toolkits,
)
from feedstock_tool.recipe.model import Job, Output, Requirement, is_static
from feedstock_tool.recipe.outputs import run_exports_of
from feedstock_tool.runner.channel.cards import channel_for_building
from feedstock_tool.runner.failures import Failure, Stage
from feedstock_tool.runner.solve.conflicts import Conflicts
from feedstock_tool.runner.solve.missing import how_to_supply, missing_specs
from feedstock_tool.upstream.channels import (
    builds_of,
    channel_addresses,
    complete,
    gateway,
    native_platform,
    reading_channels,
)
from feedstock_tool.upstream.package_store import run_exports
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Node

Solved = Mapping[str, Mapping[str, Mapping[str, str]]]  # versions by output, environment and package
Exports = Mapping[str, Sequence[str]]  # a package's run exports, by their kind
_CONFLICT_LINES = 30
# What a recent machine of each system offers, for platforms other than this one.
_FOREIGN = {
    "linux": {"__unix": "0", "__linux": "5.14", "__glibc": "2.34"},
    "osx": {"__unix": "0", "__osx": "14"},
}


@dataclass(frozen=True)
class Environments:
    records: tuple[RepoDataRecord, ...]  # of the build and host environments
    run: Mapping[str, list[str]]  # what each output will depend on, with the run exports
    versions: Mapping[str, dict[str, dict[str, str]]]  # by output, environment and package


def specs_of(output: Output, *sections: str) -> list[str]:
    """The match specs in some sections of an output, without what only a build could tell."""
    return [_spec(requirement) for requirement in output.required(*sections) if is_static(requirement.name)]


def specs_of_tests(output: Output, tests: Iterable[Node] | None = None) -> list[list[str]]:
    """What each test environment holds beside the package. recipe.yaml has one for each test and Python."""
    listed = [found for found in output.required("test") if is_static(found.name)]
    environments = []
    for test in output.node["test"]["others"].items if tests is None else tests:
        if versions := test["python"]["python_version"].items:
            environments += [[version.location] for version in versions]
        elif test["python"] or test["script"]:
            environments.append([item.location for item in test["requirements"]["run"].items])
    specs = ([_spec(found) for found in listed if found.node.location in own] for own in environments)
    return list(specs) or [list(map(_spec, listed))]


def _spec(requirement: Requirement) -> str:
    return requirement.text if is_static(requirement.text) else requirement.name


def planned_records(job: Job, run: Mapping[str, list[str]]) -> Iterator[dict[str, object]]:
    """The packages that a job will make, as a channel would list them."""
    for output in (output for output in job.outputs if is_static(output.name + output.version)):
        build = output.build_string if is_static(output.build_string) else "0"
        yield {
            "name": output.name,
            "version": output.version,
            "build": build,
            "build_number": output.build_number,
            "depends": run.get(output.name) or specs_of(output, "run"),
            "constrains": specs_of(output, "run_constrained"),
            "subdir": "noarch" if output.noarch else job.platform,
            "fn": f"{output.name}-{output.version}-{build}.conda",
        }


def planned_exports(output: Output) -> Exports:
    return {
        kind: [_spec(requirement) for requirement in found if is_static(requirement.name)]
        for kind, found in run_exports_of(output).items()
    }


def sibling_records(job: Job) -> list[dict[str, object]]:
    """The planned records of a job with several outputs, since one output may need another."""
    return list(planned_records(job, {})) if len(job.outputs) > 1 else []


class Solver:
    """Solves environments. It reads remote channels once, and folders each time, as builds add to them."""

    def __init__(self, channels: Sequence[str], toolkits: Toolkits, names: Sequence[str] = ()) -> None:
        """`names` are those of the channels that the given ones stand in for."""
        self.names = names or channels
        # All that any solve has chosen, by the job's id and the package's address.
        self.chosen: defaultdict[str, dict[str, RepoDataRecord]] = defaultdict(dict)
        self.channels = channel_addresses(channels)
        self._toolkits = toolkits
        self._gateway = gateway()
        self._lock = threading.RLock()
        self._needing_driver: set[str] = set()
        self._conflicts = Conflicts()

    def has(self, name: str) -> bool:
        return bool(builds_of(self.channels, name, native_platform(), self._gateway))

    def card_channel(self, job: Job) -> str:
        """The address of the channel that names the job's card, as `cards/X.Y` does for a user.

        A job that is not for one card may take packages for any.
        """
        return channel_for_building(
            [card_of(job.capability)] if job.capability else self._toolkits.cards
        ).as_uri()

    def driver_for(self, job: Job) -> str | None:
        """The `__cuda` version to assume for a job: that of its toolkit.

        A job without a toolkit gets the newest, but only if it cannot be solved without a driver.
        """
        return list(self._toolkits)[-1] if job.id in self._needing_driver else job.toolkit

    def solve(
        self, job: Job, title: str, specs: Sequence[str], folders: Sequence[str]
    ) -> list[RepoDataRecord]:
        if not specs:
            return []
        with self._lock, reading_channels():
            for folder in folders:
                self._gateway.clear_repodata_cache(folder)
            try:
                records = self._solution(job, specs, folders)
                self.chosen[job.id] |= {record.url: record for record in records}
                return records
            except SolverError as error:
                if self._wants_a_driver(job, error):
                    self._needing_driver.add(job.id)
                    return self.solve(job, title, specs, folders)
                lines = self._conflicts.told(specs, _told(error), partial(self._complaint, job, folders))
                help = how_to_supply(job, missing_specs("\n".join(lines)))
                message = f"the {title} environment cannot be solved"
                raise Failure(Stage.SOLVE, message, _shortened(lines), help) from None

    def _solution(self, job: Job, specs: Sequence[str], folders: Sequence[str]) -> list[RepoDataRecord]:
        return complete(
            rattler.solve(
                [self.card_channel(job), *folders, *self.channels],
                [rattler.MatchSpec(spec) for spec in specs],
                self._gateway,
                [rattler.Subdir(job.platform), "noarch"],
                virtual_packages=_virtual_packages(job, self.driver_for(job)),
                add_pip_as_python_dependency=not job.feedstock.is_v1,
            )
        )

    def _complaint(self, job: Job, folders: Sequence[str], specs: Sequence[str]) -> str:
        try:
            self._solution(job, specs, folders)
        except SolverError as error:
            return "" if self._wants_a_driver(job, error) else _told(error)
        return ""

    def _wants_a_driver(self, job: Job, error: SolverError) -> bool:
        return "__cuda" in str(error) and TOOLKIT_KEY not in job.variant and not self.driver_for(job)

    def environments(
        self, job: Job, folders: Sequence[str], exports_of: Callable[[RepoDataRecord], Exports] = lambda _: {}
    ) -> Environments:
        """Solves each output's build and host environments.

        `folders` must list the job's own outputs, if one needs another. `exports_of` gives the run exports
        of a package that is only listed, with no size.
        """
        records: dict[str, RepoDataRecord] = {}
        run, versions = {}, {}
        for output in job.outputs:
            build = self.solve(job, "build", specs_of(output, "build"), folders)
            strong = _exported(output, "build", build, ["strong"], exports_of)
            host_specs = [*specs_of(output, "host"), *strong] if output.requirements["host"] else []
            host = self.solve(job, "host", host_specs, folders)
            if output.noarch:
                exports = _exported(output, "host", host, ["noarch"], exports_of)
            else:
                exports = [*strong, *_exported(output, "host", host, ["weak", "strong"], exports_of)]
            run[output.name] = list(dict.fromkeys([*specs_of(output, "run"), *exports]))
            records |= {record.url: record for record in (*build, *host)}
            versions[output.name] = {"build": versions_in(build), "host": versions_in(host)}
        return Environments(tuple(records.values()), run, versions)


def versions_in(records: Iterable[RepoDataRecord]) -> dict[str, str]:
    return dict(sorted((record.name.normalized, str(record.version)) for record in records))


def _told(error: SolverError) -> str:
    return str(error).removeprefix("Cannot solve the request because of: ")


def _shortened(lines: Sequence[str]) -> list[str]:
    lines = [line.rstrip()[:200] for line in lines]
    return [*lines[:_CONFLICT_LINES], "…"] if len(lines) > _CONFLICT_LINES else lines


def _exported(
    output: Output,
    section: str,
    records: Sequence[RepoDataRecord],
    kinds: Sequence[str],
    exports_of: Callable[[RepoDataRecord], Exports],
) -> list[str]:
    """The run exports that an output gets from a section. Only packages that the recipe names export."""
    build = output.node["build"]
    if "*" in build["ignore_run_exports"].texts:
        return []
    ignored = set(map(package_name, build["ignore_run_exports"].texts))
    silenced = set(map(package_name, build["ignore_run_exports_from"].texts))
    named = {requirement.name for requirement in output.required(section)} - silenced
    exporters = [record for record in records if record.name.normalized in named]
    exports = [
        *run_exports([r for r in exporters if r.size]),
        *(exports_of(r) for r in exporters if not r.size),
    ]
    return [
        spec
        for found in exports
        for kind in kinds
        for spec in found.get(kind, ())
        if package_name(spec) not in ignored
    ]


def _virtual_packages(job: Job, driver: str | None) -> list[rattler.GenericVirtualPackage]:
    """The virtual packages for a job's solve, with the job's driver and card in place of the machine's."""
    if job.platform == native_platform():
        detected = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
        found = (package.into_generic() for package in detected)
        machine = {p.name.normalized: (str(p.version), str(p.build_string)) for p in found}
    else:
        offered = _FOREIGN.get(job.platform.partition("-")[0], {"__win": "10"})
        machine = {name: (version, "0") for name, version in offered.items()}
    machine.pop(CARD_PACKAGE, None)
    if driver:
        machine[DRIVER_PACKAGE] = driver, "0"
    if job.capability:
        machine[CARD_PACKAGE] = card_of(job.capability), "0"
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
        )
        for name, (version, build) in machine.items()
    ]
