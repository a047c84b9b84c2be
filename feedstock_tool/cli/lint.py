"""`feedstock-tool lint`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from feedstock_tool.cli.options import (
    completing,
    listed,
    output_format,
    paths_argument,
    pinning_option,
    rule_ids,
)
from feedstock_tool.cli.progress import Progress
from feedstock_tool.cli.terminal import is_terminal, show
from feedstock_tool.diagnostics import counted, printable
from feedstock_tool.settings import load_settings


@click.command(short_help="Check recipes, in every variant.")
@paths_argument
@click.option("--fix", is_flag=True, help="Mend what has one safe fix.")
@click.option(
    "--select",
    multiple=True,
    metavar="IDS",
    shell_complete=completing(rule_ids),
    help="Run only these rules.",
)
@click.option(
    "--ignore",
    multiple=True,
    metavar="IDS",
    shell_complete=completing(rule_ids),
    help="Leave these rules out.",
)
@click.option(
    "--changed-since",
    metavar="REF",
    help="Compare with this git commit, and check the build numbers of what changed.",
)
@click.option(
    "-c",
    "--channel",
    "channels",
    multiple=True,
    metavar="CHANNEL",
    help="Check that this channel has the required packages; repeat it for more.",
)
@pinning_option
@output_format("github", "sarif")
def lint(
    paths: tuple[Path, ...],
    fix: bool,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    changed_since: str | None,
    channels: tuple[str, ...],
    pinning: Path | None,
    output_format: str,
) -> None:
    """Check recipes, in every variant. Exits 1 if there is an error; warnings don't count.

    \b
    Examples:
      feedstock-tool lint --fix
      feedstock-tool lint recipe/meta.yaml --ignore missing-maintainer
      feedstock-tool lint --channel conda-forge
      feedstock-tool lint --changed-since origin/main --output-format github
    """
    from feedstock_tool.lint import formats
    from feedstock_tool.lint.engine import Linter
    from feedstock_tool.lint.rule import Severity
    from feedstock_tool.recipe.discovery import by_settings, find_feedstocks

    feedstocks = find_feedstocks(paths)
    own, groups = load_settings(Path.cwd()), []
    for root, group in by_settings(feedstocks).items():
        settings = own if root in (None, own.root) else load_settings(root or own.root)
        settings = replace(settings, pinning=pinning or settings.pinning)
        linter = Linter.configured(
            settings, listed(select), listed(ignore), changed_since, channels, own.root
        )
        groups.append((linter, group))
    tally = formats.Tally()
    with Progress(f"linting {counted(len(feedstocks), 'recipe')}") as progress:
        if fix:
            from feedstock_tool.lint import fixes

            count = 0
            for result in (fixes.fix(feedstock, linter) for linter, group in groups for feedstock in group):
                count += len(result.made)
                for finding, reason in result.held_back.values():
                    progress.announce(
                        printable(f"{finding.location}: held back the fix of {finding.rule}: {reason}")
                    )
            progress.announce(f"mended {counted(count, 'finding')}")
        pieces = formats.FORMATS[output_format](
            tally.count(f) for linter, group in groups for f in linter.lint(group)
        )
        if not is_terminal():
            sys.stdout.writelines(pieces)
        elif output_format == "text":
            for piece in pieces:
                progress.show(piece.removesuffix("\n"))
        else:
            whole = "".join(pieces)
            progress.end()
            sys.stdout.write(whole)
        sys.stdout.flush()
    if output_format in ("text", "github"):
        show(tally.summary(len(feedstocks)), err=output_format == "github")
    if tally.counts[Severity.ERROR]:
        raise SystemExit(1)
