"""Renders whatever the command line names. One bad input doesn't stop the rest."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from packaging.utils import canonicalize_name

from feedstock_tool.convert.completion import LAYOUT
from feedstock_tool.convert.inputs import opening
from feedstock_tool.convert.inputs.base import Options
from feedstock_tool.convert.inputs.spec import SpecFile
from feedstock_tool.convert.spec.files import argument_names
from feedstock_tool.convert.target import CUDA_SUPPORT
from feedstock_tool.diagnostics import Location, ToolError, UsageError, did_you_mean, shown
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.processes import each
from feedstock_tool.recipe.discovery import DEFAULT_FOLDER, Feedstock, by_settings
from feedstock_tool.recipe.editing.saving import JOURNAL, finish_saving
from feedstock_tool.render.arguments import Arguments
from feedstock_tool.render.dependencies.resolver import Resolver
from feedstock_tool.render.dependencies.tree import Needs
from feedstock_tool.render.feedstocks import Rendering, from_feedstock
from feedstock_tool.render.origin import Choices, feedstock_of, recorded_spec
from feedstock_tool.render.reformatting import as_v1
from feedstock_tool.render.refreshing import refreshed
from feedstock_tool.render.renderer import LARGE_BATCH, Renderer, Task
from feedstock_tool.settings import Matrix, Settings, load_settings

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_PROJECT_SETTINGS = (
    "a project takes cudaSupport and extras; one on the index, wheel; "
    "and a tree, version, and the name if its files leave that open"
)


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


def finish_killed_saves(texts: Sequence[str], output: Path) -> None:
    """Completes the killed saves in the output folder, and in the feedstocks that the command line names."""
    folders = [output, *(Path(text) for text in texts or ["."] if "://" not in text and Path(text).is_dir())]
    for journal in (found for f in folders for start in ("", "*/") for found in f.glob(start + JOURNAL)):
        finish_saving(journal.parent)


def render_all(
    texts: Sequence[str],
    output: Path,
    choices: Choices,
    settings: Settings,
    offline: bool = True,
    with_dependencies: bool = False,
    announce: Callable[[str], None] = lambda _: None,
    sources: Mapping[str, Path] | None = None,
) -> Batch:
    """Works everything out, and writes nothing. `texts` are the command's arguments."""
    given = Arguments.of(texts)
    check_matrix(choices.options.matrix.over(settings.matrix))
    converts = given.converts or with_dependencies
    if not converts and (sources or not _is_default(choices)):
        help = "give the spec or the project, or edit the recipe"
        raise UsageError("these options apply to specs and projects, and none was given", help=help)
    renderer = Renderer(given.folders, output, settings, offline or not converts, announce, sources or {})
    found = list(_tasks(given, renderer, choices))
    tasks = [task for task in found if isinstance(task, Task)]
    results: list[Rendering | ToolError] = [error for error in found if isinstance(error, ToolError)]
    if sources and not results:
        _check_sources(sources, _names_of(tasks, renderer))
    needs: Needs = {}
    if with_dependencies:
        as_they_are = (_attempt(from_feedstock, feedstock) for feedstock in given.feedstocks)
        stack = Resolver(renderer, choices).resolve(
            tasks, [r for r in as_they_are if isinstance(r, Rendering)]
        )
        tasks, needs = [*tasks, *stack.tasks], stack.needs
    results += renderer.render_each(tasks)
    rendered = [result for result in results if isinstance(result, Rendering)]
    warnings = given.warnings
    if rendered and len(rendered) == len(results):
        warnings += _without_effect(choices.options, rendered, given.specs)
    done = {result.folder.resolve() for result in rendered}
    others = [feedstock for feedstock in given.feedstocks if feedstock.root.resolve() not in done]
    for feedstock in others:
        if (spec := recorded_spec(feedstock.root)) and spec.has_changed:
            warnings.append(
                f"{shown(spec.file)} has changed since {feedstock.name} was rendered; render it again"
            )
    results += _alone(others, settings, choices.recipe_format)
    usual = settings.root / DEFAULT_FOLDER
    if rendered and output == DEFAULT_FOLDER and not output.exists() and usual.is_dir():
        warnings.append(f"this makes a second folder of feedstocks; for {shown(usual)}, give that with -o")
    return Batch(results, warnings, renderer.completer.is_offline, needs)


