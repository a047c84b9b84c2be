"""`feedstock-tool clean`."""

import click

from feedstock_tool.cli.options import echo_json, output_format
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import show
from feedstock_tool.upstream.cache import KINDS, cache_root


@click.command(short_help="Show what the cache holds, and free it.")
@click.argument("kinds", nargs=-1, type=click.Choice(list(KINDS)), metavar="[KIND]...")
@click.option("--dry-run", is_flag=True, help="Show what the cache holds, but free nothing.")
@output_format()
def clean(kinds: tuple[str, ...], dry_run: bool, output_format: str) -> None:
    """Show what the cache holds, by kind and size, and free all of it or the kinds that are named.

    The kinds are compiled, packages, failed, untested, sources, indexes and tools.
    Feedstocks and channels are never touched.

    \b
    Examples:
      feedstock-tool clean --dry-run
      feedstock-tool clean failed
    """
    from rich.filesize import decimal

    from feedstock_tool.runner import cleaning
    from feedstock_tool.runner.workspace import kept_jobs

    failed = [kept.job for kept in kept_jobs()]
    with Progress("measuring the cache" if dry_run else "freeing the cache"):
        found = (cleaning.holdings if dry_run else cleaning.free)(kinds or KINDS)
    for folder in cleaning.shared_folders(kinds or KINDS):
        show(f"warning: {folder} also holds files that are not known to be this tool's; they stay", err=True)
    if output_format == "json":
        echo_json(
            [
                {"kind": held.kind, "description": held.description, "bytes": held.size, "freed": not dry_run}
                | ({"jobs": failed} if held.kind == "failed" else {})
                for held in found
            ]
        )
        return
    for held in found:
        show(f"{held.kind:9} {decimal(held.size):>10}  {held.description}")
        for job in failed if held.kind == "failed" else ():
            show(f"{'':24}{job}")
    total = decimal(sum(held.size for held in found))
    show(f"{total} {'would be' if dry_run else 'was'} freed in {cache_root()}")
