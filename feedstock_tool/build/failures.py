"""Why a job failed, and the lines of its log that show it."""

import re
from collections import deque
from collections.abc import Sequence
from enum import StrEnum

_SHOWN = 16
_WIDTH = 240


class Stage(StrEnum):
    """Where a job failed, or what stopped it."""

    SOLVE = "solve"
    SOURCE = "source"
    COMPILE = "compile"
    VERIFY = "verify"
    TEST = "test"
    GPU_TEST = "GPU test"
    OUT_OF_MEMORY = "out of memory"
    TIME_OUT = "time-out"
    DISK_FULL = "disk full"


_SIGNS = {
    Stage.DISK_FULL: ["No space left on device", "Disk quota exceeded"],
    Stage.OUT_OF_MEMORY: [
        *(
            "Killed signal terminated",
            "died due to signal 9",
            r"(?:^|\d+ |: )Killed\b",
            "signal: 9",
            "std::bad_alloc",
        ),
        *("(?<!CUDA )[Oo]ut of memory", "Cannot allocate memory", "memory exhausted", r"^\s*MemoryError"),
        r"exit (?:status|code):? (?:137|-9)\b",
    ],
    Stage.SOLVE: [
        *(
            "DependencyNeedsBuildingError",
            "UnsatisfiableError",
            "PackagesNotFound",
            "Unsatisfiable dependencies",
        ),
        *("Cannot solve the request", "[Ff]ailed to (?:resolve dependencies|solve)"),
    ],
    Stage.SOURCE: [
        *("Could not download", "SHA256 mismatch", "[Cc]hecksum validation failed", r"Hunk #\d+ FAILED"),
        *(
            "[Ff]ailed to (?:apply patch|fetch)",
            "fatal: (?:unable to access|repository .* not)",
            "no such patch",
        ),
    ],
}
_SIGN_PATTERNS = {stage: re.compile("|".join(signs)) for stage, signs in _SIGNS.items()}
_ERROR = re.compile(
    r"\b(?:error|fatal)\b ?[:\[#]|Error\b ?[:×]|^E  |^(?:ERROR|FAILED)\b|undefined reference|not found$|^ *× "
)
# What the build tools and pip add around the error that matters.
_ECHO = re.compile(
    r"CalledProcessError|subprocess-exited|pip\._internal|failed-wheel-build|originates from|Script failed"
    r"|UserWarning|CondaBuildUserError|^\+ |^ *raise "
)
_DIAGNOSTIC = re.compile(r"(\(\d+\)|:\d+): (fatal )?error\b")
_TABLE = re.compile(r"[╭╰├┆╞]")
_EPILOGUE = re.compile(r'File ".*/conda[_-]build\b|Script failed with status|WARNING: Tests failed')
_HELP = {
    Stage.OUT_OF_MEMORY: "run fewer at once, with --jobs or a lower MAX_JOBS",
    Stage.TIME_OUT: "raise --timeout",
    Stage.DISK_FULL: "free some space, and run again; what was finished is kept",
    Stage.SOURCE: "--source NAME=PATH builds from a local tree or archive",
}


class Failure(Exception):
    def __init__(self, stage: Stage, message: str, lines: Sequence[str] = (), help: str = "") -> None:
        super().__init__(message)
        self.stage = stage
        self.message = message
        self.lines = lines
        self.help = help or _HELP.get(stage, "")

    def describe(self) -> str:
        help = [f"help: {self.help}"] if self.help else []
        return "\n".join(
            [self.message + ":" * bool(self.lines), *(f"  {line}" for line in self.lines), *help]
        )


class Evidence:
    """Keeps the telling lines of a log of any length."""

    def __init__(self) -> None:
        self.recent: deque[str] = deque(maxlen=_SHOWN)
        self._errors: list[str] = []
        self._signs: dict[Stage, tuple[int, list[str]]] = {}
        self._ending: list[str] = []
        self._following: list[list[str]] = []  # excerpts that still take the next lines
        self._count = 0

    def add(self, line: str) -> None:
        line = re.sub(r"\x1b\[[\d;]*\w|^ *│ ?", "", line[: 4 * _WIDTH]).rstrip()
        if not line.strip() or (_TABLE.search(line) and "─ " not in line and "▶" not in line):
            return
        self._count += 1
        short = line[:_WIDTH]
        for excerpt in self._following:
            excerpt.append(short)
        self._following = [excerpt for excerpt in self._following if len(excerpt) < _SHOWN]
        for stage, pattern in _SIGN_PATTERNS.items():
            if pattern.search(line) and not line.startswith(("+ ", "checking ", "-- ")):
                excerpt = [short] if stage is Stage.SOLVE else [*list(self.recent)[-3:], short]
                self._signs[stage] = self._count, excerpt
                self._following += [excerpt] * (stage is Stage.SOLVE)
        if _DIAGNOSTIC.search(line) and not _SIGN_PATTERNS[Stage.OUT_OF_MEMORY].search(line):
            self._signs.pop(
                Stage.OUT_OF_MEMORY, None
            )  # a compiler that was starved reports no line of the source
        if not self._ending and _EPILOGUE.search(line):
            self._ending = [earlier for earlier in self.recent if not earlier.startswith("Traceback")]
        is_news = _ERROR.search(line) and not _ECHO.search(line) and short not in self._errors
        if is_news and len(self._errors) < _SHOWN:
            self._errors.append(short)
        self.recent.append(short)

    def failure(self, stage: Stage, program: str, status: int) -> Failure:
        """A sign far above the end was survived, as when a test prints one or a download is tried again."""
        message = f"{program} exited with status {status}"
        for cause, (place, lines) in (
            (cause, self._signs[cause]) for cause in _SIGNS if cause in self._signs
        ):
            if self._count - place < 400 and (cause is not Stage.SOURCE or stage is Stage.COMPILE):
                return Failure(cause, message, lines)
        if status == 137:
            return Failure(Stage.OUT_OF_MEMORY, f"{program} was killed", list(self.recent)[-4:])
        ending = [line for line in self._ending or self.recent if not _ECHO.search(line)]
        errors = self._errors[: _SHOWN - 6]
        return Failure(
            stage,
            message,
            [
                *errors,
                *["…"] * bool(errors),
                *[e for e in ending if e not in errors][-6 if errors else -_SHOWN :],
            ],
        )
