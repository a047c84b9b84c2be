"""`feedstock-tool node`, which `build --on slurm` has each node run. It is not for people."""

from pathlib import Path

import click

from feedstock_tool.cli.options import with_remote_cache
from feedstock_tool.settings import load_settings


@click.command(hidden=True)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def node(folder: Path) -> None:
    """Carry out the order in FOLDER."""
    from feedstock_tool.runner.slurm.node import carry_out

    raise SystemExit(carry_out(folder, with_remote_cache(load_settings(Path.cwd()))))
