"""A file that setup.py reads, and that was left out when the sdist was made.

The sdist's PKG-INFO still has the requirements and the README's text, and the recipe has the version.
A changelog, or a list of what only developers need, may be empty.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.source_edits import in_script
from feedstock_tool.mend.remedy import Remedy

_REQUIREMENTS = re.compile(r"(?i)(requirements?([-_/](base|core|main|install|run(time)?))?)\.(txt|in)")
_FOR_DEVELOPERS = re.compile(
    r"(?i)(?=.*requirements).*\b(dev(el(op(ment)?)?)?|tests?|testing|docs?|lint(ing)?)\b.*\.(txt|in)"
)
_DESCRIPTION = re.compile(r"(?i)(readme|history|changes|changelog|news)(\.(md|rst|txt))?")
_VERSION = re.compile(r"(?i)(?:src/)?(?:(?P<package>\w+)/)?version(\.txt)?")


def causes(case: Case) -> Iterator[Cause]:
    yield from case.in_log(
        "left-out file",
        r"FileNotFoundError: .*No such file or directory: '(?:\$SRC_DIR/|\./)?(?P<it>\w[\w./-]*)'",
    )


def remedies(case: Case, cause: Cause) -> Iterator[Remedy]:
    source, name = case.source, cause.subject.removeprefix(case.in_source(""))
    if case.is_of_tests or ".." in name or name in source.tree or "PKG-INFO" not in source.tree:
        return
    path = f'"${{SRC_DIR}}/{case.in_source(name)}"'
    if _REQUIREMENTS.fullmatch(name):
        listed = [str(found) for found in case.project.dependencies if not found.group]
        if case.project.unknown or not listed:
            return
        command = f"printf '%s\\n' {shlex.join(listed)} >{path}"
    elif name.lower().startswith("readme") and _DESCRIPTION.fullmatch(name):
        command = f"""sed '1,/^$/d' "${{SRC_DIR}}/{case.in_source("PKG-INFO")}" >{path}"""
    elif _FOR_DEVELOPERS.fullmatch(name.replace("_", "-")) or _DESCRIPTION.fullmatch(name):
        command = f"touch {path}"
    elif (version := _VERSION.fullmatch(name)) and version["package"] in (None, *case.project.modules):
        command = f'echo "${{PKG_VERSION}}" >{path}'
    else:
        return
    folder = PurePosixPath(name).parent.as_posix()
    if folder != "." and not any(other.startswith(f"{folder}/") for other in source.tree):
        command = f'mkdir -p "${{SRC_DIR}}/{case.in_source(folder)}" && {command}'
    reason = f"The build reads {name}, which the sdist lacks."
    yield from in_script(case, cause, f"write {name}", reason, (command,))
