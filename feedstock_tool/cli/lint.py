"""`feedstock-tool lint`."""

import sys
from pathlib import Path

import click

from feedstock_tool.cli.options import listed, output_format, paths_argument, settings_with_pinning
from feedstock_tool.diagnostics import counted
from feedstock_tool.settings import Settings


@click.command(short_help="Check recipes, in every variant.")
@paths_argument
@click.option("--fix", is_flag=True, help="Mend what has one safe fix.")
@click.option("--select", multiple=True, metavar="IDS", help="Run only these rules.")
@click.option("--ignore", multiple=True, metavar="IDS", help="Leave these rules out.")
@click.option("--changed-since", metavar="REF", help="Also check build numbers against this git commit.")
@settings_with_pinning
@output_format("github", "sarif")
def lint(
    paths: tuple[Path, ...],
    fix: bool,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    changed_since: str | None,
    settings: Settings,
    output_format: str,
) -> None:
    """Check recipes, in every variant. Exits 1 if there is an error; warnings don't count.

    \b
    Examples:
      feedstock-tool lint --fix
      feedstock-tool lint recipe/meta.yaml --ignore missing-maintainer
      feedstock-tool lint --changed-since origin/main --output-format github
    """
    from feedstock_tool.lint import fixes, formats
    from feedstock_tool.lint.engine import Linter
    from feedstock_tool.lint.rule import Severity
    from feedstock_tool.recipe.discovery import find_feedstocks

    linter = Linter.configured(settings, listed(select), listed(ignore), changed_since)
    feedstocks = find_feedstocks(paths)
    if fix:
        count = sum(fixes.fix(feedstock, linter) for feedstock in feedstocks)
        click.echo(f"mended {counted(count, 'finding')}", err=True)
    tally = formats.Tally()
    sys.stdout.writelines(formats.FORMATS[output_format](map(tally.count, linter.lint(feedstocks))))
    if output_format in ("text", "github"):
        click.echo(tally.summary(len(feedstocks)), err=output_format == "github")
    if tally.counts[Severity.ERROR]:
        raise SystemExit(1)
