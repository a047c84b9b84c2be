"""Runs `lint --changed-since` on merged commits: merged_commits.py HISTORIES HALF

It lists each commit that would be stopped, to be labelled. The commits are from 2023 on, at most seven of a
feedstock in each half. HALF is 1 or 2, and the halves share no commit.
"""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.shared import as_change, clones_in, merged_commits
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.rule import Severity
from feedstock_tool.settings import Settings

LINTER = Linter.configured(Settings(Path("/")), changed_since="HEAD")


def errors_of(clone: Path, commit: str, scratch: Path) -> list[str]:
    feedstock = as_change(clone, f"{commit}^", commit, scratch / clone.name)
    errors = (f for f in LINTER.lint([feedstock] if feedstock else []) if f.severity is Severity.ERROR)
    return [
        f"{f.rule} {f.location.path.name}:{f.location.line} {f.message} | {f.location.excerpt.strip()}"
        for f in errors
    ]


if __name__ == "__main__":
    chance, count, stopped = random.Random(1), 0, 0
    for name, clone in clones_in(Path(sys.argv[1])).items():
        commits = merged_commits(clone, "2023-01-01")
        chance.shuffle(commits)
        for commit in commits[int(sys.argv[2]) - 1 :: 2][:7]:
            with tempfile.TemporaryDirectory() as scratch:
                errors = errors_of(clone, commit, Path(scratch))
            count, stopped = count + 1, stopped + bool(errors)
            if errors:
                print(f"{name} {commit[:10]}", *errors, sep="\n    ", flush=True)
    print(f"{stopped} of {count} commits are stopped")
