"""Runs one call of a wrapped compiler through ccache.

ccache is given a portable description of the call, and this module as its compiler. On a miss, the real
compiler then runs with exactly the arguments that the build gave it. Whatever goes wrong with the cache,
the real compiler runs and its result stands.
"""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from feedstock_tool.runner.compile_cache.headers import findable
from feedstock_tool.runner.compile_cache.host_compiler import host_request
from feedstock_tool.runner.compile_cache.nvcc import nvcc_request
from feedstock_tool.runner.compile_cache.request import (
    PortablePaths,
    Request,
    Uncacheable,
    digest,
    real_compiler,
    sources_in,
    value_of,
)

_CALL = "FEEDSTOCK_TOOL_COMPILER_CALL"  # the file through which `launch` and `serve_ccache` talk
_TIME_OUTS = 3  # after which a job stops waiting for the remote storage
_LINKER_INPUT = re.compile(r"[^-].*\.(o|a|so[\d.]*)")
# The assembler's directives, within a string of C: after any white space, or where a macro adds the name.
_TAKES_IN_A_FILE = re.compile(rb'(?i)\.inc(?:lude|bin)(?:\s|\\[tn]|"\s*")*\\"')
_OPTIONS_WITH_A_FILE = ("-o", "--output-file", "-include", "--pre-include", "-ccbin", "--compiler-bindir")
# A call with sources that is not counted as uncacheable: it makes no code, or nvcc passes it on to gcc.
_ONLY_READING = {"-E", "--preprocess", "-M", "-MM", "-fsyntax-only", "-dryrun", "--dryrun", "-c", "--compile"}
# With any of these, a call does something else than to compile its sources and link them.
_NOT_JUST_LINKING = (
    *("-c", "--compile", "-dc", "-dw", "--device-", "-dlink"),
    *("-E", "--preprocess", "-S", "-M", "--generate-dep"),
    *("-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-cuda", "--cuda", "-optix", "--optix"),
    *("-x", "--x", "-v", "--verbose", "-###", "-dryrun", "--dryrun", "-keep", "--keep", "-save-", "--save-"),
    *("-gsplit-dwarf", "--coverage", "-fprofile", "-ftest-coverage", "-fsyntax-only"),
)


class _Compiler:
    """A wrapped compiler, under the name by which the build called it."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        wrapper = Path(name).resolve()
        self.real = real_compiler(wrapper)
        self.kind = "nvcc" if wrapper.name == "nvcc" else "clang" if "clang" in wrapper.name else "gcc"
        self.job = json.loads((folder / "job.json").read_bytes())
        self.paths = PortablePaths(folder.parent, self.job["aliases"])

    def run(self, arguments: Sequence[str]) -> int:
        status = subprocess.call([self.name, *arguments], executable=self.real, close_fds=False)
        return status if status >= 0 else 128 - status

    def request(self, arguments: Sequence[str]) -> Request | None:
        try:
            if self.kind == "nvcc":
                request = nvcc_request(self.name, self.real, arguments, self.paths)
            else:
                request = host_request(arguments, self.paths)
        except (OSError, ValueError, subprocess.CalledProcessError):  # the compiler will say what is wrong
            raise Uncacheable("options that could not be read") from None
        written = (request.output, request.dependency_file or "") if request else ()
        if any(name.startswith(("-", "/dev/", "/proc/")) for name in written):
            raise Uncacheable("an output that is no file")
        return request

    def count(self, outcome: str) -> None:
        """Notes a `hit`, a `miss`, or the reason why a call could not be cached."""
        with (self.folder / "outcomes").open("a", encoding="utf-8", errors="replace") as outcomes:
            outcomes.write(f"{outcome}\n")


def launch(folder: Path, command: Sequence[str]) -> int:
    """Handles the build's call of a wrapped compiler, through the cache if it can. Returns its status."""
    compiler, arguments = _Compiler(folder, command[0]), command[1:]
    try:
        if request := compiler.request(arguments):
            return _compile(compiler, arguments, request)
        if _compiles_and_links(compiler, arguments):
            return _compile_then_link(compiler, arguments)
        if sources_in(arguments) and _ONLY_READING.isdisjoint(arguments):
            raise Uncacheable("compiling and another step in one call")
    except Uncacheable as reason:
        compiler.count(str(reason))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execv(compiler.real, list(command))


def _compile(compiler: _Compiler, arguments: Sequence[str], request: Request) -> int:
    call = compiler.folder / "tmp" / f"call-{os.urandom(8).hex()}"
    compiled = call.with_suffix(".status")
    described = {"command": [compiler.name, *arguments], **request._asdict()}
    call.write_text(json.dumps(described), encoding="utf-8")
    ccache = subprocess.run(
        [compiler.job["ccache"], compiler.folder / "compiler", *request.arguments],
        env=_ccache_environment(compiler, request) | {_CALL: str(call)},
        capture_output=True,
        close_fds=False,
    )
    is_hit = not compiled.exists() and not ccache.returncode and Path(request.output).exists()
    status = int(compiled.read_bytes()) if compiled.exists() else 0 if is_hit else compiler.run(arguments)
    if ccache.returncode != status:  # ccache failed by itself, which is news for the runner only
        (compiler.folder / "trouble").write_bytes(ccache.stderr[-1000:])
    else:
        sys.stdout.buffer.write(ccache.stdout)
        sys.stderr.buffer.write(ccache.stderr)
    if request.dependency_file and (path := Path(request.dependency_file)).is_file():
        path.write_bytes(os.fsencode(compiler.paths.unmarked(os.fsdecode(path.read_bytes()))))
    if not status:
        compiler.count("hit" if is_hit else "miss")
    call.unlink()
    compiled.unlink(missing_ok=True)
    return status


