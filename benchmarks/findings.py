"""Lints each recipe of the corpus alone, and draws 100 errors to be labelled: findings.py CORPUS [SEED]."""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from corpus import recipes

from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.finding import Finding
from feedstock_tool.lint.rule import Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.settings import Settings

LINTER = Linter.configured(Settings(Path("/")))


def notable(feedstock: Feedstock) -> list[Finding]:
    findings = LINTER.lint([feedstock])
    return [f for f in findings if f.severity is Severity.ERROR or f.message.startswith("the rule failed")]


def main(corpus: Path, seed: int) -> None:
    feedstocks, recent = recipes(corpus), set(recipes(corpus, since=2024))
    with ProcessPoolExecutor() as pool:
        results = dict(zip(feedstocks, pool.map(notable, feedstocks, chunksize=50), strict=True))
    findings = [finding for found in results.values() for finding in found]
    errors = [finding for finding in findings if finding.severity is Severity.ERROR]
    unread = {feedstock for feedstock, found in results.items() if any(f.rule == "unreadable" for f in found)}
    print(f"{len(feedstocks):,} recipes, no traceback; rules failed {len(findings) - len(errors)} times")
    print(f"unreadable: {len(unread)}; from 2024 on, {len(unread & recent)} of {len(recent):,}")
    print(f"{len(errors):,} errors:", dict(Counter(error.rule for error in errors).most_common()))
    for error in sorted(random.Random(seed).sample(errors, 100), key=lambda error: error.rule):
        place = f"{error.location.path.relative_to(corpus)}:{error.location.line}"
        print(error.rule, place, error.location.excerpt.strip()[:80], error.message[:90], sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
