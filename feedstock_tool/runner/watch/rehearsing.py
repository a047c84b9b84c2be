"""Checks a costly file in place of compiling it.

A CUDA file passes nvcc's preprocessor and front end, and then a stand-in without kernels is compiled with its
flags. A file for the processor is compiled without optimisation, which costs little more than to check it,
and keeps the programs working that a build makes for its own use. Neither kind of object enters the cache.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from feedstock_tool.runner.compile_cache.request import PortablePaths, digest
from feedstock_tool.runner.compilers.arguments import value_of
from feedstock_tool.runner.compilers.call import Call
from feedstock_tool.runner.compilers.nvcc_steps import Steps
from feedstock_tool.runner.watch.probes import SMALL, is_small_program, links_a_probe, size_of

STAND_IN_SAYS = "this program holds a stand-in of the rehearsal"
_STAND_IN = f"""#include <stdio.h>
__attribute__((weak)) int main(void) {{ fputs("{STAND_IN_SAYS}\\n", stderr); return 1; }}
"""
STAND_INS = "stand-ins"  # a folder, which is there once the first is made
_CHEAP_C = 20_000  # bytes. Numerical C of 40 kB can take ten times as long to optimise as to check.
_FIRST_SAMPLE = 10
_SAMPLE_EVERY = 100
_MOST_MESSAGES = 20  # lines
_UNDEFINED = re.compile(rb"undefined (reference|symbol)|isn't defined")
_RELOCATABLE = re.compile(r"-dc$|--device-c$|-rdc|--relocatable-device-code")


def is_on(call: Call) -> bool:
    return bool(call.compiler.job["rehearses"])


def is_costly(call: Call) -> bool:
    """Whether a call is worth leaving out. A small program is not: it may be a probe that the build runs."""
    if not call.is_readable or call.output == os.devnull or any(map(is_small_program, call.sources)):
        return False
    if call.compiler.kind == "nvcc":
        return bool(call.cuda_sources)
    # Assembly and precompiled headers are read again by what comes next, which expects the real flags.
    if any(option == "-S" or option.endswith("-header") for option in call.options):
        return False
    return any(not name.endswith(".c") or size_of(name) > _CHEAP_C for name in call.sources)


def is_relocatable(call: Call) -> bool:
    return any(map(_RELOCATABLE.match, call.options))


def is_sample(call: Call) -> bool:
    """Whether a CUDA file is one of the few that are really compiled, to learn how long the others take.

    Files for other targets tend to be of another kind, so each set of targets has samples of its own.
    """
    if not call.steps:
        return False
    with (call.compiler.folder / f"files-for-{digest(call.steps.targets)}").open(
        "ab", buffering=0
    ) as counter:
        counter.write(b".")
        number = counter.tell()
    return number % _SAMPLE_EVERY == _FIRST_SAMPLE


def name_of(call: Call, output: str) -> str:
    """Names a costly file by its place in the job, and by its object, as one source may make several."""
    place = PortablePaths(call.compiler.folder.parent, {}).place_of(call.sources[0])[0]
    return digest(place, Path(output).name if output.startswith("/") else output)[:16]


def is_in_share(shard: Mapping[str, object], file: str) -> bool:
    """Whether a file is this shard's. One that no record has is placed by its name."""
    division, count = shard["division"], shard["count"]
    assert isinstance(division, dict)
    assert isinstance(count, int)
    return bool(division.get(file, int(file, 16) % count + 1) == shard["number"])


def pass_over(call: Call) -> int:
    """Stands in for another shard's file. That shard finds its faults, so a CUDA file is not even read."""
    return stand_in(call) if call.steps else check(call)


def check(call: Call) -> int:
    if call.steps:
        return _front_end(call.steps) or stand_in(call)
    # Some code compiles only with optimisation, so only the call as it was given can show a fault.
    unoptimised = call.compiler.run_quietly([*call.arguments, "-O0", "-g0", "-fno-lto", "-U_FORTIFY_SOURCE"])
    return unoptimised.returncode and run(call, call.arguments)


