"""`feedstock-tool lint`."""

from pathlib import Path

import click

from feedstock_tool.cli.options import listed, output_format, paths_argument
from feedstock_tool.settings import load_settings


@click.command(short_help="Check recipes, in every variant.")
@paths_argument
@click.option("--select", multiple=True, metavar="IDS", help="Run only these rules.")
@click.option("--ignore", multiple=True, metavar="IDS", help="Leave these rules out.")
@output_format()
def lint(
    paths: tuple[Path, ...], select: tuple[str, ...], ignore: tuple[str, ...], output_format: str
) -> None:
    """Check recipes, in every variant. Exits 1 if there is an error; warnings don't count.

    \b
    Examples:
      feedstock-tool lint
      feedstock-tool lint recipe/meta.yaml --ignore missing-maintainer
    """
    from feedstock_tool.lint import engine, formats
    from feedstock_tool.lint.rule import Context, Severity
    from feedstock_tool.names import builtin_names
    from feedstock_tool.policy import load_policy
    from feedstock_tool.recipe.discovery import find_feedstocks

    rules = engine.choose_rules(listed(select), listed(ignore))
    feedstocks = find_feedstocks(paths)
    findings = engine.lint(
        feedstocks, rules, Context(load_policy(load_settings(Path.cwd()).root), builtin_names())
    )
    if output_format == "json":
        click.echo(formats.as_json(findings), nl=False)
    else:
        click.echo(formats.as_text(findings) + formats.summary(findings, len(feedstocks)))
    if any(finding.severity is Severity.ERROR for finding in findings):
        raise SystemExit(1)
