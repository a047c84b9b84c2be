"""Runs one call of a compiler through ccache.

ccache is given a portable description of the call, and this module as its compiler. On a miss, the real
compiler then runs with exactly the arguments that the build gave it. Whatever goes wrong with the cache,
the real compiler runs and its result stands.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from feedstock_tool.runner.compile_cache.headers import findable
from feedstock_tool.runner.compile_cache.host_compiler import host_request
from feedstock_tool.runner.compile_cache.nvcc import nvcc_request
from feedstock_tool.runner.compile_cache.request import PortablePaths, Request, Uncacheable, digest
from feedstock_tool.runner.compilers.call import Call
from feedstock_tool.runner.compilers.compiler import Compiler

_CALL = "FEEDSTOCK_TOOL_COMPILER_CALL"  # the file through which `_run_ccache` and `serve_ccache` talk
_TIME_OUTS = 3  # after which a job stops waiting for the remote storage
# The assembler's directives, within a string of C: after any white space, or where a macro adds the name.
_TAKES_IN_A_FILE = re.compile(rb'(?i)\.inc(?:lude|bin)(?:\s|\\[tn]|"\s*")*\\"')
_PYTHON_HEADERS = b"/include/python3"


def _paths(compiler: Compiler) -> PortablePaths:
    return PortablePaths(compiler.folder.parent, compiler.job["aliases"])


def request_for(call: Call) -> Request:
    """The cache's request for a call that compiles. Raises `Uncacheable` where there can be none."""
    if not call.is_readable:
        raise Uncacheable("options that could not be read")
    paths = _paths(call.compiler)
    request = nvcc_request(call, call.steps, paths) if call.steps else host_request(call.words, paths)
    if request is None:
        raise Uncacheable("compiling and another step in one call")
    if any(
        name.startswith(("-", "/dev/", "/proc/")) for name in (request.output, request.dependency_file or "")
    ):
        raise Uncacheable("an output that is no file")
    return request


def compile_cached(call: Call, request: Request) -> dict[str, object]:
    """Takes the object from the cache, or compiles and stores it. Returns the facts for the record."""
    is_hit, noted = _run_ccache(call, request, may_compile=True)
    if is_hit:
        return {"outcome": "hit", "status": 0}
    status = noted["status"] if "status" in noted else call.compiler.run(call.arguments)
    return {"outcome": "miss", "status": status, "reads_python": noted.get("reads_python")}


def take_from_cache(call: Call, request: Request) -> bool:
    """Takes the object from the cache if that needs not even the preprocessor. Nothing is stored."""
    return _run_ccache(call, request, may_compile=False)[0]


def _run_ccache(call: Call, request: Request, may_compile: bool) -> tuple[bool, dict[str, int]]:
    """Whether ccache had the object, and what `serve_ccache` noted."""
    compiler = call.compiler
    path = compiler.folder / "tmp" / f"call-{os.urandom(8).hex()}"
    described = {"command": [compiler.name, *call.arguments], "may_compile": may_compile, **request._asdict()}
    path.write_text(json.dumps(described), encoding="utf-8")
    environment = _ccache_environment(compiler, request) | {_CALL: str(path)}
    ccache = subprocess.run(
        [compiler.job["ccache"], compiler.folder / "compiler", *request.arguments],
        env=environment if may_compile else environment | {"CCACHE_READONLY_DIRECT": "1"},
        capture_output=True,
        close_fds=False,
    )
    noted = json.loads(path.read_bytes())
    path.unlink()
    if ccache.returncode != noted.get("status", 0):  # ccache failed by itself, which only the runner hears
        (compiler.folder / "trouble").write_bytes(ccache.stderr[-1000:])
    else:
        sys.stdout.buffer.write(ccache.stdout)
        sys.stderr.buffer.write(ccache.stderr)
    if request.dependency_file and (listed := Path(request.dependency_file)).is_file():
        listed.write_bytes(os.fsencode(_paths(compiler).unmarked(os.fsdecode(listed.read_bytes()))))
    return "status" not in noted and not ccache.returncode and Path(request.output).exists(), noted


def _ccache_environment(compiler: Compiler, request: Request) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")}
    counters, paths = compiler.folder / "counters", _paths(compiler)
    if counters.exists() and counters.read_bytes().count(b"remote_storage_timeout") >= _TIME_OUTS:
        environment["CCACHE_REMOTE_STORAGE"] = ""
    preprocessing = [command[1:] for command in request.preprocessor_commands]
    searching = [part for command in (request.arguments, *preprocessing) for part in command]
    if any(argument.startswith("-Werror") for argument in request.arguments):
        environment["CCACHE_COMMENTS"] = "1"  # a comment can silence a warning
    code = [Path(compiler.name).name, paths.place_of(request.source), request.code_options]
    return environment | {
        "CCACHE_CONFIGPATH": str(compiler.folder / "ccache.conf"),
        "CCACHE_COMPILERTYPE": "clang" if compiler.kind == "clang" else "gcc",
        "CCACHE_NAMESPACE": digest(compiler.job["toolchain"], code),
        # ccache adds this variable to the key with which it skips the preprocessor, and to no other.
        # C and C++ compilers ignore it.
        "OBJC_INCLUDE_PATH": digest(findable(compiler.job, searching, paths), preprocessing),
    }


def serve_ccache(folder: Path, arguments: Sequence[str]) -> int:
    """Acts as the compiler that ccache calls, for the preprocessed source or for the object."""
    path = Path(os.environ[_CALL])
    call = json.loads(path.read_bytes())
    compiler = Compiler(folder, call["command"][0])
    if "-E" in arguments:
        commands = call["preprocessor_commands"] or [[compiler.name, *arguments]]
        status, call["reads_python"] = _preprocess(compiler, commands)
    elif "-c" not in arguments:  # a question about the compiler
        return compiler.run(arguments)
    else:
        status = call["status"] = compiler.run(call["command"][1:]) if call["may_compile"] else 1
        with suppress(FileNotFoundError):
            if not status and call["dependency_file"]:
                listed = Path(call["dependency_file"])
                listed.write_bytes(os.fsencode(_paths(compiler).marked(os.fsdecode(listed.read_bytes()))))
    path.write_text(json.dumps(call), encoding="utf-8")
    return status


def _preprocess(compiler: Compiler, commands: Sequence[Sequence[str]]) -> tuple[int, bool | None]:
    """Prints the preprocessed source for ccache. Returns a status, and whether Python's headers were read.

    It fails where the assembler would take in a further file, so that ccache only runs the compiler.
    """
    reads_python = False
    for program, *arguments in commands:
        process = subprocess.run(
            [program, _paths(compiler).macro_option, *arguments],
            executable=compiler.real if program == compiler.name else None,
            stdout=subprocess.PIPE,
        )
        if process.returncode or _TAKES_IN_A_FILE.search(process.stdout):
            return 1, None
        reads_python |= _PYTHON_HEADERS in process.stdout
        sys.stdout.buffer.write(process.stdout)
    return 0, reads_python
