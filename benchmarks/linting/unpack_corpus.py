"""Unpacks the recipes that conda-forge accepted: unpack_corpus.py GIT_DIR COMMIT CORPUS.

GIT_DIR is a clone of conda-forge/staged-recipes. Each recipe lands in CORPUS/<year>/<name>-<commit>/.
"""

import subprocess
import sys
from pathlib import Path

REMOVALS = [
    "--no-merges",
    "--no-renames",
    "--diff-filter=D",
    "--raw",
    "--no-abbrev",
    "--grep=^Removed recipe",
]


def unpack(git_dir: str, commit: str, corpus: Path) -> None:
    git = ["git", "--git-dir", git_dir, "-c", "core.quotepath=off"]
    log = subprocess.check_output([*git, "log", commit, "--format=commit %h %as", *REMOVALS], text=True)
    with subprocess.Popen(
        [*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as objects:
        assert objects.stdin
        assert objects.stdout
        for line in log.splitlines():
            if line.startswith("commit "):
                _, removal, date = line.split()
            elif line.startswith((":100", ":120")) and line.partition("\t")[2].count("/") >= 2:
                _, name, rest = line.partition("\t")[2].split("/", 2)
                objects.stdin.write(f"{line.split()[2]}\n".encode())
                objects.stdin.flush()
                size = objects.stdout.readline().split()[-1]
                path = corpus / date[:4] / f"{name}-{removal[:7]}" / rest
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"" if size == b"missing" else objects.stdout.read(int(size) + 1)[:-1])


if __name__ == "__main__":
    unpack(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
