"""Every rule's own examples, and its page."""

import pytest

from feedstock_tool.lint.reference import reference
from feedstock_tool.lint.rule import example_files
from feedstock_tool.lint.rules import all_rules
from tests.support import ROOT, write


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.id)
@pytest.mark.parametrize("kind", ["bad", "good"])
def test_example(tool, here, rule, kind):
    write(here, example_files(getattr(rule, kind)))
    findings = tool("lint", "--select", rule.id, "--output-format", "json").json
    assert [finding["rule"] for finding in findings] == [rule.id] * (kind == "bad")
    assert all(finding["help"] for finding in findings)


def test_ids_are_unique_and_documented(tool):
    rules = all_rules()
    assert len({rule.id for rule in rules}) == len(rules)
    assert all(rule.summary and rule.reason for rule in rules)
    assert (ROOT / "docs/rules.md").read_text() == reference(rules), "run `make docs`"
    assert "tern =1.4.0" in tool("rule", "exact-pin").out
    assert "did you mean `exact-pin`" in tool("rule", "exact-pins").err
