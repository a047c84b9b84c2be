"""Lints the commit before each labelled fix, and the fix: mistakes.py HISTORIES SET [--peer]

SET names a file in labels/. Both commits are compared with the one before them, as `--changed-since` does.
A mistake is caught if a finding that the fix takes away
stands in its file, and is an error or within three lines of it. For conda-smithy, whose messages have no
place, any lint, hint or crash counts that the fix takes away.
"""

import csv
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.shared import ROOT, as_change, clones_in, git, program
from feedstock_tool.lint.engine import Linter
from feedstock_tool.lint.rule import Severity
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.settings import Settings

LINTER = Linter.configured(Settings(Path("/")), changed_since="HEAD")
NEAR = 3
PEER = """
import contextlib, json, sys
from conda_smithy.lint_recipe import main
for line in sys.stdin:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            said = [str(text) for texts in main(line.strip(), return_hints=True) for text in texts]
    except BaseException as error:
        said = [type(error).__name__]
    print(json.dumps(said), flush=True)
"""


def ours(row: dict[str, str], before: Feedstock, after: Feedstock) -> list[str]:
    """The rules that caught it."""
    was, now = (list(LINTER.lint([feedstock])) for feedstock in (before, after))
    gone = Counter((f.rule, f.message) for f in was) - Counter((f.rule, f.message) for f in now)
    ranges = [list(map(int, part.split("-"))) for part in row["lines"].split(",")]
    return [
        finding.rule
        for finding in was
        if (finding.rule, finding.message) in gone
        and before.name_of(finding.location.path) == row["file"]
        and (
            finding.severity is Severity.ERROR
            or any(lines[0] - NEAR <= finding.location.line <= lines[-1] + NEAR for lines in ranges)
        )
    ]


def peer() -> Callable[[dict[str, str], Feedstock, Feedstock], Sequence[str]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([program("conda-smithy", "python"), "-c", PEER], text=True, **pipes)

    def said(feedstock: Feedstock) -> Counter[str]:
        print(feedstock.recipe_folder, file=process.stdin, flush=True)
        return Counter(re.sub(r"\d+|/\S*/", "", text) for text in json.loads(process.stdout.readline()))

    return lambda _, before, after: [" ".join(text.split())[:60] for text in said(before) - said(after)]


if __name__ == "__main__":
    clones, judge = clones_in(Path(sys.argv[1])), peer() if "--peer" in sys.argv else ours
    labels = ROOT / "benchmarks/labels" / f"fixes-{sys.argv[2]}.tsv"
    rows = list(csv.DictReader(labels.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
    plain, caught = [row for row in rows if row["plain"] == "yes"], 0
    with tempfile.TemporaryDirectory() as scratch:
        for row in plain:
            clone, commit = clones[row["feedstock"]], row["commit"]
            base = git(clone, "rev-list", "--first-parent", "-3", commit).split()[-1]
            before = as_change(clone, base, f"{commit}^", Path(scratch, "before", clone.name))
            found = sorted(set(judge(row, before, as_change(clone, base, commit, Path(scratch, clone.name)))))
            caught += bool(found)
            print(
                "caught" if found else "missed",
                row["feedstock"],
                commit[:10],
                row["kind"],
                *found,
                flush=True,
            )
    print(f"{caught} of {len(plain)} plain mistakes, among {len(rows)} fixes")