def _ccache_environment(compiler: _Compiler, request: Request) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")}
    counters = compiler.folder / "counters"
    if counters.exists() and counters.read_bytes().count(b"remote_storage_timeout") >= _TIME_OUTS:
        environment["CCACHE_REMOTE_STORAGE"] = ""
    preprocessing = [command[1:] for command in request.preprocessor_commands]
    searching = [part for command in (request.arguments, *preprocessing) for part in command]
    if any(argument.startswith("-Werror") for argument in request.arguments):
        environment["CCACHE_COMMENTS"] = "1"  # a comment can silence a warning
    code = [Path(compiler.name).name, compiler.paths.place_of(request.source), request.code_options]
    return environment | {
        "CCACHE_CONFIGPATH": str(compiler.folder / "ccache.conf"),
        "CCACHE_COMPILERTYPE": "clang" if compiler.kind == "clang" else "gcc",
        "CCACHE_NAMESPACE": digest(compiler.job["toolchain"], code),
        # ccache adds this variable to the key with which it skips the preprocessor, and to no other.
        # C and C++ compilers ignore it.
        "OBJC_INCLUDE_PATH": digest(findable(compiler.job, searching, compiler.paths), preprocessing),
    }


def _compiles_and_links(compiler: _Compiler, arguments: Sequence[str]) -> bool:
    """Whether the call is like `nvcc -shared a.cu b.cu -o libk.so`, which ccache cannot store as it is."""
    options = [
        a
        for before, a in zip(["", *arguments], arguments, strict=False)
        if not a.startswith(("-ccbin", "--compiler-", "-cudart", "--cudart"))
        and before not in ("-Xptxas", "--ptxas-options")
    ]
    named = (
        a
        for before, a in zip(["", *arguments], arguments, strict=False)
        if before not in _OPTIONS_WITH_A_FILE
    )
    files = filter(os.path.isfile, named)  # which, unlike pathlib, takes any text
    inputs = {name for name in files if not _LINKER_INPUT.fullmatch(name)}
    return (
        inputs == set(sources_in(arguments))  # and no assembly or other language
        and compiler.kind != "clang"  # which objects to a linker's options when it only compiles
        and bool(sources_in(arguments) and value_of(arguments, "-o", "--output-file"))
        and not any(option.startswith(_NOT_JUST_LINKING) and "ptxas" not in option for option in options)
    )


def _compile_then_link(compiler: _Compiler, arguments: Sequence[str]) -> int:
    sources = sources_in(arguments)
    objects = {source: str(compiler.folder / "tmp" / f"{os.urandom(8).hex()}.o") for source in sources}
    options = [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if argument not in sources
        and {before, argument.partition("=")[0]}.isdisjoint(["-o", "--output-file"])
        and (before.startswith("-X") or not _LINKER_INPUT.fullmatch(argument))
    ]
    steps = [[*options, "-c", source, "-o", objects[source]] for source in sources]
    requests = [request for step in steps if (request := compiler.request(step))]
    if len(requests) < len(steps):
        return compiler.run(arguments)
    try:
        for step, request in zip(steps, requests, strict=True):
            if status := _compile(compiler, step, request):
                return status
        return compiler.run([objects.get(argument, argument) for argument in arguments])
    finally:
        for name in objects.values():
            Path(name).unlink(missing_ok=True)


def serve_ccache(folder: Path, arguments: Sequence[str]) -> int:
    """Acts as the compiler that ccache calls, for the preprocessed source or for the object."""
    path = Path(os.environ[_CALL])
    call = json.loads(path.read_bytes())
    compiler = _Compiler(folder, call["command"][0])
    if "-E" in arguments:
        return _preprocess(compiler, call["preprocessor_commands"] or [[compiler.name, *arguments]])
    if "-c" not in arguments:  # a question about the compiler
        return compiler.run(arguments)
    status = compiler.run(call["command"][1:])
    with suppress(FileNotFoundError):
        if not status and call["dependency_file"]:
            listed = Path(call["dependency_file"])
            listed.write_bytes(os.fsencode(compiler.paths.marked(os.fsdecode(listed.read_bytes()))))
    path.with_suffix(".status").write_text(str(status), encoding="utf-8")
    return status


def _preprocess(compiler: _Compiler, commands: Sequence[Sequence[str]]) -> int:
    """Prints the preprocessed source for ccache.

    It fails where the assembler would take in a further file, so that ccache only runs the compiler.
    """
    for program, *arguments in commands:
        process = subprocess.run(
            [program, compiler.paths.macro_option, *arguments],
            executable=compiler.real if program == compiler.name else None,
            stdout=subprocess.PIPE,
        )
        if process.returncode or _TAKES_IN_A_FILE.search(process.stdout):
            return 1
        sys.stdout.buffer.write(process.stdout)
    return 0
