"""The options in build files that tie the code to the builder, or that limit nvcc to one target."""

import re
from collections.abc import Iterator

from feedstock_tool.convert.evidence import Finding, Kind, is_vendored
from feedstock_tool.convert.survey.files import KERNEL_SUFFIXES, Files, line_at

_BUILD_FILES = ("CMakeLists.txt", ".cmake", "Makefile", "meson.build", "pyproject.toml", "setup.cfg")
_MOST_FILES = 2000
_ONE_TARGET_ONLY = re.compile(
    r"(?<![\w-])--?(?:dlto|ptx|cubin|optix-ir)(?![\w-])|CUDA_(?:PTX|CUBIN|OPTIX)_COMPILATION"
)
_OF_THE_BUILDER = re.compile(r"-m(?:arch|cpu|tune)=native|target-cpu=native|-D_GLIBCXX_USE_CXX11_ABI=0")
_NATIVE_OPTION = re.compile(r"(?im)^\s*option\s*\(\s*(\w*_NATIVE(?:_ARCH)?)\s+\"[^\"]*\"\s+(?!OFF\b|\))")


def findings(files: Files) -> Iterator[Finding]:
    scripts = (name for name in files.ending(".py") if re.search("build|setup", name))
    has_kernels = any(files.ending(*KERNEL_SUFFIXES))
    for name in [*scripts, *files.ending(*_BUILD_FILES)][:_MOST_FILES]:
        text = re.sub(r"#.*", "", files.text(name))
        if has_kernels and not is_vendored(name) and (found := _ONE_TARGET_ONLY.search(text)):
            yield Finding(Kind.ONE_TARGET_ONLY, found[0], name, line_at(text, found.start()))
        for found in _OF_THE_BUILDER.finditer(text):
            yield Finding(Kind.FIXED_MACHINE, found[0], name, line_at(text, found.start()))
        for found in _NATIVE_OPTION.finditer(text):
            yield Finding(Kind.CMAKE_NATIVE_SWITCH, f"{found[1]}=OFF", name, line_at(text, found.start(1)))
