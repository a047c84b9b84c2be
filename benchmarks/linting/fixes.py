"""Makes the fixes of `lint --fix` in memory, and compares the jobs before and after: fixes.py CORPUS

The comparison shares no code with the check that `lint --fix` makes. A value may differ only if it stands on
the line of a finding whose fix is meant to change something, or is a number that got its last zeros back.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.fixes import fixed
from feedstock_tool.lint.rule import Effect
from feedstock_tool.processes import each
from feedstock_tool.recipe.discovery import Feedstock, find_feedstocks
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.settings import load_settings

LINTER = Linter.configured(load_settings(Path.cwd()))
COMPARED = ReadOptions(platforms=("linux-64", "osx-arm64", "win-64"), pythons=("3.10", "3.13"))


def values(feedstock: Feedstock) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """For each platform and Python, each value with the line that it is written on."""
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for job in read_recipe(feedstock, COMPARED).jobs:
        nodes = (node for node in job.document.walk() if isinstance(node.value, str))
        listed = found.setdefault((job.platform, job.python or ""), [])
        listed += ((node.text, node.location.excerpt) for node in nodes)
    return found


def examined(feedstock: Feedstock) -> tuple[Counter[str], list[str]]:
    result = fixed(feedstock, LINTER)
    tally = Counter(made=len(result.made), held_back=len(result.held_back), recipes=bool(result.made))
    lines = [f"held back: {f.location} {f.rule}: {reason}" for f, reason in result.held_back.values()]
    if not result.made:
        return tally, lines
    meant = [f.fix for f in result.made if f.fix and f.fix.effect is not Effect.NONE]
    before, after = values(feedstock), values(result.feedstock)
    if before.keys() != after.keys():
        lines.append(f"other jobs: {feedstock.recipe} {sorted({f.rule for f in result.made})}")
        tally["with other jobs"] += 1
    written, now = (
        f.content(feedstock.recipe).decode(errors="replace").splitlines()
        for f in (feedstock, result.feedstock)
    )
    edited = {line.strip() for line in set(written) ^ set(now)}
    for variant in before.keys() & after.keys():
        old, new = ({text for text, _ in side[variant]} for side in (before, after))
        for text, line in before[variant] + after[variant]:
            is_on_edited_line = line.strip() in edited or re.search(r"[|>][-+]? *(#.*)?$", line)
            has_number = any(
                fix.effect is Effect.NUMBER and str(float(fix.text.strip('"'))) in text for fix in meant
            )
            if (text in old) != (text in new) and not (meant and (is_on_edited_line or has_number)):
                return tally + Counter(unexplained=1), [*lines, f"UNEXPLAINED: {feedstock.recipe} {text!r}"]
    return tally, lines


if __name__ == "__main__":
    total = Counter[str](unexplained=0)
    for tally, lines in each(examined, feedstocks := find_feedstocks([Path(sys.argv[1])]), 40):
        total.update(tally)
        for line in lines:
            print(line, flush=True)
    print(len(feedstocks), "read;", dict(total))
