"""Handles one call of a wrapped compiler, and writes its record.

The record gets one line before the compiler starts, so that the runner can stop a wrong call at once, and one
when it has ended. `record.CompilerCall` describes their fields.
"""

import json
import os
import re
import resource
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from feedstock_tool.runner.compile_cache.ccache import compile_cached, request_for, take_from_cache
from feedstock_tool.runner.compile_cache.request import Request, Uncacheable
from feedstock_tool.runner.compilers.arguments import value_of
from feedstock_tool.runner.compilers.call import Call
from feedstock_tool.runner.compilers.compiler import Compiler
from feedstock_tool.runner.watch import rehearsing
from feedstock_tool.runner.watch.probes import is_probe
from feedstock_tool.runner.watch.splitting import compiles_and_links, split
from feedstock_tool.runner.watch.turns import own_turn

RECORD = "calls.jsonl"
BY_THE_MACHINE = "the machine's own compiler"  # whose headers and version the cache's keys do not describe
_ABI = re.compile(r"-([DU]) ?_GLIBCXX_USE_CXX11_ABI(?:=(\w+))?")
_REFUSED = (1, 2, 4, 255)  # a compiler's statuses for a faulty source, as against those for a signal
_STARVED = re.compile(r"Killed signal|due to signal 9|[Oo]ut of memory")  # said with those statuses too


def launch(folder: Path, command: Sequence[str]) -> int:
    call = Call(Compiler(folder, command[0]), command[1:])
    if not call.makes_code:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        return os.execv(call.compiler.real, [call.compiler.name, *call.arguments])
    has_cache = "ccache" in call.compiler.job and not call.compiler.is_of_the_machine
    if has_cache and compiles_and_links(call) and not is_probe(call):
        return _compile_then_link(call)
    return _recorded(call)


def _compile_then_link(call: Call) -> int:
    objects = {
        source: str(call.compiler.folder / "tmp" / f"{os.urandom(8).hex()}.o") for source in call.sources
    }
    compiles, link = split(call, objects)
    try:
        for step in compiles:
            request_for(step)
    except Uncacheable:
        return _recorded(call)
    try:
        for step in compiles:
            if status := _recorded(step, call):
                return status
        return _recorded(link)
    finally:
        for name in objects.values():
            Path(name).unlink(missing_ok=True)


def _recorded(call: Call, whole: Call | None = None) -> int:
    """Carries a call out, between its two lines in the record. It may be a part of a `whole` one."""
    id = os.urandom(6).hex()
    output = (whole or call).output or ""
    file = rehearsing.name_of(call, output) if call.sources and rehearsing.is_costly(call) else ""
    _write(call, {"id": id, **_described(call), "output": output, "file": file})
    with own_turn(call.compiler.folder, call.compiler.job["compilers"] if file else 0):
        started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        with rehearsing.listening(call) as messages:
            facts = _carry_out(call, file)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    costs = {
        "seconds": round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 2),
        "wall_seconds": round(time.monotonic() - started, 2),
        "peak_memory": after.ru_maxrss * 1024,
    }
    is_faulty = facts["status"] in _REFUSED and not any(map(_STARVED.search, messages))
    if is_faulty and rehearsing.goes_on_after(call):
        facts |= {"went_on": True, "messages": "".join(messages)}
    _write(call, {"id": id, **facts, **costs})
    return 0 if "went_on" in facts else int(str(facts["status"]))


def _write(call: Call, facts: dict[str, object]) -> None:
    """Appends a line in one system call, so that those of several compilers do not mix."""
    with (call.compiler.folder / RECORD).open("ab", buffering=0) as record:
        record.write(json.dumps(facts).encode() + b"\n")


def _described(call: Call) -> dict[str, object]:
    flags = call.host_flags
    is_cxx = "++" in Path(call.compiler.name).name or not all(name.endswith(".c") for name in call.sources)
    definitions = _ABI.findall(" ".join(flags))
    return {
        "compiler": Path(call.compiler.name).name,
        "sources": [os.path.abspath(name) for name in call.sources],  # noqa: PTH100 (which keeps links)
        "folder": str(Path.cwd()),
        "flags": call.words,
        "targets": _targets(call),
        "processor": [flag for flag in flags if flag.startswith("-m")],
        "cxx11_abi": (definitions[-1:] != [("D", "0")]) if call.sources and is_cxx else None,
        "is_probe": is_probe(call),
    }


def _targets(call: Call) -> list[str]:
    """The device code that a call makes. `native` stands for that of the builder's card."""
    if value_of(call.options, "-arch", "--gpu-architecture", "--offload-arch", "--cuda-gpu-arch") == "native":
        return ["native"]
    return call.steps.targets if call.steps and call.cuda_sources else []


def _carry_out(call: Call, file: str) -> dict[str, object]:
    """`file` is the name of a costly one."""
    compiler = call.compiler
    if not call.sources:
        return {
            "outcome": "linked" if call.links else "compiled",
            "status": rehearsing.run(call, call.arguments),
        }
    request, uncached = None, ""
    try:
        if compiler.is_of_the_machine:
            raise Uncacheable(BY_THE_MACHINE)
        request = request_for(call) if "ccache" in compiler.job else None
    except Uncacheable as reason:
        uncached = str(reason)
    if rehearsing.is_on(call) and file:
        # The device linker refuses a real object whose functions are in a stand-in.
        is_relocatable = rehearsing.is_relocatable(call)
        if shard := compiler.job["shard"]:
            if not request or not rehearsing.is_in_share(shard, file):
                return {"outcome": "checked", "status": rehearsing.pass_over(call)}
        elif request and not is_relocatable and take_from_cache(call, request):
            return {"outcome": "hit", "status": 0}
        elif not rehearsing.is_sample(call):
            return {"outcome": "checked", "status": rehearsing.check(call)}
        if is_relocatable:
            facts = _compile(call, request, uncached)
            return facts | {"status": facts["status"] or rehearsing.stand_in(call)}
    return _compile(call, request, uncached)


def _compile(call: Call, request: Request | None, uncached: str) -> dict[str, object]:
    if request:
        return compile_cached(call, request)
    return {"outcome": "compiled", "uncached": uncached, "status": rehearsing.run(call, call.arguments)}
