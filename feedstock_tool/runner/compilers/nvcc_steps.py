"""The commands that a call of nvcc would run, which its option `--dryrun` lists.

They show what its arguments alone do not: the flags from its variables and option files, the targets that it
chooses by default, and what reaches the host compiler.
"""

import os
import re
import shlex
from collections.abc import Sequence

from feedstock_tool.runner.compilers.arguments import value_of
from feedstock_tool.runner.compilers.compiler import Compiler

# With `--threads`, nvcc collects what each step prints in files of its own.
_REDIRECTIONS = re.compile(r" > .*tmpxft_\S+_stdout 2>.*tmpxft_\S+_stderr\s*$")
_DEPENDENCY_STEP = "-- Filter Dependencies -- > "
# fatbinary's arguments for the images that it packs, from CUDA 11 on and before.
_IMAGE = re.compile(r"--image3=kind=(\w+),sm=(\w+),|--image=profile=(\w+?)_(\w+),")


class Steps:
    """Raises a ValueError where nvcc refuses the arguments."""

    def __init__(self, nvcc: Compiler, arguments: Sequence[str]) -> None:
        self.variables: dict[str, str] = {}  # those that nvcc sets for the commands
        self.commands: list[list[str]] = []
        self.dependency_file: str | None = None
        listing = nvcc.run_quietly(["--dryrun", *arguments])
        if listing.returncode:
            raise ValueError(listing.stderr)
        for line in (line[3:] for line in os.fsdecode(listing.stderr).splitlines() if line.startswith("#$ ")):
            if line.startswith(_DEPENDENCY_STEP):
                self.dependency_file = line.removeprefix(_DEPENDENCY_STEP).strip()
            elif assignment := re.match(r"(\w+)=(.*)", line):
                self.variables[assignment[1]] = assignment[2]
            else:
                self.commands.append(shlex.split(_REDIRECTIONS.sub("", line)))

    def of(self, program: str) -> list[list[str]]:
        return [command for command in self.commands if command[0].rpartition("/")[2] == program]

    @property
    def preprocessing(self) -> list[list[str]]:
        """The preprocessor's commands, each of which ends in `SOURCE -o FILE`."""
        return [command for command in self.commands if "-E" in command]

    @property
    def cuda_sources(self) -> list[str]:
        """The sources from which device code is made."""
        read = {argument for command in self.of("cicc") for argument in command}
        return list(dict.fromkeys(command[-3] for command in self.preprocessing if command[-1] in read))

    @property
    def targets(self) -> list[str]:
        """The device code that is made, such as `sm_90` for machine code and `compute_90` for PTX."""
        images = (found for command in self.of("fatbinary") for found in map(_IMAGE.match, command) if found)
        packed = [
            f"{'compute' if (found[1] or found[3]) in ('ptx', 'compute') else 'sm'}_{found[2] or found[4]}"
            for found in images
        ]
        unpacked = [value_of(command, "-arch") or "" for command in self.of("ptxas") or self.of("cicc")]
        return sorted(set(packed or unpacked))
