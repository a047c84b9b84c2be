"""What is kept of each recipe for the rules that compare feedstocks. It is kept small."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_text
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.model import Job, Output, Recipe
from feedstock_tool.versions import build_pattern
from feedstock_tool.yaml_nodes import span_at


class Build(NamedTuple):
    """What a job builds for. None stands for any."""

    platform: str | None
    python: str | None
    toolkit: str | None
    capability: str | None

    def serves(self, user: "Build") -> bool:
        return all(
            made is None or used is None or made == used for made, used in zip(self, user, strict=True)
        )


class Need(NamedTuple):
    name: str
    versions: str
    is_run: bool
    line: int
    column: int
    build: str = ""  # a pattern of build strings


@dataclass(slots=True)
class Product:
    """One package of a feedstock, in all its variants."""

    recipe: str
    name: str
    version: str
    version_line: int
    is_checked: bool  # false for a sibling that is read only to be compared with
    builds: frozenset[Build] = frozenset()
    needs: dict[Need, frozenset[Build]] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return Feedstock(Path(self.recipe)).root

    def needing_only(self, names: Collection[str]) -> "Product":
        needs = {need: _shared(builds) for need, builds in self.needs.items() if need.name in names}
        return replace(self, builds=_shared(self.builds), needs=needs)

    def location(self, line: int, column: int = 0) -> Location:
        """Read again from the file, so that no text has to be kept."""
        path = Path(self.recipe)
        whole = Location.of_line(path, read_text(path), line)
        return span_at(path, line, column - 1, whole.excerpt) if column else whole


@lru_cache(maxsize=1024)
def _shared(builds: frozenset[Build]) -> frozenset[Build]:
    return builds


def products_of(recipe: Recipe, is_checked: bool = True) -> list[Product]:
    found: dict[tuple[str, str], Product] = {}
    for job in recipe.jobs:
        for output in job.outputs:
            if (key := (output.name, output.version)) not in found:
                line = output.version_node.location.line
                found[key] = Product(str(recipe.feedstock.recipe), *key, line, is_checked)
            builds = {_build(output, job)} if job.is_enabled else set()
            found[key].builds |= builds
            for need in _needs(output, job):
                found[key].needs[need] = found[key].needs.get(need, frozenset()) | builds
    return list(found.values())


def _build(output: Output, job: Job) -> Build:
    python = job.python if "python" in output.variant and "python" in job.variants.nodes else None
    return Build(None if output.noarch else job.platform, python, job.toolkit, job.capability)


def _needs(output: Output, job: Job) -> Iterable[Need]:
    left_out = {"python", "pip", *(other.name for other in job.outputs)}
    for section in ("build", "host", "run", "test"):
        for requirement in output.required(section):
            if requirement.name not in left_out and not requirement.toolchain:
                versions = requirement.versions if requirement.text != requirement.name else None
                build = (
                    build_pattern(requirement.text) if versions and requirement.text.count(" ") > 1 else ""
                )
                place = requirement.node.location
                yield Need(
                    requirement.name, versions or "*", section == "run", place.line, place.column, build
                )
