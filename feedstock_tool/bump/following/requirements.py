"""Proposes edits for the requirements that upstream changed, added or dropped."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from feedstock_tool.bump.draft import Draft
from feedstock_tool.bump.following import bounds
from feedstock_tool.bump.following.items import item_after, range_edits, range_in, removing_requirements
from feedstock_tool.bump.following.machines import condition_for, machines_of
from feedstock_tool.bump.following.proposal import Proposal, on_requirement
from feedstock_tool.bump.pins import Channels
from feedstock_tool.names import Names
from feedstock_tool.project.machine import Machine
from feedstock_tool.project.model import Dependency, Project
from feedstock_tool.recipe.editing.recipe_text import RecipeText
from feedstock_tool.recipe.model import Output, Requirement

Listed = Mapping[str, Sequence[Dependency]]  # by name; markers may split an entry

# conda-forge's usual ways to name a project's package: matplotlib-base, dask-core, python-build, py-opencv.
_SPELLINGS = ("{}-base", "{}-core", "python-{}", "py-{}", "{}-python", "{}-py")
_FOR_DEVELOPERS = re.compile(r"test|dev|doc|lint|bench")  # the names of such extras
_ALWAYS_IN_HOST = ("pip", "wheel")


@dataclass(frozen=True)
class _Difference:
    """What the old and the new release say of one project, on the machines that matter."""

    name: str
    was: Sequence[Dependency]
    now: Sequence[Dependency]
    is_for_build: bool
    is_optional: bool = False
    extras: Sequence[str] = ()  # those of the new release that list it

    @property
    def section(self) -> str:
        return "host" if self.is_for_build else "run"

    def evidence(self, own: Requirement | None) -> str:
        verb = "builds with" if self.is_for_build else "needs"
        recipe = f"; the recipe has `{own.name if own.pin else own.node.text}`" if own else ""
        if not self.now and self.extras:
            return f"upstream now needs {self.name} only for the extra {self.extras[0]}{recipe}"
        if not self.now:
            return f"upstream no longer {verb} {self.name}{recipe}"
        was = f"was {_spelled(self.was)}" if self.was else "new"
        return f"upstream {verb} {self.name} {_spelled(self.now)} ({was}){recipe}"


def _spelled(requirements: Sequence[Dependency]) -> str:
    def spelled(requirement: Dependency) -> str:
        extras = f" with [{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        marker = f" if {requirement.marker}" if requirement.marker else ""
        return f"{requirement.specifier or 'of any version'}{extras}{marker}"

    return " or ".join(sorted(set(map(spelled, requirements))))


class _Release:
    """What one release of a project needs, by name."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.run = _by_name(project.requirements())
        self.optional = _by_name(found for found in project.dependencies if found.group)
        self.build = _by_name(project.build_dependencies)

    def extras_with(self, name: str) -> list[str]:
        return sorted({found.group for found in self.optional.get(name, ())})


def _by_name(dependencies: Iterable[Dependency]) -> Listed:
    found: dict[str, list[Dependency]] = {}
    for dependency in (dependency for dependency in dependencies if dependency.is_readable):
        found.setdefault(dependency.name, []).append(dependency)
    return found


