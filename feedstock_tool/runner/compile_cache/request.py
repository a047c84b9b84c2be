"""One call of a compiler, in the form in which ccache is asked for it."""

import hashlib
import json
import os
import re
from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

# A named tuple, since importing `dataclasses` or `typing` would slow every call of a compiler.
Request = namedtuple(
    "Request",
    [
        "arguments",  # what ccache takes for the compiler's arguments
        "source",  # as the build spells it
        "output",
        "code_options",  # what else decides the object, beyond the preprocessed source
        "preprocessor_commands",  # all of nvcc's; none where ccache's own command is right
        "dependency_file",  # the list of headers that the call writes for make or ninja, if any
    ],
)

SITE_PACKAGES = "site-packages"


class Uncacheable(Exception):
    """A call compiles a source in a way that the cache cannot store. The text is the reason."""

    @classmethod
    def for_option(cls, option: str) -> "Uncacheable":
        """A value is left out where it could be a file's name, so that like calls are counted together."""
        return cls(f"the option {option if option.endswith('=native') else option.partition('=')[0]}")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


class PortablePaths:
    """Spells the paths in a job's folder so that they are the same in every job, on every machine.

    Such a path is relative to the current folder, and leads to the same file as the one that it replaces.
    """

    def __init__(self, scratch: Path, aliases: Mapping[str, str]) -> None:
        self.scratch = scratch
        here = Path.cwd()
        folders = [folder for folder in (here, *here.parents) if folder.is_relative_to(scratch)]
        self._spellings = {str(folder): "/".join([".."] * up) or "." for up, folder in enumerate(folders)}
        top = self._spellings.setdefault(str(scratch), str(scratch))
        for target, alias in aliases.items():
            self._spellings[target] = f"{top}/{Path(alias).relative_to(scratch)}"
        self._longest_first = sorted(self._spellings, key=len, reverse=True)

    def of(self, text: str, form: str = "{}") -> str:
        for folder in self._longest_first:
            if folder in text:
                before, *parts = text.split(folder)
                spelled = form.format(self._spellings[folder])
                text = before + "".join((folder if _continues_name(p) else spelled) + p for p in parts)
        return text

    def of_arguments(self, arguments: Iterable[str]) -> list[str]:
        """A compiler's arguments with portable paths.

        Paths in macros stay, since they become part of the code. So do outputs, which the build names.
        """
        found: list[str] = []
        for argument in arguments:
            is_kept = "-D" in (argument[:2], *(part[:2] for part in argument.split(",")[1:])) or (
                found and found[-1] in ("-D", "-o", "-MF", "-MT", "-MQ")
            )
            found.append(argument if is_kept else self.of(argument))
        return found

    def place_of(self, source: str) -> list[str]:
        """A source's path in the job's folder, and its spelling in the call.

        `__FILE__` and nvcc's module id depend on both.
        """
        path = os.path.realpath(source).removeprefix(str(self.scratch))
        return [re.sub(r"^/tmp/[^/]+/", "/tmp/", path), self.marked(source)]

    def marked(self, text: str) -> str:
        """A dependency file as it is stored, with a mark for each of this job's folders."""
        return self.of(text, "<{}>")

    def unmarked(self, text: str) -> str:
        for folder, spelling in self._spellings.items():
            text = text.replace(f"<{spelling}>", folder)
        return text

    @property
    def macro_option(self) -> str:
        """The option that keeps the job's folder out of `__FILE__` while a source is being identified."""
        return f"-fmacro-prefix-map={self.scratch}="


def _continues_name(rest: str) -> bool:
    return re.match(r"[\w.+-]", rest) is not None


def path_mappings(arguments: Sequence[str]) -> list[str]:
    """The options that rewrite paths in the object. conda's hold the version, and matter only with `-g`."""
    has_debug_info = any(re.fullmatch(r"-g(gdb|dwarf.*)?[1-3]?", argument) for argument in arguments)
    kinds = ("file", "macro", "debug") if has_debug_info else ("file", "macro")
    return [
        argument for argument in arguments if argument.startswith(tuple(f"-f{k}-prefix-map" for k in kinds))
    ]
