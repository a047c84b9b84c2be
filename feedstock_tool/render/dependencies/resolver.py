"""Chooses where each dependency comes from: the channels, a feedstock, a sibling spec or the package
index.
"""

import graphlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.release import OnIndex
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.spec.files import is_spec
from feedstock_tool.cuda.toolkits import NO_CUDA
from feedstock_tool.diagnostics import ToolError, shown
from feedstock_tool.names import names_for_specs
from feedstock_tool.recipe.discovery import feedstocks_below
from feedstock_tool.render.dependencies.demands import SECTIONS, Demand, bounds_of, demands_of
from feedstock_tool.render.dependencies.offer import Offer
from feedstock_tool.render.dependencies.tree import Dependency, Supply
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import Choices, project_of, stored_choices
from feedstock_tool.render.renderer import Renderer, Task
from feedstock_tool.upstream.releases import IndexRelease, releases_of, unknown_project
from feedstock_tool.versions import admits

MAX_DEPENDENCIES = 200
MAX_STEPS_BACK = 10  # older releases that are tried, to get round a conflict


@dataclass(frozen=True, eq=False)
class Member:
    """A feedstock of the stack. One that is on the disk already, and stays as it is, has no task."""

    rendering: Rendering
    task: Task | None = None

    def version_of(self, name: str) -> str | None:
        return next((o.version for job in self.rendering.jobs for o in job.outputs if o.name == name), None)

    @property
    def is_from_index(self) -> bool:
        return self.task is not None and isinstance(self.task.input, OnIndex)

    def meets(self, name: str, demands: Sequence[Demand]) -> bool:
        version = self.version_of(name)
        return version is not None and all(demand.admits(version) for demand in demands)


@dataclass(frozen=True)
class Stack:
    tasks: list[Task]  # for the dependencies
    needs: Mapping[Path, list[Dependency]]  # by the folder of each feedstock


class _Conflict(ToolError):
    def __init__(self, message: str, help: str, feedstocks: Sequence[str]) -> None:
        super().__init__(message, help=help)
        self.feedstocks = feedstocks


