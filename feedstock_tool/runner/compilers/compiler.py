"""A compiler behind its wrapper."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

# The folder, in that of a job, that holds what the wrappers need and write. Its name is part of the compile
# cache's keys.
FOLDER = "compile-cache"
JOB = "job.json"  # in that folder: what the wrappers know of the job
OF_THE_MACHINE = "machine"  # in that folder, and on PATH: the wrappers of the machine's own compilers
MACHINE_COMPILER = "machine-compiler"  # a finding; a recipe that accepts it gets no such wrappers
WRAPPER_START = "#!/bin/bash\n# feedstock-tool watches the calls of this compiler.\n"


def real_compiler(wrapper: Path) -> Path:
    """The path of the real compiler behind a wrapper. It stays in its folder, to find its other parts."""
    return wrapper.with_name(f".{wrapper.name}.real")


class Compiler:
    """A wrapped compiler, under the name by which the build called it."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        wrapper = Path(name).resolve()
        self.real = real_compiler(wrapper)
        self.is_of_the_machine = wrapper.parent == (folder / OF_THE_MACHINE).resolve()
        # A compiler finds its other parts from this name, and the machine's is not beside its wrapper.
        self.name = str(self.real.readlink()) if self.is_of_the_machine else name
        self.kind = "nvcc" if wrapper.name == "nvcc" else "clang" if "clang" in wrapper.name else "gcc"
        self.job = json.loads((folder / JOB).read_bytes())

    def run(self, arguments: Sequence[str]) -> int:
        status = subprocess.call([self.name, *arguments], executable=self.real, close_fds=False)
        return status if status >= 0 else 128 - status

    def run_quietly(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [self.name, *arguments], executable=self.real, capture_output=True, close_fds=False
        )
