"""The options that several commands share."""

import functools
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from feedstock_tool.cuda.toolkits import built_in_toolkits
from feedstock_tool.diagnostics import UsageError
from feedstock_tool.settings import (
    AXES,
    PUBLISH_TO_VARIABLE,
    REMOTE_CACHE_VARIABLE,
    Matrix,
    Settings,
    checked_axis,
    checked_maintainers,
    checked_remote_cache,
    checked_target,
    known_values,
    load_settings,
)

Command = Callable[..., Any]

_AXES = {
    "cuda": ("CUDA toolkits", "12.9,13.0"),
    "capabilities": ("Capabilities", "8.0,9.0"),
    "python": ("Pythons", "3.12,3.13"),
    "platform": ("Platforms", "linux-64"),
    "pytorch": ("Versions of pytorch", "2.9,2.10"),
}

paths_argument = click.argument("paths", nargs=-1, type=click.Path(path_type=Path))

channel_option = click.option(
    "-c",
    "--channel",
    "channels",
    multiple=True,
    metavar="CHANNEL",
    help="A channel to use in place of conda-forge; repeat it for more.",
)

pinning_option = click.option(
    "--pinning",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="conda-forge's conda_build_config.yaml, in place of the built-in essentials.",
)

maintainer_option = click.option(
    "--maintainer",
    "maintainers",
    multiple=True,
    metavar="HANDLE",
    callback=lambda _context, _option, handles: checked_maintainers(listed(handles)),
    help="A maintainer's GitHub handle; repeat it for more.",
)


def output_option(default: str, help: str) -> Callable[[Command], Command]:
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option(
        "-o", "--output", type=folder, default=default, metavar="DIR", show_default=True, help=help
    )


def source_option(help: str) -> Callable[[Command], Command]:
    return click.option(
        "--source",
        "sources",
        multiple=True,
        metavar="NAME=PATH",
        callback=lambda _context, _option, texts: dict(map(_source, texts)),
        help=help,
    )


def _source(text: str) -> tuple[str, Path]:
    name, _, written = text.partition("=")
    if not name or not written:
        raise UsageError(f"--source {text} is not NAME=PATH", help="begin with the package's name")
    if not (path := Path(written).expanduser()).exists():
        raise UsageError(f"--source {name}: {written} does not exist", help="check the path")
    return name, path


def output_format(*more: str) -> Callable[[Command], Command]:
    *others, last = names = ["text", "json", *more]
    help = f"{', '.join(others)} or {last}.  [default: text]"
    return click.option(
        "--output-format", type=click.Choice(names), default="text", metavar="FORMAT", help=help
    )


def completing(
    choices: Callable[[], Iterable[str]],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion for the last item of a list with commas."""

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        before, comma, last = typed.rpartition(",")
        return [before + comma + choice for choice in choices() if choice.startswith(last)]

    return complete


def rule_ids() -> list[str]:
    from feedstock_tool.lint.rules import all_rules

    return [rule.id for rule in all_rules()]


def listed(values: Iterable[str]) -> list[str]:
    """The values of an option that may be repeated, and may hold commas."""
    return [item.strip() for value in values for item in value.removesuffix(",").split(",")]


def matrix_options(purpose: str) -> Callable[[Command], Command]:
    """Adds an option for each axis, and passes them on together as `matrix`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_matrix(**arguments: Any) -> Any:
            toolkits = load_settings(Path.cwd()).toolkits
            matrix = Matrix.of({a: checked_axis(a, listed(arguments.pop(a)), toolkits) for a in AXES})
            return command(matrix=matrix, **arguments)

        decorated: Command = with_matrix
        for axis, (name, example) in reversed(_AXES.items()):
            decorated = click.option(
                f"--{axis}",
                multiple=True,
                metavar="LIST",
                shell_complete=completing(functools.partial(known_values, axis, built_in_toolkits())),
                help=f"{name} {purpose}, such as {example}.",
            )(decorated)
        return decorated

    return decorate


def with_settings(command: Command) -> Command:
    """Passes on the settings, with `--pinning` and `--channel` in them where the command has those."""

    @functools.wraps(command)
    def wrapped(pinning: Path | None = None, channels: tuple[str, ...] = (), **arguments: Any) -> Any:
        settings = load_settings(Path.cwd())
        settings = replace(
            settings, pinning=pinning or settings.pinning, channels=channels or settings.channels
        )
        if (target := os.environ.get(PUBLISH_TO_VARIABLE)) is not None:
            settings = replace(settings, publish_to=checked_target(PUBLISH_TO_VARIABLE, target))
        return command(settings=settings, **arguments)

    return wrapped


def with_remote_cache(settings: Settings) -> Settings:
    if (address := os.environ.get(REMOTE_CACHE_VARIABLE)) is None:
        return settings
    return replace(settings, compile_cache_remote=checked_remote_cache(REMOTE_CACHE_VARIABLE, address))


def echo_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))
