"""One call of a compiler."""

import os
from collections.abc import Sequence

from feedstock_tool.runner.compilers.arguments import (
    expanded,
    own_options,
    sources_in,
    value_of,
    with_option_files,
)
from feedstock_tool.runner.compilers.compiler import Compiler
from feedstock_tool.runner.compilers.nvcc_steps import Steps

_ONLY_READING = {"-E", "--preprocess", "-M", "-MM", "-fsyntax-only", "-dryrun", "--dryrun", "-###"}


class Call:
    def __init__(self, compiler: Compiler, arguments: Sequence[str]) -> None:
        self.compiler = compiler
        self.arguments = list(arguments)  # as the build gave them
        self.words = list(arguments)  # with those of response files, or of nvcc's variables
        self.steps: Steps | None = None
        self.is_readable = True  # if it is not, the compiler will say what is wrong
        try:
            if compiler.kind == "nvcc":
                before, after = (os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))
                self.words = with_option_files([*before.split(), *arguments, *after.split()])
                # Even a dry run would use up a source that comes through standard input.
                if "-" not in arguments and _ONLY_READING.isdisjoint(own_options(self.words)):
                    self.steps = Steps(compiler, arguments)
                self.is_readable = self.steps is not None
            else:
                self.words = [part for argument in arguments for part in expanded(argument)]
        except (OSError, ValueError):
            self.is_readable = False
        self.options = own_options(self.words)
        self.cuda_sources = self.steps.cuda_sources if self.steps else []
        self.output = value_of(self.options, "-o", "--output-file")
        self.sources = list(dict.fromkeys([*self.cuda_sources, *sources_in(self.options), *self._typed()]))

    def _typed(self) -> list[str]:
        """The files of any name that `-x` declares to be C or C++."""
        found, is_typed = [], False
        for before, word in zip(["", *self.options], self.options, strict=False):
            if word.startswith("-x") or before == "-x":
                is_typed = word.removeprefix("-x") in ("c", "c++")
            elif is_typed and not before.startswith(("-o", "-M", "-i", "-T")) and os.path.isfile(word):  # noqa: PTH113
                found.append(word)
        return found

    @property
    def links(self) -> bool:
        return {"-c", "--compile", "-dc", "--device-c", "-S"}.isdisjoint(self.options)

    @property
    def makes_code(self) -> bool:
        """Whether it compiles or links by itself.

        nvcc hands a C or C++ file on to the host compiler, whose own wrapper then sees it.
        """
        is_handed_on = self.steps is not None and not self.cuda_sources and not self.links
        return (
            _ONLY_READING.isdisjoint(self.options) and not is_handed_on and bool(self.sources or self.output)
        )

    @property
    def host_flags(self) -> list[str]:
        """The arguments with which the code for the processor is compiled."""
        # nvcc gives its macros only to the preprocessor.
        commands = [*self.steps.preprocessing, *self.steps.commands] if self.steps else []
        return next((command for command in commands if "-E" in command or "-c" in command), self.words)
