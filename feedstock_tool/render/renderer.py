"""Renders specs and releases into one folder of feedstocks, with one set of names and one network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from feedstock_tool.convert.completion import Completer
from feedstock_tool.convert.converter import Converter
from feedstock_tool.convert.inputs.base import Input
from feedstock_tool.convert.inputs.metadata import EXTRAS
from feedstock_tool.convert.inputs.release import OnIndex
from feedstock_tool.diagnostics import Location, ToolError, shown
from feedstock_tool.names import names_for_specs
from feedstock_tool.policy import load_policy
from feedstock_tool.processes import each
from feedstock_tool.render.feedstocks import Rendering, from_input
from feedstock_tool.render.origin import Choices, feedstock_of, stored_choices
from feedstock_tool.render.upstream_file import stored_facts
from feedstock_tool.settings import Settings
from feedstock_tool.upstream.index import pypi_address
from feedstock_tool.upstream.network import Network
from feedstock_tool.upstream.releases import PREFIX, Request, newest_release

LARGE_BATCH = 50  # specs


@dataclass(frozen=True)
class Task:
    """One feedstock to render."""

    input: Input
    choices: Choices
    may_go_back: bool = False  # to an older version than the feedstock has
    folder: Path | None = None  # the feedstock, where its folder need not have the package's name


class Renderer:
    def __init__(
        self,
        folders: Sequence[Path],
        output: Path,
        settings: Settings,
        offline: bool,
        announce: Callable[[str], None],
        sources: Mapping[str, Path],
    ) -> None:
        """`folders` are those that the specs were found in, and `sources` holds the values of `--source`."""
        self.folders = folders
        self.output = output
        self.settings = settings
        self.announce = announce
        self.network = None
        if not offline:
            self.network = Network(settings, announce)
        self.completer = Completer(self.network, settings.channels, sources)

    def converter(self, tasks: Sequence[Task]) -> Converter:
        """The feedstocks that are there already keep their names, as those of these tasks do."""
        made = [path.parent.parent.name for path in sorted(self.output.glob("*/recipe/*.yaml"))]
        names = replace(
            names_for_specs(self.settings.names), converted={canonicalize_name(name): name for name in made}
        )
        projects = {
            task.input.project: task.choices.options.name or names.name_for_project(task.input.project)
            for task in tasks
            if task.input.project
        }
        names = replace(names, converted={**names.converted, **projects})
        specs = [task.input.path for task in tasks if not task.input.project]
        return Converter(
            specs,
            names,
            load_policy(self.settings.root),
            self.settings.matrix,
            self.settings.toolkits,
            self.folders,
        )

    def task_for(self, request: Request, choices: Choices) -> Task:
        """Finds the release that was asked for.

        Without a network, only a feedstock's own release is known.
        """
        name = self.converter([]).names.name_for_project(request.project)
        folder = feedstock_of(self.output, name)
        if request.extras:
            given = {**choices.options.given, EXTRAS: ",".join(request.extras)}
            choices = replace(choices, options=replace(choices.options, given=given))
        if self.network:
            matrix = (choices.over(stored_choices(folder)) if folder else choices).options.matrix
            pythons = matrix.over(self.converter([]).defaults).python
            return Task(
                OnIndex(self.network.without_stub(newest_release(request, pythons))),
                choices,
                bool(request.versions),
            )
        release = stored_facts(folder).release if folder else None
        if release is None or (request.versions and not request.admits(release)):
            message = f"{PREFIX}{request} has not been rendered before, so it needs the package index"
            raise ToolError(message, help="leave out --offline")
        return Task(OnIndex(release), choices)

    def render(self, task: Task, converter: Converter) -> Rendering:
        try:
            return from_input(
                task.input,
                self.output,
                converter,
                task.choices,
                self.settings,
                self.completer,
                task.may_go_back,
                task.folder,
            )
        except OSError as error:
            location = Location(task.input.path)
            raise ToolError(
                f"{error.strerror}: {error.filename}", location, "check that it can be read"
            ) from None

    def render_each(self, tasks: Sequence[Task]) -> Iterator[Rendering | ToolError]:
        converter = self.converter(tasks)

        def rendering(task: Task) -> Rendering | ToolError:
            try:
                return self.render(task, converter).without_jobs()
            except ToolError as error:
                return ToolError(error.message, error.location, error.help)

        if len(tasks) > LARGE_BATCH:
            pypi_address(self.settings)  # its library is slow to import, and each process would
        # A process that has used the network has threads, and cannot be forked.
        results = each(rendering, tasks, 2) if self.completer.is_offline else map(rendering, tasks)
        claimed: dict[Path, Task] = {}
        for task, result in zip(tasks, results, strict=True):
            if (
                isinstance(result, Rendering)
                and (first := claimed.setdefault(result.folder, task)) is not task
            ):
                message = f"{shown(first.input.path)} defines {result.folder.name} too"
                help = "render one of them into another folder, with -o"
                result = ToolError(message, Location(task.input.path), help)
            yield result
