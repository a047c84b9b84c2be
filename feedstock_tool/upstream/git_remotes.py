"""Git repositories elsewhere: their tags, and the files of one."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.upstream.github import own_token

LIST_SECONDS = 60
FETCH_SECONDS = 600
# A recipe names the address, so git may neither ask for a password nor run a helper program.
_CAUTIOUS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:git:ssh:file"}


def run_git(
    folder: Path | None, what: str, *arguments: str, seconds: int = FETCH_SECONDS, **environment: str
) -> str:
    """git's output. Its complaint is passed on without credentials."""
    import git  # which would be a tenth of an offline render

    status, output, complaint = git.Git(folder).execute(
        ["git", *arguments],
        with_extended_output=True,
        with_exceptions=False,
        kill_after_timeout=seconds,
        env=_CAUTIOUS | environment,
    )
    if status:
        lines = [line.strip() for line in str(complaint).splitlines() if line.strip()] or [f"status {status}"]
        telling = next((line for line in lines if line.startswith(("!", "fatal:", "error:"))), lines[0])
        cause = "time-out" if telling.startswith("Timeout:") else without_credentials(telling)
        raise ToolError(f"cannot {what} ({cause.removeprefix('fatal: ')})")
    return str(output)


def without_credentials(text: str) -> str:
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return text.replace(token, "***") if (token := own_token()) else text


def tags_of(address: str) -> Mapping[str, str]:
    """The tags of a repository, each with its commit."""
    what = f"list the tags of {without_credentials(address)}"
    listing = run_git(None, what, "ls-remote", "--tags", "--", address, seconds=LIST_SECONDS)
    rows = (line.partition("\trefs/tags/") for line in listing.splitlines())
    return {name.removesuffix("^{}"): commit for commit, _, name in rows}  # `^{}` follows an annotated tag


def fetch_revision(address: str, revision: str, folder: Path) -> None:
    """Makes an empty folder a repository whose FETCH_HEAD is one tag or commit, without its history."""
    what = f"fetch {revision} of {without_credentials(address)}"
    run_git(folder, what, "init", "--quiet")
    run_git(folder, what, "fetch", "--quiet", "--depth=1", "--", address, revision)


def export(address: str, revision: str, target: Path) -> None:
    """Writes the files of a tag or commit as a tar file, without those of submodules."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        folder = Path(scratch)
        fetch_revision(address, revision, folder)
        run_git(
            folder, f"pack {revision}", "archive", "--prefix=source/", "--output=source.tar", "FETCH_HEAD"
        )
        (folder / "source.tar").replace(target)
