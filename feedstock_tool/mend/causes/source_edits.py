"""What the causes share whose remedy edits the source's own build files."""

import re
import shlex
from collections.abc import Iterable, Iterator

from feedstock_tool.mend.case import Case, Cause
from feedstock_tool.mend.causes.supplying import script_step, targets
from feedstock_tool.mend.remedy import Remedy

_BUILD_FILE = re.compile(
    r"(CMakeLists\.txt|\.cmake|[Mm]akefile[\w.]*|\.mk|meson\.build|\.toml|\.cfg|\.sh|\.py)$"
)
_MOST_FILES = 12


def build_files_with(case: Case, pattern: str) -> list[str]:
    """The source's build files that hold a pattern outside a comment, the shallowest first."""
    is_script = re.compile(r"^[^/]*$|build|setup|compil|install|(?<!\.py)$").search
    names = (name for name in case.source.names if _BUILD_FILE.search(name) and is_script(name))
    return files_with(case, names, pattern)[:_MOST_FILES]


def files_with(case: Case, names: Iterable[str], pattern: str) -> list[str]:
    """Those files that hold a pattern before any `#`, and whose names need no quoting."""
    wanted = re.compile(rf"(?m)^[^#\n]*(?:{pattern})")
    return [
        name for name in names if re.fullmatch(r"[\w./+-]+", name) and wanted.search(case.source.text(name))
    ]


def replacing(case: Case, pattern: str, new: str) -> tuple[str, ...]:
    """A command that replaces a pattern in the build files that hold it; none if no file does.

    The pattern is in the spelling that Python and `sed -E` share. `new` may name a variable of the shell.
    """
    return replacing_in(case, build_files_with(case, pattern), pattern, new)


def replacing_in(case: Case, names: Iterable[str], pattern: str, new: str) -> tuple[str, ...]:
    files = " ".join(f'"${{SRC_DIR}}/{case.in_source(name)}"' for name in names)
    script = f"s|{pattern}|{new}|g" if "|" not in pattern else f"s%{pattern}%{new}%g"
    quoted = '"{}"'.format(script.replace('"', '\\"')) if "$" in new else shlex.quote(script)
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
        yield Remedy(cause, summary, reason, (script_step(case, commands, output, only_with_cuda),))
