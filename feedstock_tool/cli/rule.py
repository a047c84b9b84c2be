"""`feedstock-tool rule`."""

import click

from feedstock_tool.cli.options import completing, echo_json, output_format, rule_ids
from feedstock_tool.cli.terminal import show


@click.command(short_help="List the lint rules, or explain one.")
@click.argument("id", required=False, shell_complete=completing(rule_ids))
@output_format()
def rule(id: str | None, output_format: str) -> None:
    """List the lint rules, or explain one.

    \b
    Examples:
      feedstock-tool rule
      feedstock-tool rule exact-pin
    """
    from feedstock_tool.derive.table import aligned
    from feedstock_tool.lint.engine import find_rule
    from feedstock_tool.lint.reference import rule_page
    from feedstock_tool.lint.rules import all_rules

    rules = [find_rule(id)] if id else all_rules()
    if output_format == "json":
        entries = [
            {key: getattr(r, key) for key in ("id", "severity", "summary", "reason", "bad", "good")}
            for r in rules
        ]
        echo_json(entries[0] if id else entries)
    elif id:
        click.echo(rule_page(rules[0]), nl=False)
    else:
        show("\n".join(aligned([(r.id, r.severity, r.summary) for r in rules])))
