"""Describes a call of nvcc for the cache.

ccache alone would take different calls of nvcc for the same. It does not read `NVCC_APPEND_FLAGS`, it leaves
the values of `-Xcompiler` out of some keys, and `nvcc -E` hides the code that only the host compiles. So the
call is described by the commands that nvcc would run.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.runner.compile_cache.request import PortablePaths, Request, Uncacheable, path_mappings
from feedstock_tool.runner.compilers.arguments import value_of
from feedstock_tool.runner.compilers.call import Call
from feedstock_tool.runner.compilers.nvcc_steps import Steps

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


def nvcc_request(call: Call, steps: Steps, paths: PortablePaths) -> Request | None:
    """The cache's request for a call of nvcc, or None if it does not just compile."""
    options = call.options
    if (_COMPILING | _DEVICE_ONLY).isdisjoint(options):
        return None
    for option in filter(_REPORTING.match, options):
        raise Uncacheable.for_option(option)
    commands, preprocessing, dependency_file = steps.commands, steps.preprocessing, steps.dependency_file
    others = [command for command in commands if "-E" not in command and command[0] != "rm"]
    sources = {command[-3] for command in preprocessing}
    outputs = {
        output for command in commands if (output := value_of(command, "-o", "--create")) and _is_kept(output)
    }
    if len(sources) != 1 or len(outputs) != 1:
        raise Uncacheable("several sources or outputs in one call")
    (source,), (output,) = sources, outputs
    # A host compiler from elsewhere is not part of the toolchain's packages, and could change unseen.
    host_compiler = _found(preprocessing[0][0], steps.variables.get("PATH", ""))
    if host_compiler is None or host_compiler.resolve().parent != call.compiler.real.parent:
        raise Uncacheable("a host compiler from outside the build environment")
    for option in (part for command in commands for part in command if _UNCACHEABLE.search(part)):
        raise Uncacheable.for_option(option)
    for_ccache = ["-x", "c++", "-c", paths.of(source), "-o", output]
    if dependency_file:
        target = value_of(options, "-MT", "--dependency-target-name") or output
        for_ccache += ["-MD", "-MF", dependency_file, "-MT", target]
    return Request(  # with `--threads`, the order in which nvcc lists the steps varies
        for_ccache,
        source,
        output,
        [
            host_compiler.name,
            sorted(_code_options(command, output, paths) for command in others),
            list(filter(_DEPENDENCY_STYLE.match, options)),
        ],
        sorted([str(host_compiler), *paths.of_arguments(command[1:-2])] for command in preprocessing),
        dependency_file,
    )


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