class Resolver:
    """What only the tests need is left out: in nixpkgs, that leads to nearly everything."""

    def __init__(self, renderer: Renderer, choices: Choices) -> None:
        self._renderer = renderer
        self._choices = choices
        self._names = names_for_specs(renderer.settings.names)
        self._offer = Offer(renderer.completer.channels, self._names, renderer.completer.is_offline)
        self._rendered: dict[tuple[str, Path | IndexRelease], Member] = {}
        self._ruled_out: set[tuple[str, str | None]] = set()  # pairs of a package and a version
        self._missing: set[str] = set()

    def resolve(self, tasks: Sequence[Task], feedstocks: Sequence[Rendering]) -> Stack:
        """After a conflict it tries older releases of what it chose itself. Its error is of the first one."""
        self._converter = self._renderer.converter(tasks)
        self._roots = [Member(rendering) for rendering in feedstocks]
        for task in tasks:
            with suppress(ToolError):  # rendering it will report the fault
                self._roots.append(Member(self._renderer.render(task, self._converter), task))
        conflicts: list[_Conflict] = []
        while len(conflicts) <= MAX_STEPS_BACK:
            chosen: dict[str, Member] = {}
            try:
                self._settle(chosen)
            except _Conflict as conflict:
                conflicts.append(conflict)
                if not self._step_back(conflict, chosen):
                    break
            else:
                return self._stack(chosen)
        raise conflicts[0]

    def _step_back(self, conflict: _Conflict, chosen: Mapping[str, Member]) -> bool:
        for name in reversed(conflict.feedstocks):
            member = chosen.get(name)
            if member and member not in self._roots and member.is_from_index:
                self._ruled_out.add((name, member.version_of(name)))
                return True
        return False

    def _settle(self, chosen: dict[str, Member]) -> None:
        """Goes over the demands from the top, until every choice stands."""
        for _ in range(MAX_DEPENDENCIES * 5):
            demands = self._demands(chosen)
            for name in chosen.keys() - demands.keys():
                del chosen[name]
            if not self._revise(demands, chosen):
                return
        self._check_for_cycles(chosen)
        raise ToolError(
            "the dependencies' bounds keep changing each other", help="name some versions with =="
        )

    def _revise(self, demands: dict[str, list[Demand]], chosen: dict[str, Member]) -> bool:
        """Says whether a choice changed. Replacing one ends the pass, as it may change all that is below it.

        A new member's own demands are met in the same pass, so the number of passes does not grow with the
        stack. They are not yet all that holds in their environments, so an error waits for the next pass.
        """
        names, has_changed = list(demands), False
        lacking = sum(self._needs_a_feedstock(name, own) for name, own in demands.items())
        for name in names:  # a list that grows
            if lacking > MAX_DEPENDENCIES:
                message = f"the channels lack more than the limit of {MAX_DEPENDENCIES} dependencies"
                raise ToolError(message, help="check that they are the right channels")
            try:
                member = self._choose(name, demands[name], chosen)
            except ToolError:
                if has_changed:
                    return True
                raise
            if member is not chosen.get(name):
                earlier, has_changed = chosen.pop(name, None), True
                chosen.update({name: member} if member else {})
                if earlier or not member:
                    return True
                for other, demand in demands_of(member.rendering, {}):
                    if other not in demands:
                        names.append(other)
                        lacking += self._needs_a_feedstock(other, [demand])
                    demands.setdefault(other, []).append(demand)
        return has_changed

    def _needs_a_feedstock(self, name: str, demands: Sequence[Demand]) -> bool:
        return bool(self._names.project_for(name) and self._offer.unmet(name, demands))

    def _demands(self, chosen: Mapping[str, Member]) -> dict[str, list[Demand]]:
        suppliers = {name: member.rendering for name, member in chosen.items()}
        found: dict[str, dict[Demand, None]] = {}
        pending = list(self._roots)
        for member in pending:
            for name, demand in demands_of(member.rendering, suppliers):
                if name not in found and name in chosen and chosen[name] not in self._roots:
                    pending.append(chosen[name])
                found.setdefault(name, {})[demand] = None
        return {name: list(demands) for name, demands in found.items()}

    def _choose(self, name: str, demands: Sequence[Demand], chosen: Mapping[str, Member]) -> Member | None:
        """None leaves the package to the channels."""
        self._missing.discard(name)
        if not (unmet := self._offer.unmet(name, demands)):
            return None
        first = unmet[0].bounds[0].feedstock
        user = next(m for m in (*self._roots, *chosen.values()) if m.rendering.folder.name == first)
        own = next((m for m in (*self._roots, *self._on_disk) if m.version_of(name)), None)
        if own and own in self._roots and own.meets(name, unmet):
            return own
        if own not in self._roots and (sibling := self._sibling(name, user)) and sibling.meets(name, unmet):
            return sibling
        if own and own.meets(name, unmet):
            return own
        if own and (own in self._roots or not project_of(own.rendering.folder)):
            raise self._conflict(name, unmet, f"{shown(own.rendering.folder)} makes {own.version_of(name)}")
        project = self._names.project_for(name, user.rendering.inputs.get(name, ""))
        member = self._from_index(name, project, unmet, user) if project and self._renderer.network else None
        self._missing.update([] if member else [name])
        return member

    @cached_property
    def _on_disk(self) -> list[Member]:
        members = []
        for feedstock in feedstocks_below(self._renderer.output) if self._renderer.output.is_dir() else ():
            with suppress(ToolError):  # `lint` reports a recipe that cannot be read
                members.append(Member(from_feedstock(feedstock)))
        return members

    def _sibling(self, name: str, user: Member) -> Member | None:
        if user.task is None or user.task.input.project:
            return None
        spec = self._converter.specs.siblings.find(
            user.rendering.inputs.get(name, name), user.task.input.path
        )
        return self._member(name, spec, user) if spec and is_spec(spec) else None

    def _from_index(self, name: str, project: str, demands: Sequence[Demand], user: Member) -> Member | None:
        bounds = [bound for demand in demands for bound in demand.bounds]
        if not (releases := releases_of(project)):
            if all(bound.section != "run" for bound in bounds) and not user.is_from_index:
                return None  # a spec's input for the build may be a library or a program
            help = "map it to its conda package in the `names` setting, or give it a spec or a feedstock"
            raise ToolError(
                f"{bounds[0].feedstock} needs {name}, and {unknown_project(project).message}", help=help
            )
        names_early = any(re.match(r"==|.*>=[\d.]+(a|b|rc|dev)[1-9]", bound.versions) for bound in bounds)
        fitting = [
            release
            for release in releases
            if (
                release.is_ordinary
                or (names_early and not release.is_yanked)
                or any(b.versions == f"=={release.version}" for b in bounds)
            )
            and (name, release.version) not in self._ruled_out
            and all(demand.admits(release.version) for demand in demands)
        ]
        pythons = {demand.python for demand in demands if demand.python}
        toolkits = self._choices_of(user).options.matrix.over(self._converter.defaults).cuda
        beside = (
            self._offer.ranges_beside(name, demands, [t for t in toolkits if t != NO_CUDA])
            if fitting[1:]
            else []
        )

        def suitability(release: IndexRelease) -> tuple[int, int]:
            suited = (any(admits(versions, release.version) for versions in ranges) for ranges in beside)
            return sum(suited), sum(map(release.supports, pythons))

        best = max(fitting, key=suitability, default=None)  # the first of equals, which is the newest
        if best is None:
            newest = next((release for release in releases if release.is_ordinary), releases[0])
            raise self._conflict(name, demands, f"the newest on the package index is {newest.version}")
        return self._member(name, best, user)

    def _choices_of(self, member: Member) -> Choices:
        return (member.task.choices if member.task else self._choices).over(
            stored_choices(member.rendering.folder)
        )

    def _member(self, name: str, given: Path | IndexRelease, user: Member) -> Member:
        """A dependency is built for the matrix of the feedstock that needs it."""
        if (name, given) not in self._rendered:
            above = self._choices_of(user)
            if isinstance(given, Path):
                options = replace(self._choices.options, matrix=above.options.matrix)
                task = Task(SpecFile(given), replace(above, options=options))
            else:
                assert self._renderer.network is not None
                options = Options(above.options.matrix, name=name)
                task = Task(
                    OnIndex(self._renderer.network.without_stub(given)), replace(above, options=options), True
                )
            self._renderer.announce(f"{user.rendering.folder.name} needs {name}")
            try:
                self._rendered[name, given] = Member(self._renderer.render(task, self._converter), task)
            except ToolError as error:
                error.message = f"{user.rendering.folder.name} needs {name}: {error.message}"
                raise
        return self._rendered[name, given]

    def _conflict(self, name: str, demands: Sequence[Demand], offered: str) -> _Conflict:
        bounds = list(dict.fromkeys(bound for demand in demands for bound in demand.bounds))
        bounds = [bound for bound in bounds if bound.versions != "*"] or bounds
        needs = ", and ".join(dict.fromkeys(f"{bound.feedstock} needs {bound}" for bound in bounds))
        if in_channels := self._offer.versions(name, demands[0].platform):
            offered += f", and the channels' newest is {in_channels[-1]}"
        help = f"{offered}; render other versions, or loosen a bound in its recipe and render that feedstock"
        return _Conflict(f"no version of {name} fits: {needs}", help, [bound.feedstock for bound in bounds])

    def _needs(self, member: Member, chosen: Mapping[str, Member]) -> Iterator[Dependency]:
        rendering = member.rendering
        bounds = (b for s in SECTIONS for job in rendering.jobs for b in bounds_of(rendering, job, s))
        for bound in sorted({bound.name: bound for bound in bounds}.values(), key=lambda bound: bound.name):
            if supplier := chosen.get(bound.name):
                given = supplier.task and supplier.task.input
                own = Supply.SPEC if given and not given.project else Supply.FEEDSTOCK
                supply = Supply.INDEX if supplier.is_from_index else own
                found = supplier.rendering
                yield Dependency(
                    bound.name,
                    bound.versions,
                    supply,
                    supplier.version_of(bound.name),
                    found.folder,
                    found.spec,
                )
            else:
                yield Dependency(
                    bound.name,
                    bound.versions,
                    Supply.NOWHERE if bound.name in self._missing else Supply.CHANNEL,
                )

    def _check_for_cycles(self, chosen: Mapping[str, Member]) -> None:
        graph = {
            member.rendering.folder.name: [
                need.folder.name for need in self._needs(member, chosen) if need.folder
            ]
            for member in (*self._roots, *chosen.values())
        }
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            cycle = " needs ".join(reversed(error.args[1]))
            help = "render one of them alone, turn its requirement into a run constraint, and try again"
            raise ToolError(
                f"the dependencies form a cycle, so none can be built first: {cycle}", help=help
            ) from None

    def _stack(self, chosen: Mapping[str, Member]) -> Stack:
        self._check_for_cycles(chosen)
        members = {member.rendering.folder: member for member in (*chosen.values(), *self._roots)}
        tasks = [member.task for member in members.values() if member.task and member not in self._roots]
        return Stack(tasks, {folder: list(self._needs(member, chosen)) for folder, member in members.items()})
