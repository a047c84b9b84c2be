"""The command line. Each command imports what it needs only when it runs, so that the others start fast."""

import gc
import signal
import sys

import click

from feedstock_tool.cli.build import build
from feedstock_tool.cli.bump import bump
from feedstock_tool.cli.index import index
from feedstock_tool.cli.lint import lint
from feedstock_tool.cli.matrix import matrix
from feedstock_tool.cli.render import render
from feedstock_tool.cli.rule import rule
from feedstock_tool.diagnostics import ToolError


class _Commands(click.Group):
    """The one error boundary."""

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ToolError as error:
            click.echo(error.describe(), err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(
                f"error: {error.strerror}" + (f": {error.filename}" if error.filename else ""), err=True
            )
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[render, lint, matrix, build, index, bump, rule],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="feedstock-tool", prog_name="feedstock-tool")
def cli() -> None:
    """Turn Nix specs of GPU Python packages into conda feedstocks; lint and build them.

    Exit status: 0 done; 1 errors, open items or a failed build; 2 wrong usage.
    """


def main() -> None:
    gc.set_threshold(30_000)  # at the default, the collector takes a fifth of a short run
    # As an exception, so that a build's child processes are ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cli(prog_name="feedstock-tool")
