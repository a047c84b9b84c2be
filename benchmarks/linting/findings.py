"""Lints each recipe of the corpus alone, and draws findings to be labelled: findings.py CORPUS SEED [COUNT]

It draws 100 errors, and 100 warnings of the rules that release 0.1.0 lacks. COUNT limits the recipes.
"""

import random
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.shared import drawn, recipes
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.settings import Settings

LINTER = Linter.configured(Settings(Path("/")))
RELEASED = set(
    re.findall(r"(?m)^## (\S+)", subprocess.check_output(["git", "show", "2e2a430:docs/rules.md"], text=True))
)


def notable(feedstock: Feedstock) -> list[Finding]:
    return [f for f in LINTER.lint([feedstock]) if f.severity is Severity.ERROR or f.rule not in RELEASED]


def main(corpus: Path, seed: int, count: int = 0) -> None:
    feedstocks = drawn(recipes(corpus), count, seed) if count else recipes(corpus)
    with ProcessPoolExecutor() as pool:
        findings = [finding for found in pool.map(notable, feedstocks, chunksize=50) for finding in found]
    failures = sum(finding.message.startswith("the rule failed") for finding in findings)
    print(f"{len(feedstocks):,} recipes, no traceback; rules failed {failures} times")
    for severity in Severity:
        own = [finding for finding in findings if finding.severity is severity]
        print(f"{len(own):,} {severity}s:", dict(Counter(finding.rule for finding in own).most_common()))
        for finding in sorted(
            own if count or len(own) < 100 else random.Random(seed).sample(own, 100), key=lambda f: f.rule
        ):
            place = f"{finding.location.path.relative_to(corpus)}:{finding.location.line}"
            print(finding.rule, place, finding.location.excerpt.strip()[:110], finding.message[:90], sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
