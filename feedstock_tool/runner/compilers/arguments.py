"""Reads a compiler's arguments."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cp", ".c++", ".C", ".CPP", ".cu")
_OPTIONS_WITH_A_FILE = ("-o", "--output-file", "-include", "--pre-include", "-MF", "-MT", "-MQ")
# With these, nvcc hands the next argument to another program.
_FORWARDING = re.compile(r"-X[a-z]+|--[a-z]+-options")


def sources_in(arguments: Sequence[str]) -> list[str]:
    return [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if argument.endswith(_SOURCE_SUFFIXES) and argument[0] != "-" and before not in _OPTIONS_WITH_A_FILE
    ]


def value_of(arguments: Sequence[str], *options: str) -> str | None:
    """The last value that any of the options has, as the next argument or after `=`."""
    found = None
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, equals, value = argument.partition("=")
        if name in options:
            found = value if equals else following
    return found


def own_options(arguments: Sequence[str]) -> list[str]:
    """The arguments without those that are handed on to another program."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [argument for before, argument in pairs if not _FORWARDING.fullmatch(before)]


def with_option_files(arguments: Sequence[str]) -> list[str]:
    """nvcc's arguments, with each file of options replaced by what it holds."""
    found: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if name in ("-optf", "--options-file"):
            for file in (value if equals else next(remaining, "")).split(","):
                found += shlex.split(Path(file).read_text(encoding="utf-8"))
        else:
            found.append(argument)
    return found


def expanded(argument: str) -> list[str]:
    """Expands a response file of gcc into its arguments, and splits an option such as `-ofile` in two."""
    if argument.startswith("@"):
        parts = shlex.split(Path(argument[1:]).read_text(encoding="utf-8"))
        return [part for inner in parts for part in ([inner] if inner[:1] == "@" else expanded(inner))]
    for option in ("-o", "-MF", "-MT", "-MQ"):
        if argument.startswith(option) and argument != option and not argument.startswith("-obj"):
            return [option, argument.removeprefix(option)]
    return [argument]
