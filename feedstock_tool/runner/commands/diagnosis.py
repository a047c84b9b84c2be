"""Reads a build tool's log for the cause of a failure, and the lines that show it."""

import re
from collections import deque

from feedstock_tool.runner.failures import Failure, Stage

_SHOWN = 16
_LAST_LINES = 6  # of those, where errors come before them
_WIDTH = 240
_NEAR_THE_END = 400  # lines
_KILLED = 137
_SIGNS = {
    Stage.DISK_FULL: ["No space left on device", "Disk quota exceeded"],
    Stage.OUT_OF_MEMORY: [
        "Killed signal terminated",
        "died due to signal 9",
        r"(?:^|\d+ |: )Killed\b",
        "signal:? 9",
        "died with <Signals.SIGKILL",
        "std::bad_alloc",
        "(?<!CUDA )[Oo]ut of memory",
        "Cannot allocate memory",
        "memory exhausted",
        r"^\s*MemoryError",
        r"exit (?:status|code):? (?:137|-9)\b",
    ],
    Stage.SOLVE: [
        "DependencyNeedsBuildingError",
        "UnsatisfiableError",
        "PackagesNotFound",
        "Unsatisfiable dependencies",
        "Cannot solve the request",
        "[Ff]ailed to (?:resolve dependencies|solve)",
    ],
    Stage.SOURCE: [
        "Could not download",
        "SHA256 mismatch",
        "[Cc]hecksum validation failed",
        r"Hunk #\d+ FAILED",
        "[Ff]ailed to (?:apply patch|fetch)",
        "fatal: (?:unable to access|repository .* not)",
        "no such patch",
    ],
}
_SIGN_PATTERNS = {stage: re.compile("|".join(signs)) for stage, signs in _SIGNS.items()}
_ERROR = re.compile(
    r"\b(?:error|fatal)\b ?[:\[#]|Error\b ?[:×]|^E  |^(?:ERROR|FAILED)\b|undefined reference|not found$|^ *× "
)
# What the build tools and pip add around the error that matters.
_ECHO = re.compile(
    r"CalledProcessError|subprocess-exited|pip\._internal|failed-wheel-build|originates from|Script failed"
    r"|^Exception information|= _inner_run\(|^ +return \S+\((?:self, )?options, args|^Removed build tracker"
    r"|UserWarning|CondaBuildUserError|^\+ |^ *raise "
)
# What follows any failed compiler, and adds nothing where the compiler's own message is known.
_AFTERMATH = re.compile(
    r"collect2: |FAILED: |Failed (?:building wheel|to build)|returned non-zero|failed with exit code"
    r"|Error compiling objects|^\s+File \"|InstallWheelBuildError|did not run successfully|^\s+[~^]+$"
)
# What the compilers' activation scripts print, and the shell's trace of them.
_ACTIVATION = re.compile(r"[+-][A-Za-z_]\w*=|INFO: (de)?activate|\+\++ ")
# The lines that name a cause. All other errors of a build follow from one of these.
_CAUSE = re.compile(
    r"(?:\(\d+\)|:\d+): (?:fatal |catastrophic )?error\b|(?:cc1\w*|gcc|[cg]\+\+|-cc|clang): (?:fatal )?error"
    r"|\b(?:nvcc|ptxas|nvlink|fatbinary)\b.* (?:fatal|error) +:|\bld(?:\.\w+)?: (?:cannot|error|unrecogni)"
    r"|undefined reference|multiple definition|CMake Error|meson\.build:\d+:\d+: ERROR|: command not found$"
    r"|^(?:cp|mv|ln|rm|install|mkdir|cat|sed|tar): |\.sh: line \d+: "
)
_ONE_TARGET_ONLY = re.compile("not allowed when compiling for multiple GPU|'-dlto' conflicts with '-gencode'")
_WITHOUT_PTX = "if the build script adds PTX through NVCC_APPEND_FLAGS, delete that line"
_CMAKE_LINES = 3  # its message stands below the line that announces it
_JOB_FOLDER = r"/[^\s'\"=:,;]*?/\d+/job/(?:work|tests|packages/bld/[^/\s]+)/"
_PREFIXES = {
    re.compile(_JOB_FOLDER + r"(?:_h_env|host_env|_test_env)\w*"): "$PREFIX",
    re.compile(_JOB_FOLDER + r"_?build_env\b"): "$BUILD_PREFIX",
    re.compile(_JOB_FOLDER + r"work\b"): "$SRC_DIR",
    re.compile(r"(?:_placehold)+\w*"): "",
    re.compile(r"\$BUILD_PREFIX/bin/\.\./lib/gcc/\S*/bin/"): "",  # gcc's long way to its linker
}
_LONGEST_READ = 20_000
_TABLE = re.compile(r"[╭╰├┆╞]")
_EPILOGUE = re.compile(
    r'File ".*/conda[_-]build\b|^Leaving build/test|Script failed with status|WARNING: Tests failed'
)


def shortened(line: str) -> str:
    """A log line with `$PREFIX` and the like in place of the build's paths, of up to 255 characters."""
    line = re.sub(r"\x1b\[[\d;]*\w|^ *│ ?", "", line[:_LONGEST_READ]).rstrip()
    if "/job/" in line or "_placehold" in line or "/bin/../" in line:
        for pattern, name in _PREFIXES.items():
            line = pattern.sub(name, line)
    return line


