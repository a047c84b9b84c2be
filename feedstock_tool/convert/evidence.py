"""What the survey found in a source. Each finding has the file and the line that show it."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from feedstock_tool.diagnostics import Location

# Stored evidence of an earlier survey is used only where the source cannot be read again.
SURVEY_VERSION = 4
_VENDORED = re.compile(
    r"(?i)(^|/)_?((third|3rd)[_-]?party|3rd|vendor(ed)?|extern(als?|al_libs)?|deps|submodules)/"
)


def is_vendored(name: str) -> bool:
    return _VENDORED.search(name) is not None


def vendored_project(name: str) -> str:
    """The folder or file of another project that a path lies in, such as `third_party/cub`."""
    return (
        name[: found.end()] + name[found.end() :].partition("/")[0]
        if (found := _VENDORED.search(name))
        else ""
    )


class Kind(StrEnum):
    """What a finding says. The comments describe its value."""

    KERNELS = "kernels"  # what compiles them: `torch`, `cmake` or `nvcc`
    KERNEL_FILE = "kernel-file"  # the first one, whether or not the build compiles it
    NO_DEVICE_CODE = "no-device-code"  # its CUDA files hold only code for the host
    CPU_BUILD = "cpu-build"  # the tool under which the project also builds without CUDA
    CARD_CHECK = "card-check"  # the call by which a script wants a card before it compiles
    UNSETTLED_GUARD = "unsettled-guard"  # the test that keeps a builder from the kernels
    CUDA_HEADERS_EVERYWHERE = "cuda-headers-everywhere"  # no C++ file compiles without the toolkit
    TOOLKIT_PATH = "toolkit-path"  # a fixed folder in which the toolkit is sought
    FIND_CUDA = "find-cuda"  # CMake's older module, with `compiles` where that compiles the kernels
    NO_TARGETS = "no-targets"  # CMake is told to pass none
    ONE_TARGET_ONLY = "one-target-only"  # an option with which nvcc refuses a further target
    MISSING_FILE = "missing-file"  # one that the build needs, and that the source lacks
    MISSING_PART = "missing-part"  # a submodule or a file in Git LFS that the source lacks

    # Variables of the environment, each as NAME=VALUE.
    CUDA_SWITCH = "cuda-switch"  # turns the kernels on
    CPU_SWITCH = "cpu-switch"  # turns them off
    AHEAD_OF_TIME_SWITCH = "ahead-of-time-switch"  # compiles what is otherwise compiled at run time
    SOURCE_SWITCH = "source-switch"  # keeps the build from downloading a ready wheel
    TARGET_VARIABLE = "target-variable"  # lists the capabilities; its value is an example
    TOOLKIT_VARIABLE = "toolkit-variable"  # only the name of one that holds the toolkit's folder

    # The same, for variables of CMake.
    CMAKE_CUDA_SWITCH = "cmake-cuda-switch"
    CMAKE_CPU_SWITCH = "cmake-cpu-switch"
    CMAKE_TARGET_VARIABLE = "cmake-target-variable"
    CMAKE_NATIVE_SWITCH = "cmake-native-switch"  # keeps the build from using the builder's instruction set
    RUNS_CMAKE = "runs-cmake"  # `CMAKE_ARGS` if the build passes that variable on

    FIXED_FLAG = "fixed-flag"  # an option of nvcc that names a target
    FIXED_LIST = "fixed-list"  # the code that sets a list of targets
    FIXED_OTHERWISE = "fixed-otherwise"  # how the targets are chosen, where no edit can follow the capability
    FIXED_MACHINE = "fixed-machine"  # an option for the builder's processor, or for another ABI than conda's

    TORCH_EXTENSION = "torch-extension"
    COMPILER_CALL = "compiler-call"  # the compiler that a build script runs by itself
    IMPORT = "import"  # a module that the build script needs
    HEADER = "header"  # one from outside the source
    LIBRARY = "library"  # one that is linked
    CMAKE_LIBRARY = "cmake-library"
    RUN_TIME_COMPILER = "run-time-compiler"  # `torch`, `nvcc` or `nvrtc`
    SELDOM_COMPILES = "seldom-compiles"  # the same, where the package works without that
    LIMITED_API = "limited-api"  # the oldest Python whose limited API all its extensions keep to
    LICENSE = "license"  # of vendored code; the file is the licence
    UNLICENSED = "unlicensed"  # a folder of vendored code that has no licence file
    STANDARD = "standard"  # a C++ standard that the build asks for, as in `11`
    DOWNLOAD = "download"  # the command by which CMake surely fetches more code
    POSSIBLE_DOWNLOAD = "possible-download"
    FORTRAN_FILE = "fortran-file"  # the first one
    LINKED = "linked"  # a shared library that a wheel's binary needs, and that the wheel lacks
    NVIDIA_FOLDER = "nvidia-folder"  # Python code looks for a library where NVIDIA's wheels put it
    TESTS = "tests"  # a top-level folder of tests


@dataclass(frozen=True)
class Finding:
    kind: Kind
    value: str
    file: str  # from the top of the source
    line: int = 1

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def location(self) -> Location:
        return Location(Path(self.file), self.line)

    @property
    def name(self) -> str:
        """The variable of a finding whose value is NAME=VALUE."""
        return self.value.partition("=")[0]

    @property
    def setting(self) -> str:
        return self.value.partition("=")[2]


@dataclass(frozen=True)
class Evidence:
    findings: tuple[Finding, ...] = ()
    version: int = SURVEY_VERSION

    def of(self, *kinds: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    def first(self, kind: Kind, value: str | None = None) -> Finding | None:
        return next((finding for finding in self.of(kind) if value in (None, finding.value)), None)
