"""The command line. Each command imports what it needs only when it runs, so that the others start fast."""

import signal
from importlib import import_module

import click

from feedstock_tool.cli.terminal import show
from feedstock_tool.diagnostics import ToolError

# In the order of their use. Each is the function of that name in the module of that name.
_COMMANDS = "init render lint matrix build debug clean index publish withdraw bump rule node"


class _Commands(click.Group):
    """The one error boundary."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """For an unknown name all are loaded, so that the error can suggest one."""
        for name in [cmd_name] if cmd_name in self.list_commands(ctx) else self.list_commands(ctx):
            self.add_command(getattr(import_module(f"{__name__}.{name}"), name))
        return self.commands.get(cmd_name)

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