def names_a_cause(line: str) -> bool:
    """Whether a line, once it is `shortened`, tells why a compiler or a script's command failed."""
    return _CAUSE.search(line.strip()) is not None and not line.strip().startswith("+ ")


def _fitted(line: str) -> str:
    """Cuts the middle out of a long line, since a message often ends with what is missing."""
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH // 2 - 1]}…{line[-_WIDTH // 2 :]}"


class Evidence:
    """Keeps the telling lines of a log of any length."""

    def __init__(self) -> None:
        self.recent: deque[str] = deque(maxlen=_SHOWN)
        self._errors: list[str] = []
        self._causes: deque[tuple[int, str]] = deque(maxlen=_NEAR_THE_END)
        self._lines_of_cause = 0  # how many of the next lines belong to the last cause
        self._script_went_on = False  # whether the shell has traced a command since the last cause
        self._signs: dict[Stage, tuple[int, list[str]]] = {}
        self._ending: list[str] = []
        self._following: list[list[str]] = []  # excerpts that still take the next lines
        self._count = 0

    def add(self, line: str) -> None:
        """Reads the log's next line, which must have passed through `shortened`."""
        if (
            not line.strip()
            or _ACTIVATION.match(line)
            or (_TABLE.search(line) and "─ " not in line and "▶" not in line)
        ):
            return
        self._count += 1
        short = _fitted(line)
        for excerpt in self._following:
            excerpt.append(short)
        self._following = [excerpt for excerpt in self._following if len(excerpt) < _SHOWN]
        self._note_signs(line)
        self._note_cause(short.strip())
        if not self._ending and _EPILOGUE.search(line):
            self._ending = [earlier for earlier in self.recent if not earlier.startswith("Traceback")]
        is_news = _ERROR.search(line) and not _ECHO.search(line) and short not in self._errors
        if is_news and len(self._errors) < _SHOWN:
            self._errors.append(short)
        self.recent.append(short)

    def _note_cause(self, line: str) -> None:
        self._script_went_on |= line.startswith("+ ")
        if names_a_cause(line):
            if self._script_went_on:  # so it survived the earlier causes
                self._causes.clear()
            self._script_went_on = False
            self._lines_of_cause = _CMAKE_LINES if "CMake Error" in line else 0
        elif self._lines_of_cause and not line.startswith(("Call Stack", "-- ")):
            self._lines_of_cause -= 1
        else:
            self._lines_of_cause = 0
            return
        self._causes.append((self._count, line))

    def _note_signs(self, line: str) -> None:
        """Keeps an excerpt where a line shows a known kind of failure, such as a full disk.

        A solver explains itself after that line, and other programs before it.
        """
        for stage, pattern in _SIGN_PATTERNS.items():
            if not pattern.search(line) or line.startswith(("+ ", "checking ", "-- ")):
                continue
            if stage is Stage.SOLVE:
                excerpt = [line[:_WIDTH]]
                self._following.append(excerpt)
            else:
                excerpt = [*list(self.recent)[-3:], line[:_WIDTH]]
            self._signs[stage] = self._count, excerpt
        # A build that was starved reports no other cause after that.
        if _CAUSE.search(line) and not _SIGN_PATTERNS[Stage.OUT_OF_MEMORY].search(line):
            self._signs.pop(Stage.OUT_OF_MEMORY, None)

    @property
    def causes(self) -> list[str]:
        """The last run of lines that name a cause. One far above those was a probe that was meant to fail."""
        last = self._causes[-1][0] if self._causes else 0
        return list(dict.fromkeys(line for place, line in self._causes if last - place < _NEAR_THE_END))

    def failure(self, stage: Stage, program: str, status: int) -> Failure:
        """The failure that the log shows, with the lines that explain it.

        A sign far above the end is ignored: a test may have printed it, or a download was tried again.
        """
        message = f"{program} exited with status {status}"
        for cause in (cause for cause in _SIGNS if cause in self._signs):
            place, lines = self._signs[cause]
            if self._count - place < _NEAR_THE_END and (cause is not Stage.SOURCE or stage is Stage.COMPILE):
                return Failure(cause, message, lines)
        if status == _KILLED:
            return Failure(Stage.OUT_OF_MEMORY, f"{program} was killed", list(self.recent)[-4:])
        causes = self.causes
        others = (
            line
            for line in self._errors
            if line.strip() not in causes and not (causes and _AFTERMATH.search(line))
        )
        errors = [*causes, *others][: _SHOWN - _LAST_LINES]
        ending = [
            line
            for line in self._ending or self.recent
            if not _ECHO.search(line)
            and {line, line.strip()}.isdisjoint(errors)
            and not (causes and _AFTERMATH.search(line))
        ]
        lines = [*errors, "…", *ending[-_LAST_LINES:]] if errors and ending else errors or ending
        return Failure(
            stage, message, lines, (_WITHOUT_PTX if any(map(_ONE_TARGET_ONLY.search, lines)) else "")
        )
