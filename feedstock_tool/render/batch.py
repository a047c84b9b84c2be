"""Renders whatever some paths hold. One bad spec doesn't stop the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedstock_tool.convert.converter import Converter, Options
from feedstock_tool.convert.specs import argument_names, specs_below
from feedstock_tool.diagnostics import Location, ToolError, UsageError, did_you_mean, shown
from feedstock_tool.names import builtin_names
from feedstock_tool.platforms import NIX_SYSTEMS
from feedstock_tool.policy import load_policy
from feedstock_tool.recipe.discovery import RECIPE_FILES, Feedstock, default_paths, feedstocks_below
from feedstock_tool.render.feedstocks import Rendering, from_feedstock, from_spec
from feedstock_tool.render.origin import Choices
from feedstock_tool.settings import Settings


@dataclass(frozen=True)
class Batch:
    results: list[Rendering | ToolError]
    warnings: list[str]


def render_all(paths: Sequence[Path], output: Path, choices: Choices, settings: Settings) -> Batch:
    """Works everything out, and writes nothing."""
    specs, feedstocks = _inputs(paths)
    matrix = choices.options.matrix.over(settings.matrix)
    if unknown := [platform for platform in matrix.platform if platform not in NIX_SYSTEMS]:
        raise UsageError(f"a spec cannot describe {unknown[0]}", help=f"choose from {', '.join(NIX_SYSTEMS)}")
    if "11.8" in matrix.cuda:
        raise UsageError("conda-forge packages CUDA 11 under other names", help="choose CUDA 12.0 or later")
    if not specs and choices != Choices(Options()):
        raise UsageError(
            "these options apply to specs, and none was given", help="give the spec, or edit the recipe"
        )
    results = list(_from_specs(specs, output, choices, settings))
    rendered = [result for result in results if isinstance(result, Rendering)]
    unread = sorted(set(choices.options.given).difference(*(result.used_settings for result in rendered)))
    if unread and len(rendered) == len(results):
        arguments = {name for spec in specs for name in argument_names(spec)}
        for name in unread:
            if (head := name.partition(".")[0]) not in arguments:
                help = did_you_mean(
                    head, arguments, "--set names an argument of a spec, or an attribute of one"
                )
                raise UsageError(f"--set {name}: no spec takes `{head}`", help=help)
    done = {result.folder.resolve() for result in rendered}
    for feedstock in feedstocks:
        try:
            results += [] if feedstock.root.resolve() in done else [from_feedstock(feedstock)]
        except ToolError as error:
            results.append(error)
    return Batch(results, [f"--set {name} had no effect: no spec read it" for name in unread if rendered])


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


def _from_specs(
    specs: list[Path], output: Path, choices: Choices, settings: Settings
) -> Iterator[Rendering | ToolError]:
    converter = Converter(specs, builtin_names(), load_policy(settings.root), settings.matrix)
    claimed: dict[Path, Path] = {}
    for spec in specs:
        try:
            rendering = from_spec(spec, output, converter, choices, settings)
            if (first := claimed.setdefault(rendering.folder, spec)) != spec:
                message = f"{shown(first)} defines {rendering.folder.name} too"
                raise ToolError(message, Location(spec), "render one of them into another folder, with -o")
            yield rendering
        except ToolError as error:
            yield error
