"""Every rule's own examples, and its page."""

import pytest

from feedstock_tool.lint.reference import reference
from feedstock_tool.lint.rule import example_files
from feedstock_tool.lint.rules import all_rules
from tests.support import ROOT, commit, write


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.id)
@pytest.mark.parametrize("kind", ["bad", "good"])
def test_example(tool, here, rule, kind):
    files = example_files(getattr(rule, kind))
    before = {
        name.removeprefix("before/"): files.pop(name) for name in list(files) if name.startswith("before/")
    }
    if before:
        commit(here, before)
    write(here, files)
    lint = [
        "lint",
        "--select",
        rule.id,
        "--output-format",
        "json",
        *["--changed-since", "HEAD"] * bool(before),
        *["--channel", here / "channel"] * (here / "channel").exists(),
    ]
    findings = tool(*lint).json
    assert [(f["rule"], f["severity"]) for f in findings] == [(rule.id, rule.severity)] * (kind == "bad")
    assert all(finding["help"] and "the rule failed" not in finding["message"] for finding in findings)
    if findings and findings[0]["fixable"]:
        assert tool(*lint, "--fix").json == []


def test_ids_are_unique_and_documented(tool):
    rules = all_rules()
    assert len({rule.id for rule in rules}) == len(rules)
    assert all(rule.summary and rule.reason for rule in rules)
    assert (ROOT / "docs/rules.md").read_text() == reference(rules), "run `make docs`"
    assert "tern =1.4.0" in tool("rule", "exact-pin").out
    assert "did you mean `exact-pin`" in tool("rule", "exact-pins").err
