"""A package in an environment that holds only what it requires."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from email import message_from_bytes
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from rattler.shell import ActivationVariables, Shell, activate

from feedstock_tool.files import read_table
from feedstock_tool.runner.commands.execution import Commands
from feedstock_tool.runner.conda_meta import installed_packages
from feedstock_tool.runner.failures import Stage
from feedstock_tool.versions import package_name

_HELPER = Path(__file__).with_name("in_environment.py")
_IN_SITE_PACKAGES = re.compile(r"lib/python[^/]*/site-packages/(.+)")
_MODULE = re.compile(r"((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.so)")
_FILLER = re.compile(r"py|python|nvidia|cu(da)?\d+x?|binary|headless|base|core|dev")
# BASH_ENV would record a command for `debug`, in place of the build's script.
_OF_THE_BUILDER = ("BASH_ENV", "LD_LIBRARY_PATH", "LD_PRELOAD")


def activated(prefix: Path, environment: Mapping[str, str], command: str) -> list[str]:
    """A command line that runs a shell command in an activated environment."""
    variables = ActivationVariables(current_path=environment["PATH"].split(":"))
    return ["bash", "-c", f"{activate(prefix, variables, Shell.bash).script}\n{command}"]


@dataclass(frozen=True)
class Loading:
    """What became of an import. Without an error, it worked."""

    error: str = ""  # the exception's class
    message: str = ""
    lacking: str = ""  # the module that was not found

    def __str__(self) -> str:
        return f"{self.error}: {self.message.strip()[:300]}"


@dataclass(frozen=True)
class Installed:
    name: str
    prefix: Path
    commands: Commands
    environment: Mapping[str, str]

    @cached_property
    def packages(self) -> dict[str, Mapping[str, Any]]:
        return installed_packages(self.prefix)

    @property
    def files(self) -> list[str]:
        """The paths of the package's own files in the environment."""
        return list(self.packages[self.name]["files"])

    @cached_property
    def by_file_name(self) -> dict[str, list[str]]:
        """The paths of all files in the environment, by their last part."""
        found: dict[str, list[str]] = {}
        for path in (path for record in self.packages.values() for path in record["files"]):
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

    @cached_property
    def in_site_packages(self) -> dict[str, Path]:
        """The package's files in site-packages, by their paths from there."""
        return {
            found[1]: self.prefix / found[0] for found in map(_IN_SITE_PACKAGES.match, self.files) if found
        }

    @cached_property
    def modules(self) -> dict[str, Path]:
        """The files of the package's Python modules, by their dotted names."""
        named = (found for found in map(_MODULE.fullmatch, self.in_site_packages) if found)
        return {
            found[1].removesuffix("/__init__").replace("/", "."): self.in_site_packages[found[0]]
            for found in sorted(named, key=lambda found: found[0].endswith(".py"))
        }

    @property
    def has_python(self) -> bool:
        return (self.prefix / "bin/python3").exists()

    @cached_property
    def optional(self) -> set[str]:
        """The names of what the package can use and does not require: its extras and its constraints."""
        names = set(map(package_name, self.packages[self.name].get("constrains") or ()))
        for name, path in self.in_site_packages.items():
            if name.endswith((".dist-info/METADATA", ".egg-info/PKG-INFO")):
                for text in message_from_bytes(path.read_bytes()).get_all("Requires-Dist", []):
                    try:
                        if "extra" in str((requirement := Requirement(str(text))).marker):
                            names.add(requirement.name)
                    except InvalidRequirement:
                        continue
        return set(map(_bare, names))

    def is_optional(self, name: str) -> bool:
        """Whether a module or a library is named as something optional is."""
        return _bare(read_table("sources")["modules"].get(name, name)) in self.optional

    def ask(self, function: str, arguments: Sequence[Sequence[str]]) -> list[Any]:
        """Calls a function of `in_environment` with each list of arguments. A crash gives None."""
        question, answers = (
            self.prefix.with_name(f"{self.prefix.name}.{end}") for end in ("question", "answers")
        )
        command = shlex.join(map(str, [self.prefix / "bin/python3", "-sB", _HELPER, question, answers]))
        found: list[Any] = []
        while left := arguments[len(found) :]:
            question.write_text(json.dumps({"function": function, "arguments": left}), encoding="utf-8")
            answers.write_bytes(b"")
            self.run(f"{command} || true")
            lines = answers.read_bytes().splitlines()
            found += [*map(json.loads, lines), None][: len(left)]
        return found

    def load(self, wanted: Sequence[tuple[str, str]]) -> list[Loading]:
        """Really imports modules, and gets a name from each where one is given."""
        ended = Loading("Ended", "Python crashed, or the import took more than two minutes")
        loadings = [ended if answer is None else Loading(**answer) for answer in self.ask("load", wanted)]
        return [replace(found, message=found.message.replace(f"{self.prefix}/", "")) for found in loadings]

    def run(self, command: str, stage: Stage = Stage.VERIFY) -> None:
        environment = {name: value for name, value in self.environment.items() if name not in _OF_THE_BUILDER}
        folder = Path(self.environment["HOME"])
        self.commands.run(stage, activated(self.prefix, environment, command), folder, environment)


def _bare(name: str) -> str:
    """A name without what a project, its conda package, its module and its library differ by."""
    words = [word for word in re.split(r"[-_.]+", name.lower()) if not _FILLER.fullmatch(word)]
    return re.sub(r"^(py|lib|open)|py$", "", "".join(words))
