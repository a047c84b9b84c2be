"""A failed job, with all the evidence that it left."""

import re
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from feedstock_tool.archives import folder_tree
from feedstock_tool.convert.evidence import Evidence
from feedstock_tool.convert.survey import survey
from feedstock_tool.convert.survey.files import Files
from feedstock_tool.diagnostics import ToolError
from feedstock_tool.mend.holders import Holders
from feedstock_tool.names import Names, names_for_specs
from feedstock_tool.project.model import Project
from feedstock_tool.project.readers import read_project
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.jobs import options_for
from feedstock_tool.recipe.matrices import ReadOptions
from feedstock_tool.recipe.model import PROJECT_FOLDER, Job
from feedstock_tool.recipe.reader import read_recipe
from feedstock_tool.runner import sources
from feedstock_tool.runner.commands.diagnosis import shortened
from feedstock_tool.runner.failures import Stage
from feedstock_tool.runner.plan import recipe_environment
from feedstock_tool.runner.results import Result
from feedstock_tool.runner.watch.record import read_calls
from feedstock_tool.settings import Matrix, Settings

_LAST_LINES = 4000
# The file of a frame, in a traceback of Python or of pytest.
_FRAME = re.compile(r'(?m)^\s*File "([^"]+)", line \d|^(\S+\.py):\d+: in ')
_OF_PYTHON = re.compile(r"^<frozen|lib/python[^/]*/(?!site-packages)")
# What a build only tries, and the shell's trace.
_TRIAL = re.compile(r"\s*(-- |checking |\++ )")


@dataclass(frozen=True)
class Cause:
    kind: str
    subject: str  # such as the name of what is missing
    evidence: str = field(compare=False)  # the line that shows it
    # Where it stands in the log. A finding of the runner has no place, and is certain.
    place: int | None = field(default=None, compare=False)
    is_a_guess: bool = field(default=False, compare=False)  # no line of the log names it
    package: str = field(default="", compare=False)  # the one in which verification found it
    details: Mapping[str, str] = field(default_factory=dict, compare=False)  # its pattern's other groups


@dataclass(frozen=True)
class Surroundings:
    """What all the cases of a run share."""

    settings: Settings
    filters: Matrix
    given_sources: Mapping[str, Path]
    holders: Holders
    scratch: Path

    @cached_property
    def reading(self) -> ReadOptions:
        """How a recipe is read for an edit: for all of its platforms, whichever are being built."""
        return options_for(
            Matrix(python=self.filters.python), self.settings, recipe_environment(self.settings)
        )

    @cached_property
    def names(self) -> Names:
        return names_for_specs(self.settings.names)


class Case:
    def __init__(self, result: Result, around: Surroundings, draft: Feedstock | None = None) -> None:
        """`draft` is the feedstock as it was tried, if its edits have been taken back since."""
        self._feedstock = draft or result.job.feedstock
        self.result = result
        self.job = result.job
        self.stage = result.failure
        self.around = around
        # Both are read at once, since the next try overwrites them.
        self.log = self._read_log()
        self.calls = [
            call for call in (read_calls(result.calls) if result.calls else ()) if not call.is_probe
        ]

    def _read_log(self) -> str:
        """What the command that failed printed last. A job that only verification failed has none.

        Where no kernel was compiled, it is what the build printed, which may have gone on after an error.
        """
        faults, path = self.result.faults, self.result.log
        told = [line for finding in faults for line in finding.lines]
        lines: deque[str] = deque(maxlen=_LAST_LINES)
        is_of_a_command = any(finding.is_of_a_command for finding in faults)
        lacks_kernels = not is_of_a_command and any(found.name == "uncompiled-kernels" for found in faults)
        if path and path.exists() and (is_of_a_command or lacks_kernels):
            with path.open(encoding="utf-8") as log:
                for line in log:
                    if line.startswith("failed ("):  # the runner's own summary
                        lines.append("\0")
                    elif line == "verifying\n" and lacks_kernels:
                        break
                    elif line.startswith("$ "):
                        lines.clear()
                    elif not _TRIAL.match(short := shortened(line)):
                        lines.append(short)
        return "\n".join([*told, "\n".join(lines).partition("\0")[0]])

    def in_log(self, kind: str, *patterns: str) -> Iterator[Cause]:
        """The causes that patterns find in the log. A pattern's group `it` is the subject."""
        for found in (
            found for pattern in patterns for found in re.finditer(pattern, self.log, re.MULTILINE)
        ):
            start, end = self.log.rfind("\n", 0, found.start()) + 1, self.log.find("\n", found.end())
            evidence = " ".join(self.log[start : None if end < 0 else end].split())
            details = {name: text for name, text in found.groupdict().items() if text}
            yield Cause(kind, details.get("it", ""), evidence[-300:], found.start(), details=details)

    def found(self, kind: str, name: str) -> Iterator[Cause]:
        """The causes that are the runner's findings of some name."""
        for finding in (finding for finding in self.result.faults if finding.name == name):
            yield Cause(kind, finding.subject, finding.message, package=finding.package)

    @property
    def outputs_by_recency(self) -> list[str]:
        """The names of the job's outputs. The one that the log names last comes first."""
        outputs = sorted(self.job.outputs, key=lambda o: -self.log.rfind(f"{o.name}-{o.version}"))
        return [output.name for output in outputs]

    @property
    def last_output(self) -> str:
        return self.outputs_by_recency[0]

    def is_in_the_package(self, cause: Cause) -> bool:
        """Whether a test failed in the package's own program or module, and not in the test's code."""
        if re.match(r"(\$PREFIX|\S*_env\w*)/(bin|libexec)/\S+: (line )?\d+: ", cause.evidence):
            return True
        tested = (name for output in self.job.outputs for name in output.node["test"]["imports"].texts)
        own = {name.partition(".")[0] for name in (*self.project.modules, *tested)}
        before = self.log[: cause.place].rpartition("Traceback (most recent call last)")[2]
        frames = (first or second for first, second in _FRAME.findall(before))
        last = [path for path in frames if not _OF_PYTHON.search(path)][-1:]
        module = re.search(r"site-packages/(\w+)(?!.*\btest)", "".join(last))
        return module is not None and module[1] in own

    @property
    def is_of_tests(self) -> bool:
        return any(finding.stage is Stage.TEST for finding in self.result.faults)

    @cached_property
    def variants(self) -> Sequence[Job]:
        """All the jobs of the feedstock, on each of its platforms."""
        return read_recipe(self._feedstock, self.around.reading).jobs

    @cached_property
    def source(self) -> Files:
        """The job's first source, with its patches. It is empty where it cannot be had."""
        job, mirrors = self.job, self.around.settings.mirrors
        folder = Path(tempfile.mkdtemp(dir=self.around.scratch)) / "source"
        with suppress(ToolError, OSError, ValueError, IndexError):
            given = sources.given_for(job, self.around.given_sources)
            sources.unpack_main(
                job, sources.prefetch(job, sources.source_cache(), mirrors, given) | given, mirrors, folder
            )
            return Files(folder_tree(folder), job.document["extra"][PROJECT_FOLDER].text)
        return Files({}, "")

    @cached_property
    def project(self) -> Project:
        """What the source declares."""
        with suppress(ToolError):
            return read_project(self.source.tree, self.source.folder)
        return Project()

    @cached_property
    def surveyed(self) -> Evidence:
        return survey(self.source.tree, self.source.folder)

    def in_source(self, name: str) -> str:
        """The path of a source's file below `$SRC_DIR`."""
        folder = self.job.sources[0]["folder"].text.strip("/")
        return f"{folder}/{name}" if folder else name
