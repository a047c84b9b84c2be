"""The rules' documentation, for `feedstock-tool rule` and docs/rules.md."""

import textwrap
from collections.abc import Sequence

from feedstock_tool.lint.rule import Rule, example_files
from feedstock_tool.lint.rules import all_rules


def rule_page(rule: Rule) -> str:
    parts = [
        f"## {rule.id}",
        f"{rule.severity.capitalize()}: {rule.summary}",
        textwrap.fill(rule.reason, 80, break_on_hyphens=False),
    ]
    bad, good = example_files(rule.bad), example_files(rule.good)
    shared = {name: text for name, text in bad.items() if good.get(name) == text}
    for title, files in (("With", shared), ("Bad", bad), ("Good", good)):
        for name, text in files.items():
            if files is shared or name not in shared:
                parts.append(
                    f"{title}, in `{name}`:\n\n{textwrap.indent(text.rstrip(), '    ', lambda _: True)}"
                )
    return "\n\n".join(parts) + "\n"


def reference(rules: Sequence[Rule]) -> str:
    rows = [f"| [{rule.id}](#{rule.id}) | {rule.severity} | {rule.summary} |" for rule in rules]
    introduction = (
        "`make docs` writes this page from the rules' source. `feedstock-tool rule ID` shows one rule."
    )
    head = ["# Rules", "", introduction, "", "| Rule | Severity | Finds |", "|---|---|---|", *rows, ""]
    return "\n".join([*head, *map(rule_page, rules)])


if __name__ == "__main__":
    print(reference(all_rules()), end="")