class Comparison:
    """A recipe at its new version, beside what the old and the new release declare."""

    def __init__(
        self, draft: Draft, text: RecipeText, old: Project, new: Project, names: Names, channels: Channels
    ) -> None:
        self.draft, self.text, self.names, self.channels = draft, text, names, channels
        self.old, self.new = _Release(old), _Release(new)

    def proposals(self) -> Iterator[Proposal]:
        if self.old.run and self.new.project.gap():
            yield Proposal("the new source does not list its requirements, so they are not compared")
        for difference in self._differences():
            own = self._in_recipe(difference)
            if not difference.now:
                yield from (self._dropping(difference, own) for _ in own[:1])
            elif own:
                yield from self._moving(difference, own)
            elif not difference.is_optional:
                yield from self._adding(difference)

    @cached_property
    def _machines(self) -> tuple[list[Machine], list[Machine]]:
        old, new = (
            machines_of(self.draft.subject, side.project.requires_python) for side in (self.old, self.new)
        )
        return old, new

    def _differences(self) -> Iterator[_Difference]:
        def needed(listed: Listed, name: str, side: int) -> list[Dependency]:
            return [r for r in listed.get(name, ()) if any(m.needs(r) for m in self._machines[side])]

        old, new = self.old, self.new
        found = []
        names = set() if new.project.gap() else {*old.run, *new.run, *new.optional}
        for name in sorted(names - {canonicalize_name(new.project.name)}):
            was, now = needed(old.run, name, 0), needed(new.run, name, 1)
            if now or was:
                found.append(_Difference(name, was, now, False, extras=new.extras_with(name)))
            elif now := needed(new.optional, name, 1):
                found.append(_Difference(name, needed(old.optional, name, 0), now, False, is_optional=True))
        for name in sorted({*old.build, *new.build} if new.build else ()):
            found.append(_Difference(name, needed(old.build, name, 0), needed(new.build, name, 1), True))
        return (d for d in found if _spelled(d.was) != _spelled(d.now) and (d.was or not d.is_optional))

    def _conda_name(self, project: str) -> str:
        return self.names.in_place_of(project, at_run_time=True) or self.names.of_project(project)

    def _own_names(self, project: str) -> set[str]:
        return {project, *map(canonicalize_name, self.names.aliases(self._conda_name(project)))}

    def _is_guessed(self, difference: _Difference, requirement: Requirement) -> bool:
        """Whether a line may be a namesake's: only a like name ties it to the project, and not its range."""
        written = bounds.clauses_in(range_in(requirement.node.text))
        has_its_range = any(bounds.is_same(written, bounds.of_upstream(r.specifier)) for r in difference.was)
        return canonicalize_name(requirement.name) not in self._own_names(difference.name) and not (
            written and has_its_range
        )

    def _named(self, project: str, outputs: Sequence[Output], *sections: str) -> list[Requirement]:
        """One requirement for each line of the recipe that names a project's package."""
        known = {*self.old.run, *self.new.run, *self.new.optional, *self.new.build} - {project}
        spellings = self._own_names(project)
        if not any(
            canonicalize_name(r.name) in spellings for output in self.draft.outputs for r in output.required()
        ):
            spellings |= {spelling.format(project) for spelling in _SPELLINGS} - known
        found = (
            r
            for output in outputs
            for r in output.required(*sections)
            if canonicalize_name(r.name) in spellings
        )
        return list({(r.node.location, r.name): r for r in found}.values())

    def _in_recipe(self, difference: _Difference) -> list[Requirement]:
        sections = ("build", "host") if difference.is_for_build else ("run",)
        own = self._named(difference.name, self.draft.outputs, *sections)
        if not difference.now:  # unless another project, which is still needed, has the same package
            listed = self.new.build if difference.is_for_build else self.new.run
            needed = {
                r.name
                for name in listed.keys() - {difference.name}
                for r in self._named(name, self.draft.outputs, *sections)
            }
            return [requirement for requirement in own if requirement.name not in needed]
        if difference.is_for_build:
            return own
        others = self._named(difference.name, self.draft.outputs, "run_constrained", "test")
        if difference.name not in self.new.build:
            others += self._named(difference.name, self.draft.outputs, "host")
        # Outside `run`, only a bound that is written out can be said to follow upstream's.
        others = [requirement for requirement in others if range_in(requirement.node.text)]
        return [*own, *others] if own or difference.is_optional else []

    def _moving(self, difference: _Difference, own: Sequence[Requirement]) -> Iterator[Proposal]:
        was, now = self._needing(difference.was), self._needing(difference.now)
        for requirement in own:
            evidence, written = (
                difference.evidence(requirement),
                bounds.clauses_in(range_in(requirement.node.text)),
            )
            pair, caveat = self._ranges(difference, written), self._caveat(difference, requirement)
            if pair and bounds.has_change(written, *pair):
                if caveat:
                    yield Proposal(evidence)
            elif (
                not pair
                or not set(was) <= set(now)
                or self._is_pinned(difference, requirement)
                or self._is_guessed(difference, requirement)
            ):
                yield Proposal(evidence)
            else:
                clauses = bounds.moved(written, *pair)
                spec = f"{requirement.name} {','.join(map(str, clauses))}".rstrip()
                edits = range_edits(self.text, requirement, clauses) if clauses != written else []
                if not bounds.has_change(clauses, *pair):
                    caveat = f"upstream asks for {_spelled(difference.now)}"
                elif self._comment_on(requirement):
                    caveat = caveat or "its line has a comment"
                summary = (
                    f"moved `{requirement.name} {range_in(requirement.node.text)}".rstrip() + f"` to `{spec}`"
                )
                yield Proposal(
                    evidence, summary, edits, on_requirement(requirement.name), spec, caveat=caveat
                )

    def _needing(self, requirements: Sequence[Dependency]) -> list[Machine]:
        return [machine for machine in self._machines[1] if any(map(machine.needs, requirements))]

    def _is_pinned(self, difference: _Difference, requirement: Requirement) -> bool:
        """Whether a requirement gets its range from outside its own line, or is meant to have none."""
        is_bare = not range_in(requirement.node.text)
        is_global = difference.is_for_build and requirement.name in self.names.pinned
        return (
            bool(requirement.pin)
            or requirement.text != requirement.node.text
            or (is_bare and (is_global or difference.is_optional))
        )

    def _caveat(self, difference: _Difference, requirement: Requirement) -> str:
        """A warning about what upstream changed in a requirement besides its range, or ""."""
        old_extras, new_extras = (
            {e for r in side for e in r.extras} for side in (difference.was, difference.now)
        )
        if added := sorted(new_extras - old_extras):
            return f"upstream also needs its extra {added[0]}"
        item = self.text.item_on(line := requirement.node.location.line)
        is_conditional = "[" in self.text.comment_on(line) or not item or item.path[-1] in ("then", "else")
        if not is_conditional and set(self._needing(difference.was)) - set(self._needing(difference.now)):
            return "upstream needs it in fewer places than before"
        is_wider = difference.was and set(self._needing(difference.now)) - set(self._needing(difference.was))
        return "upstream needs it in more places than before" if is_conditional and is_wider else ""

    def _comment_on(self, requirement: Requirement) -> str:
        return re.sub(r"#\s*\[.*", "", self.text.comment_on(requirement.node.location.line)).strip()

    def _ranges(
        self, difference: _Difference, written: Sequence[bounds.Clause]
    ) -> tuple[list[bounds.Clause], list[bounds.Clause]] | None:
        """Upstream's old and new range for a recipe's line; None if markers leave several to pick from."""
        was = list(difference.was or self.old.optional.get(difference.name, ()))
        old_ranges, new_ranges = ({r.specifier for r in side} for side in (was, difference.now))
        if len(old_ranges) > 1:
            was = [r for r in was if bounds.is_same(bounds.of_upstream(r.specifier), written)]
            old_ranges = {r.specifier for r in was}
            if not was:
                return None
        if len(new_ranges) > 1:
            new_ranges = {
                r.specifier for r in difference.now if any(r.marker == other.marker for other in was)
            }
        if len(old_ranges) > 1 or len(new_ranges) != 1:
            return None
        return bounds.of_upstream(next(iter(old_ranges), SpecifierSet())), bounds.of_upstream(
            new_ranges.pop()
        )

    def _dropping(self, difference: _Difference, own: Sequence[Requirement]) -> Proposal:
        """Proposes to remove a requirement that upstream dropped.

        It stays if its line has a comment or the package has another use, as the maintainer may want it.
        """
        evidence, lines = difference.evidence(own[0]), [r.node.location.line for r in own]
        has_comment = any(map(self._comment_on, own)) or any(map(self.text.has_comment_above, lines))
        installing = self._named(difference.name, self._python_outputs(difference), "build", "host", "run")
        is_elsewhere = not set(lines) <= {requirement.node.location.line for requirement in installing}
        if difference.is_for_build:
            is_wanted = (
                difference.name in (*_ALWAYS_IN_HOST, *self.new.run) or own[0].name in self.names.tools
            )
        else:
            # Maintainers often keep what has become optional, so that the package loses no feature.
            is_wanted = not all(map(_FOR_DEVELOPERS.match, difference.extras))
        edits = removing_requirements(self.text, lines)
        if doubt := self.new.project.build_doubt if difference.is_for_build else self.new.project.doubt:
            return Proposal(
                f"{difference.name} stays, though the new release does not list it, since {doubt}"
            )
        is_guessed = any(self._is_guessed(difference, requirement) for requirement in own)
        if has_comment or is_elsewhere or is_wanted or is_guessed or not edits:
            return Proposal(evidence)
        return Proposal(
            evidence,
            f"dropped `{own[0].name if own[0].pin else own[0].node.text}` from {difference.section}",
            edits,
            on_requirement(own[0].name),
        )

    def _adding(self, difference: _Difference) -> Iterator[Proposal]:
        """Proposes to add a requirement that is new upstream.

        One that the old release needed too gets only a note, since the maintainer chose to leave it out.
        """
        if difference.is_for_build and difference.name in _ALWAYS_IN_HOST:
            return
        evidence, name = difference.evidence(None), self._conda_name(difference.name)
        outputs = self._python_outputs(difference)
        ranges = {requirement.specifier for requirement in difference.now}
        condition = condition_for(self._needing(difference.now), self._machines[1])
        if condition and any(condition) and all(output.noarch for output in outputs):
            # One package serves every Python, so only a range that suits them all can be required.
            sides = {clause.side for specifiers in ranges for clause in bounds.of_upstream(specifiers)}
            is_harmless = not sides or (sides == {"lower"} and condition[1].startswith("<"))
            condition = ("", "") if is_harmless and not condition[0] else None
        is_certain = outputs and len(ranges) == 1 and not any(r.address for r in difference.now)
        is_tool = difference.is_for_build and name in self.names.tools | self.names.pinned
        if difference.was or not is_certain or not condition or is_tool:
            yield Proposal(evidence)
        elif not (name := self._in_channels(name)):
            yield Proposal(
                f"{evidence}; the channels lack it, so add it after `render pypi:{difference.name}`"
            )
        else:
            spec = f"{name} {','.join(map(str, bounds.of_upstream(ranges.pop())))}".rstrip()
            edit = item_after(
                self.text, outputs, difference.section, name, self.text.item_lines(spec, *condition)
            )
            caveat = "upstream also needs an extra of it" if any(r.extras for r in difference.now) else ""
            summary = f"added `{spec}` to {difference.section}"
            yield Proposal(
                evidence, summary, [edit] if edit else [], on_requirement(name), spec, caveat=caveat
            )

    def _in_channels(self, name: str) -> str:
        spellings = dict.fromkeys([name, name.replace("-", "_"), name.replace("-", ".")])
        found = next(filter(self.channels.has, spellings), "")
        return found or ("" if self.names.is_guess(name) else name)

    def _python_outputs(self, difference: _Difference) -> list[Output]:
        """The variants of the output that installs the project: the one with most of its old requirements."""
        by_name: dict[str, list[Output]] = {}
        for output in (output for output in self.draft.outputs if output.named("python", difference.section)):
            by_name.setdefault(output.name, []).append(output)
        listed = self.old.build if difference.is_for_build else self.old.run
        counts = {
            name: sum(bool(self._named(project, outputs, difference.section)) for project in listed)
            for name, outputs in by_name.items()
        }
        best = [name for name in counts if counts[name] == max(counts.values())]
        return by_name[best[0]] if len(best) == 1 else []