def _tasks(given: Arguments, renderer: Renderer, choices: Choices) -> Iterator[Task | ToolError]:
    yield from (Task(SpecFile(spec), choices) for spec in given.specs)
    yield from (_attempt(renderer.task_for, request, choices) for request in given.requests)
    if not (given.projects or given.archives or given.repositories):
        return
    is_offline, mirrors = renderer.network is None, renderer.settings.mirrors
    revisions = [opening.git_address(text)[1] for text in given.repositories]
    # A folder or a revision that is named decides the version, even one below the feedstock's.
    trees = [
        *((_attempt(opening.open_folder, folder), True) for folder in given.projects),
        *((_attempt(opening.open_archive, text, renderer.network), True) for text in given.archives),
        *(
            (_attempt(opening.open_repository, text, mirrors, is_offline), bool(revision))
            for text, revision in zip(given.repositories, revisions, strict=True)
        ),
    ]
    yield from (tree if isinstance(tree, ToolError) else Task(tree, choices, back) for tree, back in trees)


def _alone(feedstocks: Sequence[Feedstock], own: Settings, format: str) -> Iterator[Rendering | ToolError]:
    """Each feedstock gets the settings of its own repository, as in `lint`."""
    for root, group in by_settings(feedstocks).items():
        settings = load_settings(root or own.root)
        settings = own if settings.root == own.root else settings
        yield from (_attempt(_in_format, feedstock, settings, format) for feedstock in group)


def _in_format(feedstock: Feedstock, settings: Settings, format: str) -> Rendering:
    if format == "v1" and not feedstock.is_v1:
        return as_v1(feedstock, settings)
    if format == "v0" and feedstock.is_v1:
        help = "render its spec or project with --recipe-format v0, or restore meta.yaml from git"
        raise ToolError("a recipe.yaml is not translated back", Location(feedstock.recipe), help)
    return refreshed(feedstock, settings)


def _attempt(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result | ToolError:
    try:
        return function(*arguments)
    except ToolError as error:
        return error


def _names_of(tasks: Sequence[Task], renderer: Renderer) -> set[str]:
    """The names that `--source` takes. A tree is a source itself."""
    converter = renderer.converter(tasks)
    others = (task for task in tasks if task.input.origin(renderer.output, renderer.output).kind != "tree")
    names = {name for task in others for name in converter.names_of(task.input, task.choices.options)}
    return names | {folder.name for name in names if (folder := feedstock_of(renderer.output, name))}


def check_matrix(matrix: Matrix) -> None:
    if unknown := [platform for platform in matrix.platform if platform not in NIX_SYSTEMS]:
        help = f"choose from {', '.join(NIX_SYSTEMS)}, with --platform or in the settings"
        raise UsageError(f"a spec cannot describe {unknown[0]}", help=help)
    if "11.8" in matrix.cuda:
        help = "choose CUDA 12.0 or later, with --cuda or in the settings"
        raise UsageError("conda-forge packages CUDA 11 under other names", help=help)


def _is_default(choices: Choices) -> bool:
    return choices == Choices(Options(), recipe_format=choices.recipe_format)


def _without_effect(options: Options, rendered: Sequence[Rendering], specs: Sequence[Path]) -> Iterator[str]:
    """Refuses an option that changed no recipe. A spec with an open item may not have got as far as that."""
    used = frozenset().union(*(result.used_settings for result in rendered))
    if options.layout and LAYOUT not in used:
        help = f"leave it out; if a source does compile kernels, add --set {CUDA_SUPPORT}=true"
        raise UsageError("--layout has no effect, since no recipe compiles kernels", help=help)
    for name in sorted(options.given.keys() - used):
        if name == CUDA_SUPPORT:
            help = "leave it out: a wheel is repacked as it is, and pure Python has nothing to compile"
            raise UsageError(f"--set {name} has no effect", help=help)
        if not specs:
            raise UsageError(f"--set {name}: this project has no such setting", help=_PROJECT_SETTINGS)
        arguments = {argument for spec in specs for argument in argument_names(spec)}
        if (head := name.partition(".")[0]) not in arguments:
            help = did_you_mean(head, arguments, "--set names an argument of a spec, or an attribute of one")
            raise UsageError(f"--set {name}: no spec takes `{head}`", help=help)
        if not any(result.open_items for result in rendered):
            raise UsageError(f"--set {name} has no effect, since no spec reads it", help="leave it out")
        yield f"--set {name} had no effect: no spec read it"


def _check_sources(sources: Mapping[str, Path], names: Collection[str]) -> None:
    for name in (name for name in sources if canonicalize_name(name) not in map(canonicalize_name, names)):
        help = did_you_mean(name, names, f"the packages are: {', '.join(sorted(names)) or 'none'}")
        raise UsageError(f"--source {name}: no spec or project on the index has that name", help=help)
