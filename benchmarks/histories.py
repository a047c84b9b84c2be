"""Reads feedstocks' git histories. HISTORIES is a folder with a clone, or a bare one, as NAME-feedstock."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

from feedstock_tool.recipe.discovery import Feedstock, feedstock_at

PARTS = ("recipe", ".ci_support", "conda-forge.yml")


def clones_in(folder: Path) -> dict[str, Path]:
    return {path.name.removesuffix("-feedstock"): path for path in sorted(folder.glob("*-feedstock"))}


def git(clone: Path, *arguments: str) -> str:
    process = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True)
    return process.stdout.decode(errors="replace")


def merged_commits(clone: Path, since: str) -> list[str]:
    """The commits of the main branch that change the recipe, each of which stands for one pull request."""
    return git(
        clone,
        "log",
        "--first-parent",
        "--min-parents=1",
        "--format=%H",
        f"--since={since}",
        "HEAD",
        "--",
        "recipe",
    ).split()


def as_change(clone: Path, base: str, commit: str, folder: Path) -> Feedstock | None:
    """Makes `folder` a repository with the files of `base` in HEAD, and those of `commit` on the disk."""
    checked_out(clone, base, folder)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for command in (
        ["init", "-q"],
        ["add", "-f", "."],
        [*identity, "commit", "-qm", "Before", "--allow-empty"],
    ):
        git(folder, *command)
    kept = (folder / ".git").rename(folder.with_name("git"))
    feedstock = checked_out(clone, commit, folder)
    kept.rename(folder / ".git")
    return feedstock


def checked_out(clone: Path, commit: str, folder: Path) -> Feedstock | None:
    """Replaces `folder` with the files that decide a feedstock's packages."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if present := git(clone, "ls-tree", "--name-only", commit, "--", *PARTS).split():
        content = subprocess.check_output(["git", "-C", clone, "archive", commit, "--", *present])
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            archive.extractall(folder, filter="tar")
    return feedstock_at(folder)
