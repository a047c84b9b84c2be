"""Splits a call such as `nvcc -shared a.cu b.cu -o libk.so`, which ccache cannot store as it is."""

import os
import re
from collections.abc import Mapping

from feedstock_tool.runner.compilers.arguments import sources_in, value_of
from feedstock_tool.runner.compilers.call import Call

_LINKER_INPUT = re.compile(r"[^-].*\.(o|a|so[\d.]*)")
_OPTIONS_WITH_A_FILE = ("-o", "--output-file", "-include", "--pre-include", "-ccbin", "--compiler-bindir")
# With any of these, a call does something else than to compile its sources and link them.
_NOT_JUST_LINKING = (
    *("-c", "--compile", "-dc", "-dw", "--device-", "-dlink"),
    *("-E", "--preprocess", "-S", "-M", "--generate-dep"),
    *("-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-cuda", "--cuda", "-optix", "--optix"),
    *("-x", "--x", "-v", "--verbose", "-###", "-dryrun", "--dryrun", "-keep", "--keep", "-save-", "--save-"),
    *("-gsplit-dwarf", "--coverage", "-fprofile", "-ftest-coverage", "-fsyntax-only"),
)


def compiles_and_links(call: Call) -> bool:
    arguments = call.arguments
    pairs = list(zip(["", *arguments], arguments, strict=False))
    options = [
        argument
        for before, argument in zip(["", *call.words], call.words, strict=False)
        if not argument.startswith(("-ccbin", "--compiler-", "-cudart", "--cudart"))
        and before not in ("-Xptxas", "--ptxas-options")
    ]
    named = (argument for before, argument in pairs if before not in _OPTIONS_WITH_A_FILE)
    files = filter(os.path.isfile, named)  # which, unlike pathlib, takes any text
    inputs = {name for name in files if not _LINKER_INPUT.fullmatch(name)}
    return (
        inputs == set(sources_in(arguments))  # and no assembly or other language
        and call.compiler.kind != "clang"  # which objects to a linker's options when it only compiles
        and bool(sources_in(arguments) and value_of(arguments, "-o", "--output-file"))
        and not any(option.startswith(_NOT_JUST_LINKING) and "ptxas" not in option for option in options)
    )


def split(call: Call, objects: Mapping[str, str]) -> tuple[list[Call], Call]:
    """The calls that compile each source into its object, and the one that links those."""
    arguments = call.arguments
    options = [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if argument not in objects
        and {before, argument.partition("=")[0]}.isdisjoint(["-o", "--output-file"])
        and (before.startswith("-X") or not _LINKER_INPUT.fullmatch(argument))
    ]
    compiles = [Call(call.compiler, [*options, "-c", source, "-o", name]) for source, name in objects.items()]
    return compiles, Call(call.compiler, [objects.get(argument, argument) for argument in arguments])
