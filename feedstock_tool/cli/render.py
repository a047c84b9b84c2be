"""`feedstock-tool render`."""

import re
from pathlib import Path

import click

from feedstock_tool.cli.options import (
    channel_option,
    echo_json,
    maintainer_option,
    matrix_options,
    output_format,
    output_option,
    source_option,
    with_settings,
)
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import ToolError, UsageError
from feedstock_tool.settings import Matrix, Settings


@click.command(short_help="Convert Nix specs or Python projects into feedstocks.")
@click.argument("paths", nargs=-1, type=click.Path())
@output_option("feedstocks", "Where the feedstocks go.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="What the spec takes from outside: true, false, (a Nix expression) or text.",
)
@maintainer_option
@click.option(
    "--layout",
    type=click.Choice(["per-capability", "fat"]),
    help="One package for each capability, or one for all.",
)
@click.option(
    "--recipe-format",
    type=click.Choice(["v0", "v1"]),
    help="v0 is meta.yaml, the default; v1 is recipe.yaml.",
)
@click.option(
    "--for",
    "audience",
    type=click.Choice(["channel", "conda-forge"]),
    help="Your own channel, the default; or conda-forge's staged-recipes.",
)
@click.option(
    "--with-dependencies", is_flag=True, help="Also render the dependencies that the channels lack."
)
@source_option("A local tree or archive to read in place of a spec's source.")
@channel_option
@click.option(
    "--offline",
    is_flag=True,
    envvar="FEEDSTOCK_TOOL_OFFLINE",
    help="Use no network, and say what is missing.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a file would change.")
@matrix_options("to write variants for")
@output_format()
@with_settings
def render(
    paths: tuple[str, ...],
    output: Path,
    assignments: tuple[str, ...],
    maintainers: tuple[str, ...],
    layout: str | None,
    recipe_format: str | None,
    audience: str | None,
    with_dependencies: bool,
    sources: dict[str, Path],
    offline: bool,
    check: bool,
    matrix: Matrix,
    settings: Settings,
    output_format: str,
) -> None:
    """Convert Nix specs, or Python projects, into feedstocks.

    A path is a spec, a folder, an archive, a feedstock, pypi:NAME[==VERSION] or git+URL[@REF]. What is
    rendered over its feedstock is merged with your edits. A feedstock alone gets the settings' new Pythons,
    toolkits and pytorch versions, and its README is written again. With --recipe-format v1, its meta.yaml
    is translated instead.

    \b
    Examples:
      feedstock-tool render pypi:torchsort --for conda-forge --maintainer YOU
      feedstock-tool render tern-feedstock/ --recipe-format v1
      feedstock-tool render pypi:flashinfer-python==0.7.1 --with-dependencies
      feedstock-tool render git+ssh://git@example.org/team/tern@v1.4.0
      feedstock-tool render default.nix --cuda 12.9 --capabilities 8.0,9.0
      feedstock-tool render feedstocks/ --check
    """
    from feedstock_tool.convert.inputs.base import Options
    from feedstock_tool.convert.package import Layout
    from feedstock_tool.render import report
    from feedstock_tool.render.batch import finish_killed_saves, render_all
    from feedstock_tool.render.dependencies.tree import tree_lines
    from feedstock_tool.render.origin import Choices

    options = Options(matrix, Layout(layout) if layout else None, dict(map(_assignment, assignments)))
    choices = Choices(options, maintainers, recipe_format or "", audience or "")
    choices.over(Choices(Options()))  # refuses the options that do not go together
    with Progress("rendering") as progress:
        if not check:
            finish_killed_saves(paths, output)
        batch = render_all(
            paths, output, choices, settings, offline, with_dependencies, progress.announce, sources
        )
        if not check:
            batch.write()
    entries: list[dict[str, object]] = []
    for result in batch.results:
        if isinstance(result, ToolError):
            show(result.describe() + "\n", err=True)
            entries.append({"error": result.as_json()})
            continue
        entries.append(report.as_json(result))
        if result.folder in batch.needs:
            entries[-1]["dependencies"] = [need.as_json() for need in batch.needs[result.folder]]
        if output_format == "text":
            show(report.as_text(result, check))
    if batch.needs and output_format == "text":
        show("\n".join(tree_lines(batch.needs)))
    for warning in batch.warnings:
        show(f"warning: {warning}", err=True)
    if output_format == "json":
        echo_json(entries)
    if any(isinstance(r, ToolError) or r.open_items or (check and r.changes) for r in batch.results):
        raise SystemExit(1)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_][\w'.-]*", name):
        raise UsageError(f"--set {text} is not NAME=VALUE", help="write it as in --set withJax=false")
    return name, value
