"""Describes a call of nvcc for the cache.

ccache alone would take different calls of nvcc for the same. It does not read `NVCC_APPEND_FLAGS`, it leaves
the values of `-Xcompiler` out of some keys, and `nvcc -E` hides the code that only the host compiles. So the
call is described by the commands that nvcc would run, which `--dryrun` lists.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.runner.compile_cache.request import PortablePaths, Request, path_mappings, value_of

_COMPILING = {"-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"}
_DEVICE_ONLY = {"-cubin", "--cubin", "-ptx", "--ptx", "-fatbin", "--fatbin"}
# These print or write more than the one output.
_REPORTING = re.compile(r"--?(v|verbose|dryrun|time|keep|save-temps|fdevice-time-trace)(=|$)")
# Options of the host compiler that read or write further files, or that depend on the machine.
_UNCACHEABLE = re.compile(
    r"=native$|src-in-ptx|^-(gsplit-dwarf|fprofile|fauto-profile|ftest-coverage|-coverage|fstack-usage|fplugin|M|specs)|^@"
)
_DEPENDENCY_STYLE = re.compile(r"-MM?D|-MP|--generate-(nonsystem-)?dependenc")
_TEMPORARY = re.compile(r"[^=,]*tmpxft_[0-9a-f]+_[0-9a-f]+")
_DEPENDENCY_STEP = "-- Filter Dependencies -- > "


def nvcc_request(wrapper: str, real: Path, arguments: Sequence[str], paths: PortablePaths) -> Request | None:
    """The cache's request for a call of nvcc.

    None unless the call compiles one CUDA source with the build environment's own toolchain.
    """
    from_environment = (os.environ.get(f"NVCC_{place}_FLAGS", "") for place in ("PREPEND", "APPEND"))
    options = [*arguments, *" ".join(from_environment).split()]
    if (_COMPILING | _DEVICE_ONLY).isdisjoint(options) or any(map(_REPORTING.match, options)):
        return None
    variables, commands, dependency_file = _dry_run(wrapper, real, arguments)
    preprocessing = [command for command in commands if "-E" in command]
    others = [command for command in commands if "-E" not in command and command[0] != "rm"]
    sources = {command[-3] for command in preprocessing}
    outputs = {
        output for command in commands if (output := value_of(command, "-o", "--create")) and _is_kept(output)
    }
    if len(sources) != 1 or len(outputs) != 1 or not others:
        return None
    (source,), (output,) = sources, outputs
    # A host compiler from elsewhere is not part of the toolchain's packages, and could change unseen.
    host_compiler = _found(preprocessing[0][0], variables.get("PATH", ""))
    if host_compiler is None or host_compiler.resolve().parent != real.parent:
        return None
    if any(_UNCACHEABLE.search(part) for command in commands for part in command):
        return None
    for_ccache = ["-x", "c++", "-c", paths.of(source), "-o", output]
    if dependency_file:
        target = value_of(options, "-MT", "--dependency-target-name") or output
        for_ccache += ["-MD", "-MF", dependency_file, "-MT", target]
    return Request(
        for_ccache,
        source,
        output,
        [
            host_compiler.name,
            [_code_options(command, output, paths) for command in others],
            list(filter(_DEPENDENCY_STYLE.match, options)),
        ],
        [[str(host_compiler), *paths.of_arguments(command[1:-2])] for command in preprocessing],
        dependency_file,
    )


def _dry_run(
    wrapper: str, real: Path, arguments: Sequence[str]
) -> tuple[dict[str, str], list[list[str]], str | None]:
    """The variables that nvcc would set, the commands that it would run, and its dependency file."""
    listing = subprocess.run(
        [wrapper, "--dryrun", *arguments], executable=real, capture_output=True, text=True, check=True
    )
    variables, commands, dependency_file = {}, [], None
    for line in (line[3:] for line in listing.stderr.splitlines() if line.startswith("#$ ")):
        if line.startswith(_DEPENDENCY_STEP):
            dependency_file = line.removeprefix(_DEPENDENCY_STEP).strip()
        elif assignment := re.match(r"(\w+)=(.*)", line):
            variables[assignment[1]] = assignment[2]
        else:
            commands.append(shlex.split(line))
    return variables, commands, dependency_file


def _is_kept(output: str) -> bool:
    return "tmpxft_" not in output


def _found(program: str, search_path: str) -> Path | None:
    candidates = (Path(folder, program) for folder in ([""] if "/" in program else search_path.split(":")))
    return next((path for path in candidates if path.is_file()), None)


def _code_options(command: Sequence[str], output: str, paths: PortablePaths) -> list[str]:
    """A step's options, without its files' names and the include folders, which the preprocessor has used."""
    mappings = path_mappings(command)
    kept = [
        part.replace(output, "") if part in (output, f"--create={output}") else _TEMPORARY.sub("", part)
        for before, part in zip(["", *command], command, strict=False)
        if not part.startswith(("-I", "-isystem"))
        and before not in ("-I", "-isystem")
        and (part in mappings or not part.startswith("-fdebug-prefix-map"))
    ]
    return paths.of_arguments(kept)
