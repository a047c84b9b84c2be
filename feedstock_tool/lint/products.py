"""What is kept of each recipe for the rules that compare feedstocks. It is kept small."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from feedstock_tool.diagnostics import Location
from feedstock_tool.files import read_text
from feedstock_tool.recipe.model import Job, Output, Recipe, is_static
from feedstock_tool.versions import version_range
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


@dataclass(slots=True)
class Product:
    """One package of a feedstock, in all its variants."""

    recipe: Path
    root: Path
    name: str
    version: str
    version_line: int
    is_checked: bool  # false for a sibling that is read only to be compared with
    builds: set[Build] = field(default_factory=set)
    needs: dict[Need, set[Build]] = field(default_factory=dict)

    def location(self, line: int, column: int = 0) -> Location:
        """Read again from the file, so that no text has to be kept."""
        whole = Location.of_line(self.recipe, read_text(self.recipe), line)
        return span_at(self.recipe, line, column - 1, whole.excerpt) if column else whole


def products_of(recipe: Recipe, is_checked: bool = True) -> list[Product]:
    found: dict[tuple[str, str], Product] = {}
    for job in recipe.jobs:
        for output in job.outputs:
            if (key := (output.name, output.version)) not in found:
                line = output.version_node.location.line
                found[key] = Product(recipe.feedstock.recipe, recipe.feedstock.root, *key, line, is_checked)
            builds = {_build(output, job)} if job.is_enabled else set()
            found[key].builds |= builds
            for need in _needs(output, job):
                found[key].needs.setdefault(need, set()).update(builds)
    return list(found.values())


def _build(output: Output, job: Job) -> Build:
    python = job.python if "python" in output.variant and "python" in job.variants.nodes else None
    return Build(None if output.noarch else job.platform, python, job.toolkit, job.capability)


def _needs(output: Output, job: Job) -> Iterable[Need]:
    own = {other.name for other in job.outputs}
    for section in ("build", "host", "run", "test"):
        for requirement in output.required(section):
            if (
                requirement.name not in own
                and requirement.name not in ("python", "pip")
                and not requirement.toolchain
            ):
                versions = (
                    version_range(requirement.text)
                    if is_static(requirement.text) and requirement.text != requirement.name
                    else "*"
                )
                location = requirement.node.location
                yield Need(
                    requirement.name, versions or "*", section == "run", location.line, location.column
                )
