"""What the causes share whose remedy edits the source's own build files."""

import re
import shlex
from collections.abc import Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import targets
from feedstock_tool.mend.edits.script import InScript
from feedstock_tool.mend.remedy import Remedy

_BUILD_FILE = re.compile(
    r"(CMakeLists\.txt|\.cmake|[Mm]akefile[\w.]*|\.mk|meson\.build|\.toml|\.cfg|\.sh|\.py)$"
)
_MOST_FILES = 12


def build_files_with(case: Case, pattern: str) -> list[str]:
    """The source's build files that hold a pattern outside a comment, the shallowest first."""
    wanted = re.compile(rf"(?m)^[^#\n]*(?:{pattern})")
    names = (
        name for name in case.source.names if _BUILD_FILE.search(name) and re.fullmatch(r"[\w./+-]+", name)
    )
    is_script = re.compile(r"^[^/]*$|build|setup|compil|install|(?<!\.py)$").search
    return [name for name in names if is_script(name) and wanted.search(case.source.text(name))][:_MOST_FILES]


def replacing(case: Case, pattern: str, new: str) -> tuple[str, ...]:
    """A command that replaces a pattern in the build files that hold it; none if no file does.

    The pattern is in the spelling that Python and `sed -E` share. `new` may name a variable of the shell.
    """
    files = " ".join(f'"${{SRC_DIR}}/{case.in_source(name)}"' for name in build_files_with(case, pattern))
    script = f"s|{pattern}|{new}|g" if "|" not in pattern else f"s%{pattern}%{new}%g"
    quoted = f'"{script}"' if "$" in new else shlex.quote(script)
    return (f"sed -E -i {quoted} {files}",) if files else ()


def in_script(
    case: Case,
    cause: Cause,
    summary: str,
    reason: str,
    commands: tuple[str, ...],
    only_with_cuda: bool = False,
) -> Iterator[Remedy]:
    for output in targets(case, cause, "build") if commands else ():
        yield Remedy(cause, summary, reason, (InScript(commands, output, only_with_cuda),))
