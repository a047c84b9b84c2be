"""Renders whatever the command line names. One bad spec doesn't stop the rest."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from feedstock_tool.convert.completion import names_of
from feedstock_tool.convert.converter import PROJECT_SETTINGS, Options
from feedstock_tool.convert.spec.files import argument_names, specs_below
from feedstock_tool.diagnostics import ToolError, UsageError, did_you_mean, shown
from feedstock_tool.names import canonical
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.processes import each
from feedstock_tool.recipe.discovery import (
    DEFAULT_FOLDER,
    RECIPE_FILES,
    Feedstock,
    default_paths,
    feedstocks_below,
)
from feedstock_tool.recipe.editing.saving import JOURNAL, finish_saving
from feedstock_tool.render.dependencies.tree import Needs
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import Choices, feedstock_of, recorded_spec
from feedstock_tool.render.refreshing import refreshed
from feedstock_tool.render.renderer import LARGE_BATCH, Renderer, Task
from feedstock_tool.settings import Matrix, Settings
from feedstock_tool.upstream.releases import PREFIX, Request

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Batch:
    results: list[Rendering | ToolError]
    warnings: list[str]
    may_fork: bool = False
    needs: Needs = field(default_factory=dict)  # what `--with-dependencies` found

    def write(self) -> None:
        renderings = [result for result in self.results if isinstance(result, Rendering)]
        if self.may_fork:  # by number, since a forked process has the renderings already
            list(each(lambda number: renderings[number].write(), range(len(renderings)), LARGE_BATCH))
        else:
            for rendering in renderings:
                rendering.write()


def finish_killed_saves(paths: Sequence[Path], output: Path) -> None:
    """Completes the killed saves in the output folder, and in the feedstocks that the command line names."""
    folders = [output, *(path for path in paths or [Path()] if path.is_dir())]
    for journal in (found for f in folders for start in ("", "*/") for found in f.glob(start + JOURNAL)):
        finish_saving(journal.parent)


def render_all(
    paths: Sequence[Path],
    output: Path,
    choices: Choices,
    settings: Settings,
    offline: bool = True,
    with_dependencies: bool = False,
    announce: Callable[[str], None] = lambda _: None,
    sources: Mapping[str, Path] | None = None,
) -> Batch:
    """Works everything out, and writes nothing. A path may also be `pypi:NAME`."""
    requests = list(dict.fromkeys(Request.parse(str(path)) for path in paths if str(path).startswith(PREFIX)))
    paths = [path for path in paths if not str(path).startswith(PREFIX)]
    specs, feedstocks = _inputs(paths) if paths or not requests else ([], [])
    check_matrix(choices.options.matrix.over(settings.matrix))
    converts = bool(specs or requests or with_dependencies)
    if not converts and (sources or not _is_default(choices)):
        help = f"give the spec or {PREFIX}NAME, or edit the recipe"
        raise UsageError("these options apply to specs and projects, and none was given", help=help)
    folders = [path for path in paths if path.is_dir()]
    renderer = Renderer(folders, output, settings, offline or not converts, announce, sources or {})
    found = [_attempt(renderer.task_for, request, choices) for request in requests]
    tasks = [*(Task(spec, choices) for spec in specs), *(task for task in found if isinstance(task, Task))]
    results: list[Rendering | ToolError] = [error for error in found if isinstance(error, ToolError)]
    if sources and not results:
        _check_sources(sources, _names_of(tasks, renderer))
    needs: Needs = {}
    if with_dependencies:
        from feedstock_tool.render.dependencies.resolver import Resolver

        as_they_are = (_attempt(from_feedstock, feedstock) for feedstock in feedstocks)
        stack = Resolver(renderer, choices).resolve(
            tasks, [r for r in as_they_are if isinstance(r, Rendering)]
        )
        tasks, needs = [*tasks, *stack.tasks], stack.needs
    results += renderer.render_each(tasks)
    rendered = [result for result in results if isinstance(result, Rendering)]
    unread = sorted(set(choices.options.given).difference(*(result.used_settings for result in rendered)))
    if unread and len(rendered) == len(results):
        _check_arguments(unread, specs)
    done = {result.folder.resolve() for result in rendered}
    warnings = [f"--set {name} had no effect: no spec read it" for name in unread if rendered]
    for feedstock in (feedstock for feedstock in feedstocks if feedstock.root.resolve() not in done):
        if (spec := recorded_spec(feedstock.root)) and spec.has_changed:
            warnings.append(
                f"{shown(spec.file)} has changed since {feedstock.name} was rendered; render it again"
            )
        results.append(_attempt(refreshed, feedstock, settings))
    usual = settings.root / DEFAULT_FOLDER
    if rendered and output == DEFAULT_FOLDER and not output.exists() and usual.is_dir():
        warnings.append(f"this makes a second folder of feedstocks; for {shown(usual)}, give that with -o")
    return Batch(results, warnings, renderer.completer.is_offline, needs)


def _attempt(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result | ToolError:
    try:
        return function(*arguments)
    except ToolError as error:
        return error


def _names_of(tasks: Sequence[Task], renderer: Renderer) -> set[str]:
    converter = renderer.converter(tasks)
    names = {name for task in tasks for name in names_of(converter, task.input, task.choices.options)}
    return names | {folder.name for name in names if (folder := feedstock_of(renderer.output, name))}


def check_matrix(matrix: Matrix) -> None:
    if unknown := [platform for platform in matrix.platform if platform not in NIX_SYSTEMS]:
        help = f"choose from {', '.join(NIX_SYSTEMS)}, with --platform or in the settings"
        raise UsageError(f"a spec cannot describe {unknown[0]}", help=help)
    if "11.8" in matrix.cuda:
        help = "choose CUDA 12.0 or later, with --cuda or in the settings"
        raise UsageError("conda-forge packages CUDA 11 under other names", help=help)


def _is_default(choices: Choices) -> bool:
    return choices in (Choices(Options()), Choices(Options(), recipe_format="v0"))


def _check_arguments(names: Sequence[str], specs: Sequence[Path]) -> None:
    if not specs:
        raise UsageError(
            f"--set {names[0]}: a project has no such setting", help=f"it has {', '.join(PROJECT_SETTINGS)}"
        )
    arguments = {name for spec in specs for name in argument_names(spec)}
    for name in names:
        if (head := name.partition(".")[0]) not in arguments:
            help = did_you_mean(head, arguments, "--set names an argument of a spec, or an attribute of one")
            raise UsageError(f"--set {name}: no spec takes `{head}`", help=help)


def _check_sources(sources: Mapping[str, Path], names: Collection[str]) -> None:
    for name in (name for name in sources if canonical(name) not in map(canonical, names)):
        help = did_you_mean(name, names, f"the packages are: {', '.join(sorted(names))}")
        raise UsageError(f"--source {name}: no spec or project has that name", help=help)


def _inputs(paths: Sequence[Path]) -> tuple[list[Path], list[Feedstock]]:
    specs: list[Path] = []
    feedstocks: list[Feedstock] = []
    for path in default_paths(paths):
        count = len(specs) + len(feedstocks)
        if path.is_dir():
            specs += specs_below(path)
            feedstocks += feedstocks_below(path)
        elif path.name in RECIPE_FILES:
            feedstocks.append(Feedstock(path))
        else:
            specs.append(path)
        if count == len(specs) + len(feedstocks):
            raise UsageError(
                f"{shown(path)} holds no spec and no recipe", help="give a .nix file or a feedstock"
            )
    return list({spec.resolve(): spec for spec in specs}.values()), feedstocks
