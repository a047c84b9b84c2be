"""Whether the installed package compiles kernels when it is used."""

import ast
import re
from collections.abc import Iterator, Sequence

from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.survey.files import Files
from feedstock_tool.convert.survey.python_files import Module

_LARGE_PROJECT = 200  # Python files
_MANY_KERNELS = 30
_MOST_FILES = 100
_OF_THE_BUILD = re.compile(
    r"[^/]*$|(scripts|tools|ci|install)/|.*(^|/)(setup|conftest)\.py$|[^/]*build[^/]*/"
)
_COMPILING = re.compile(r"(^|\s)--?(c|o|cubin|ptx|fatbin|shared|arch|gencode)\b")


def findings(files: Files) -> Iterator[Finding]:
    prefix = f"{files.folder}/" if files.folder else ""
    names = [name for name in files.ending(".py") if name.startswith(prefix)]
    has_packages = any(name.endswith("/__init__.py") for name in names)
    installed = [name for name in names if not _OF_THE_BUILD.match(name.removeprefix(prefix))]
    if not has_packages:
        installed = [name for name in names if not name.endswith("setup.py")]
    kind = Kind.RUN_TIME_COMPILER if _is_built_on_kernels(files, installed) else Kind.SELDOM_COMPILES
    texts = ((name, files.text(name)) for name in installed)
    likely = [(name, text) for name, text in texts if re.search("nvcc|cpp_extension|libnvrtc", text)]
    for module in filter(None, (Module.parsed(*file) for file in likely[:_MOST_FILES])):
        strings = list(module.strings())
        is_for_cuda = any(re.search(r"\.cu\b", text) for text, _ in strings) or re.search(
            "cuda_sources|extra_cuda_cflags", module.text
        )
        if "cpp_extension" in module.text and is_for_cuda:
            named = (call for name, call in module.calls() if name in ("load", "load_inline", "_jit_compile"))
            calls = [call for call in named if len(call.args) + len(call.keywords) > 1]
            for call in calls:
                is_optional = module.is_tried(call) and not _compiles_either_way(module, call, calls)
                yield module.finding(Kind.SELDOM_COMPILES if is_optional else kind, "torch", call)
        compiles = any(_COMPILING.search(text) for text, _ in strings)
        for text, node in strings:
            if compiles and re.match(r"(\S*/)?nvcc($| -| \{| %)", text):
                yield module.finding(kind, "nvcc", node)
            elif text.startswith("libnvrtc.so"):
                yield module.finding(kind, "nvrtc", node)


def _compiles_either_way(module: Module, call: ast.AST, calls: Sequence[ast.AST]) -> bool:
    """Whether a call is in a `try` whose body and handler both compile."""
    for block in (node for node in module.above(call) if isinstance(node, ast.Try)):
        parts = (block.body, block.handlers)
        if all(any(node in calls for top in part for node in ast.walk(top)) for part in parts):
            return True
    return False


def _is_built_on_kernels(files: Files, installed: Sequence[str]) -> bool:
    """Whether the package needs its kernels to work.

    A large library with only a few does not, nor does one that compiles only its users' kernels.
    """
    kernels = sum(1 for _ in files.ending(".cu"))
    if len(installed) > _LARGE_PROJECT:
        return kernels >= _MANY_KERNELS
    modules = (Module.parsed(name, text) for name in installed if "__global__" in (text := files.text(name)))
    inline = (text for module in modules if module for text, _ in module.strings() if "__global__" in text)
    return bool(kernels) or any(inline) or any("__global__" in files.text(n) for n in files.ending(".cuh"))
