"""The options that several commands share."""

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from feedstock_tool.settings import AXES, Matrix, checked_axis, load_settings

Command = Callable[..., Any]

paths_argument = click.argument("paths", nargs=-1, type=click.Path(path_type=Path))

channel_option = click.option(
    "-c",
    "--channel",
    "channels",
    multiple=True,
    metavar="CHANNEL",
    help="Channels to use in place of conda-forge.",
)


def output_format(*more: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *more])
    return click.option(
        "--output-format", type=choices, default="text", show_default=True, help="Of the results."
    )


def listed(values: Iterable[str]) -> list[str]:
    """The values of an option that may be repeated, and may hold commas."""
    return [item.strip() for value in values for item in value.removesuffix(",").split(",")]


def matrix_options(command: Command) -> Command:
    """Adds an option for each axis, and passes them on together as `matrix`."""

    @functools.wraps(command)
    def with_matrix(**arguments: Any) -> Any:
        matrix = Matrix(**{axis: checked_axis(axis, listed(arguments.pop(axis))) for axis in AXES})
        return command(matrix=matrix, **arguments)

    examples = {
        "platform": "Platforms, such as linux-64.",
        "python": "Python versions, such as 3.12,3.13.",
        "capabilities": "Compute capabilities, such as 8.0,9.0.",
        "cuda": "CUDA toolkits, such as 12.9,13.0.",
    }
    decorated: Command = with_matrix
    for axis, help in examples.items():
        decorated = click.option(f"--{axis}", multiple=True, metavar="LIST", help=help)(decorated)
    return decorated


def settings_with_pinning(command: Command) -> Command:
    """Adds `--pinning`, and passes on the settings with it in them."""

    @functools.wraps(command)
    def with_settings(pinning: Path | None, **arguments: Any) -> Any:
        settings = load_settings(Path.cwd())
        return command(settings=replace(settings, pinning=pinning or settings.pinning), **arguments)

    help = "conda-forge's conda_build_config.yaml, in place of the built-in essentials."
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    return click.option("--pinning", type=file, metavar="FILE", help=help)(with_settings)


def echo_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))
