"""An output's build scripts, and what they certainly set and run in one job."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from feedstock_tool.diagnostics import Location
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.shell.trace import UNKNOWN, Trace, trace
from feedstock_tool.yaml_nodes import Node

FILE_NAME = re.compile(r"[\w./-]+\.(sh|bat)")


class ScriptText(NamedTuple):
    text: str
    locate: Callable[[int, int], Location]  # from a span's start and end
    is_shell: bool


@dataclass(frozen=True)
class Setting:
    """A variable's value, or a command's argument (which has no name)."""

    name: str
    value: str
    location: Location
    script: ScriptText | None = None  # the one that it stands in

    def origin(self, part: str) -> Location:
        """Where a part of its value was written, which may be in another variable's assignment."""
        if found := self.location.find(part):
            return found
        written = re.search(
            rf"^[^#\n]*?(?<![\w.])({re.escape(part)})(?![\w.])",
            self.script.text if self.script else "",
            re.MULTILINE,
        )
        return self.script.locate(*written.span(1)) if self.script and written else self.location


def build_scripts(output: Output, job: Job) -> Iterator[ScriptText]:
    """The scripts that are written in the recipe, those that it names, or else the default one."""
    on_windows = job.platform.startswith("win")
    commands = [
        item for item in (*output.node["build"]["script"].items, *output.node["script"].items) if item.text
    ]
    names = [item.text for item in commands if FILE_NAME.fullmatch(item.text)]
    for item in commands:
        if item.text not in names:
            names += re.findall(r"RECIPE_DIR\W{0,3}/([\w./-]+\.sh)", item.text)
            yield ScriptText(item.text, partial(in_command, item, job), not on_windows)
    if not commands or job.document["outputs"]:
        batch_file = "build.bat" if job.feedstock.is_v1 else "bld.bat"
        names.append(batch_file if on_windows else "build.sh")
    for name in dict.fromkeys(names):
        if text := job.folder.text(name):
            yield ScriptText(text, partial(_in_file, job, name, text), name.endswith(".sh"))


def _in_file(job: Job, name: str, text: str, start: int, end: int) -> Location:
    return Location.at_offset(job.folder.path / name, text, start, len(text[start:end].partition("\n")[0]))


def in_command(item: Node, job: Job, start: int, end: int) -> Location:
    """A place in a command of the recipe, which may be a block of many lines."""
    location, wanted = item.location, item.text[start:end].partition("\n")[0]
    if location.excerpt[location.column - 1 :].startswith(("|", ">")):
        lines = (job.folder.text(job.feedstock.recipe.name) or "").split("\n")
        skipped = item.text.count("\n", 0, start)  # selectors may have taken out more lines before it
        for number, line in enumerate(lines[location.line + skipped :], location.line + skipped + 1):
            if (column := line.find(wanted.partition("=")[0])) >= 0:
                return Location(location.path, number, column + 1, len(wanted), line)
    return location.find(wanted) or location


def settings(output: Output, job: Job, of_interest: re.Pattern[str]) -> list[Setting]:
    """The variables and arguments that the build ends up with. Scripts without a match are not followed."""
    places = {key: job.where_set(key) for key in job.variant if key.isupper()}  # keys are exported too
    variables = {key: Setting(key, job.variant[key], place) for key, place in places.items() if place}
    for item in output.node["build"]["script_env"].items or job.document["build"]["script_env"].items:
        name, equals, value = item.text.partition("=")
        if equals:
            variables[name] = Setting(name, re.sub(r"\$\{\w+\}", UNKNOWN, value), item.location)
    arguments: list[Setting] = []
    for script in build_scripts(output, job):
        if script.is_shell and of_interest.search(script.text):
            known = {
                **job.values,
                "target_platform": job.platform,
                **{s.name: s.value for s in variables.values()},
            }
            found = _trace(
                script.text, tuple((name, value) for name, value in known.items() if name in script.text)
            )
            variables = {name: setting for name, setting in variables.items() if name not in found.mentioned}
            for name, (value, span) in found.variables.items():
                variables[name] = Setting(name, value, script.locate(span.start, span.end), script)
            for command in found.commands:
                if command and command[0][0] not in ("echo", "grep", "perl", "printf", "sed"):
                    words = ((value, span) for value, span in command if of_interest.search(value))
                    arguments += (
                        Setting("", value, script.locate(span.start, span.end), script)
                        for value, span in words
                    )
    return [*variables.values(), *arguments]


@lru_cache(maxsize=64)
def _trace(text: str, environment: tuple[tuple[str, str], ...]) -> Trace:
    return trace(text, dict(environment))


def code_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line's offset, and its text up to a comment."""
    offset = 0
    for line in text.split("\n"):
        yield offset, re.split(r"(?:^|\s)#", line, maxsplit=1)[0] if "#" in line else line
        offset += len(line) + 1