def _front_end(steps: Steps) -> int:
    """Runs the steps of nvcc that read a file, and none of those that make code.

    nvcc's front end parses the kernels too, but instantiates none of their templates. A call that makes only
    device code has no such step.
    """
    parsing = steps.of("cudafe++")
    read = {argument for command in parsing for argument in command}
    reading = [command for command in steps.preprocessing if not read or command[-1] in read]
    commands, environment = [*reading, *parsing], os.environ | steps.variables
    try:
        for program, *arguments in commands:
            if program.endswith("cudafe++"):
                # This saves a sixth of the time. NVIDIA does not document it, so a failure is run again.
                quick = subprocess.run(
                    [program, "--no_code_gen", *arguments], env=environment, capture_output=True
                )
                if not quick.returncode:
                    continue
            if status := subprocess.call([program, *arguments], env=environment):
                return status if status > 0 else 128 - status
        return 0
    finally:
        for name in {part for command in commands for part in command if "/tmpxft_" in part}:
            Path(name.rpartition("=")[2]).unlink(missing_ok=True)


def stand_in(call: Call) -> int:
    """Makes a call's outputs from stand-ins for its sources. Most calls can share one object."""
    folder = call.compiler.folder / STAND_INS
    (own := folder / os.urandom(8).hex()).mkdir(parents=True)
    sources = {name: str(own / Path(name).name) for name in call.cuda_sources or call.sources}
    for name in sources.values():
        Path(name).write_text(_STAND_IN, encoding="utf-8")
    shared = _shared_object(call, folder)
    if shared and call.output and shared.exists():
        shutil.copyfile(shared, call.output)
        if call.steps and call.steps.dependency_file:
            target = value_of(call.options, "-MT", "--dependency-target-name") or call.output
            Path(call.steps.dependency_file).write_bytes(os.fsencode(target.replace(" ", "\\ ")) + b":\n")
        return 0
    status = run(call, [*_with_sources(call, sources), "-w"])
    if shared and call.output and not status:
        Path(shutil.copyfile(call.output, own / "object")).replace(shared)
    return status


def _with_sources(call: Call, sources: Mapping[str, str]) -> list[str]:
    return [sources.get(argument, argument) for argument in (call.arguments if call.steps else call.words)]


def _shared_object(call: Call, folder: Path) -> Path | None:
    """Where the stand-in for all calls with these flags is kept. Relocatable ones need names of their own."""
    if call.links or not call.steps or len(call.sources) > 1 or is_relocatable(call):
        return None
    files = (*call.sources, call.output, call.steps.dependency_file)
    return folder / f"{digest([word for word in call.words if word not in files])}.o"


@contextmanager
def listening(call: Call) -> Iterator[list[str]]:
    """Gives a list that gets the errors which the compiler prints, if this is a rehearsal."""
    messages: list[str] = []
    if not is_on(call):
        yield messages
        return
    real = os.dup(2)
    with os.fdopen(os.memfd_create("messages"), "w+b") as copy:
        os.dup2(copy.fileno(), 2)
        try:
            yield messages
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            copy.seek(0)
            sys.stderr.buffer.write(printed := copy.read())
            lines = printed.decode(errors="replace").splitlines(keepends=True)
            messages += [line for line in lines if "error" in line or "fatal" in line][:_MOST_MESSAGES]


def goes_on_after(call: Call) -> bool:
    """Gives a file that failed a stand-in, so that the rehearsal finds the faults of the others too.

    A file that the build wrote itself, or a small one without kernels, may be a probe that is meant to fail.
    So its failure stands.
    """
    if not is_on(call) or not call.sources or call.links or not is_costly(call):
        return False
    if not all(map(size_of, call.sources)):
        return False
    is_given = all(Path(name).stat().st_ctime <= call.compiler.job["began"] for name in call.sources)
    is_code = all(size_of(name) >= SMALL or b"__global__" in Path(name).read_bytes() for name in call.sources)
    return is_given and is_code and not stand_in(call)


def run(call: Call, arguments: list[str]) -> int:
    """Runs the compiler. In a link, a symbol that stand-ins lack is no fault, but a missing library is."""
    if not call.links or not (call.compiler.folder / STAND_INS).exists() or links_a_probe(call):
        return call.compiler.run(arguments)
    done = call.compiler.run_quietly(arguments)
    if done.returncode and _UNDEFINED.search(done.stderr):
        lenient = ["-Xlinker", "--unresolved-symbols=ignore-all", "-Xlinker", "--noinhibit-exec"]
        done = call.compiler.run_quietly([*arguments, *lenient])
        if not done.returncode:
            return 0
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode if done.returncode >= 0 else 128 - done.returncode
