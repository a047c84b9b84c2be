"""The command line. Each command imports what it needs only when it runs, so that the others start fast."""

import signal

import click

from feedstock_tool.cli.build import build
from feedstock_tool.cli.bump import bump
from feedstock_tool.cli.clean import clean
from feedstock_tool.cli.debug import debug
from feedstock_tool.cli.index import index
from feedstock_tool.cli.init import init
from feedstock_tool.cli.lint import lint
from feedstock_tool.cli.matrix import matrix
from feedstock_tool.cli.node import node
from feedstock_tool.cli.publish import publish
from feedstock_tool.cli.render import render
from feedstock_tool.cli.rule import rule
from feedstock_tool.cli.terminal import show
from feedstock_tool.cli.withdraw import withdraw
from feedstock_tool.diagnostics import ToolError


class _Commands(click.Group):
    """The one error boundary."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of their use

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ToolError as error:
            show(error.describe(), err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            show("interrupted", err=True)
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            raise
        except OSError as error:
            show(f"error: {error.strerror}" + (f": {error.filename}" if error.filename else ""), err=True)
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[init, render, lint, matrix, build, debug, clean, index, publish, withdraw, bump, rule, node],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="feedstock-tool", prog_name="feedstock-tool")
def cli() -> None:
    """Turn Nix specs of GPU Python packages into conda feedstocks; lint, build, publish and bump them.

    \b
    Examples:
      feedstock-tool init
      feedstock-tool render flashinfer.nix
      feedstock-tool build --capabilities 9.0 --python 3.13

    \b
    Shell completion, for bash; zsh and fish work alike:
      eval "$(_FEEDSTOCK_TOOL_COMPLETE=bash_source feedstock-tool)"

    Exit status: 0 done; 1 errors, open items, or a failed build or bump; 2 wrong usage.
    """
