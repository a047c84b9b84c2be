"""Has nvcc's front end read a CUDA file with the flags that pytorch gives it: torch_front_end.py FILE ERRORS

This runs in the Python of the package's environment, so it imports nothing of the tool.
"""

import importlib
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path


def errors_in(source: str) -> bytes:
    extensions = importlib.import_module("torch.utils.cpp_extension")
    folders = [*extensions.include_paths(), sysconfig.get_path("include")]
    folders += map(str, [Path(sys.prefix, "include"), *Path(sys.prefix).glob("targets/*/include")])
    standard = "20" if "-std=c++20" in Path(extensions.__file__ or "").read_text(encoding="utf-8") else "17"
    flags = [*extensions.COMMON_NVCC_FLAGS, f"-std=c++{standard}", "-DTORCH_EXTENSION_NAME=trial", "-w"]
    with tempfile.TemporaryDirectory() as scratch:
        command = ["nvcc", "--dryrun", "--keep", "-c", source, *flags, *(f"-I{name}" for name in folders)]
        listing = subprocess.run(command, capture_output=True, text=True, cwd=scratch).stderr
        steps = [line[3:] for line in listing.splitlines() if line.startswith("#$ ")]
        search_path = [step.removeprefix("PATH=") for step in steps if step.startswith("PATH=")]
        parsing = [step for step in steps if step.startswith("cudafe++")]
        preprocessing = [step for step in steps if " -E " in step and ".cpp4.ii" in step]
        script = " && ".join([f"PATH={shlex.quote(search_path[0])}", *preprocessing, *parsing])
        return subprocess.run(["bash", "-c", script], capture_output=True, cwd=scratch).stderr


if __name__ == "__main__":
    del sys.path[0]
    Path(sys.argv[2]).write_bytes(errors_in(sys.argv[1]))
