"""A project's own files as an input: a folder, an archive, or a commit of a repository."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from feedstock_tool.convert.build_systems.wheel import fits
from feedstock_tool.convert.facts import Facts
from feedstock_tool.convert.inputs.base import Origin, Situation
from feedstock_tool.convert.inputs.metadata import chosen_extras, from_metadata, wheel_bounds
from feedstock_tool.convert.package import Field, Note, Package, Slot, Source
from feedstock_tool.convert.part import Collector, Part
from feedstock_tool.convert.reading import Reading, Unbuilt
from feedstock_tool.convert.spec.identity import UNKNOWN_VERSION
from feedstock_tool.convert.spec.library import Specs
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.files import relative_path
from feedstock_tool.names import Names
from feedstock_tool.recipe.model import (
    CHECKOUT,
    OVERRULED_VERSION,
    PROJECT_FOLDER,
    SOURCE_KIND,
    TAG_PREFIX,
    WORKING_TREE,
)
from feedstock_tool.upstream.working_trees import WorkingTree

NAME, VERSION = "name", "version"  # for `--set`
COMPUTED = "the build computes it"
_VERSION_TEST = (
    """python -c "import importlib.metadata as m; v = m.version('{}'); """
    """assert v.split('+')[0] == '${{PKG_VERSION}}'.split('+')[0], v\""""
)


@dataclass(frozen=True)
class Identity:
    """A project's name or version. It is empty if nothing tells it."""

    text: str
    doubt: str = ""  # why it is only the likeliest one


@dataclass(frozen=True)
class SourceTree:
    path: Path
    name: Identity
    version: Identity
    source: Source  # as the recipe has it
    place: Path | WorkingTree  # where its files are read
    subfolder: str = ""  # of the project
    is_sdist: bool = False
    tag_prefix: str = "v"  # what stands before the version in its tags
    needs_tag: bool = False  # the build needs a repository with a tag of the version
    notes: tuple[Note, ...] = field(default=(), compare=False)

    @property
    def project(self) -> str:
        return canonicalize_name(self.name.text)

    @property
    def is_repacked(self) -> bool:
        return self.path.suffix == ".whl"

    def own_names(self, specs: Specs, names: Names, given: Mapping[str, str]) -> tuple[str, str]:
        project = canonicalize_name(given.get(NAME, self.project)) if self.name.doubt else self.project
        return names.name_for_project(project), project

    def pinned_toolkits(self) -> list[str]:
        return []

    def read(self, situation: Situation) -> Reading | Unbuilt:
        location, wheel = Location(self.path), self.path.name if self.is_repacked else ""
        if wheel and not fits(wheel, situation.target.world):
            return Unbuilt("the wheel is for another Python or platform", None)
        name, version, part = self._identity(situation)
        part += from_metadata(situation, name, version, location) + wheel_bounds(wheel)
        part += self._source(version)
        if not wheel and not self.is_sdist:  # what was only read is checked against what the build made
            part += Part.of(Slot.TEST_COMMANDS, _VERSION_TEST.format(name))
        return Reading(
            situation.name,
            version,
            part + Part(notes=self.notes),
            location,
            source=self.place,
            is_sdist=self.is_sdist,
            wheel=wheel,
            format="wheel" if wheel else "pyproject",
            options={"buildAndTestSubdir": (self.subfolder,)} if self.subfolder else {},
            extras=chosen_extras(situation),
            has_spec=False,
            tag_prefix=self.tag_prefix if self.needs_tag else None,
        )

    def _identity(self, situation: Situation) -> tuple[str, str, Part]:
        found, location, values = Collector(), Location(self.path), []
        for key, own in ((NAME, self.name), (VERSION, self.version)):
            given = situation.given.get(key, "") if own.doubt or key == VERSION else ""
            values.append(given or own.text or UNKNOWN_VERSION)
            if given:
                situation.used.add(key)
                if not re.fullmatch(r"\w[\w.+!-]*" if key == NAME else r"\d[\w.+!]*", given, re.ASCII):
                    raise ToolError(
                        f"`{given}` is no {key} for a package", location, f"give another to --set {key}"
                    )
            elif not own.text:
                message = f"neither the project's files nor git's tags settle its {key}"
                help = f"render with --set {key}=…; in a shallow clone, `git fetch --unshallow --tags` may do"
                found.leave_open(Slot.VERSION, message, help, location)
            elif own.doubt:
                reason = f"{own.doubt}, and {own.text} is the likeliest; --set {key} gives another"
                found.note("warning", key, reason, location)
        return canonicalize_name(values[0]), values[1], found.part()

    def _source(self, version: str) -> Part:
        kind = (
            CHECKOUT if self.source.git_url else WORKING_TREE if isinstance(self.place, WorkingTree) else ""
        )
        values = {
            SOURCE_KIND: kind,
            PROJECT_FOLDER: self.subfolder,
            TAG_PREFIX: (self.tag_prefix if kind == CHECKOUT and self.tag_prefix not in ("", "v") else ""),
            OVERRULED_VERSION: (
                self.version.text if kind == WORKING_TREE and version != self.version.text else ""
            ),
        }
        extra = (Field(key, (text,)) for key, text in values.items() if text)
        return Part({Slot.SOURCE: (self.source,), Slot.EXTRA: tuple(extra)})

    def settled(self, package: Package, facts: Facts) -> Facts:
        return replace(facts, release=None)

    def origin(self, feedstock: Path, root: Path) -> Origin:
        source = self.source
        place = relative_path(source.path, feedstock) if source.path else str(self.path.name)
        return Origin("tree", {"place": source.git_url or place, VERSION: self.version.text})
