"""Checks that a package's binaries find their libraries in its environment, as the real loader does it."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from feedstock_tool.binaries import Linking, linking_of
from feedstock_tool.runner.findings import Finding, fault, warning
from feedstock_tool.runner.verify.installed import Installed
from feedstock_tool.versions import admits, package_name, version_range

# What every user's machine has: the C library, and NVIDIA's driver.
_OF_THE_SYSTEM = re.compile(
    r"(ld-linux.*|ld64|lib(c|m|dl|pthread|rt|util|resolv|nsl|anl|mvec|crypt|BrokenLocale|thread_db)"
    r"|lib(cuda|cudadebugger|nvidia-[\w-]+|nvcuvid|nvoptix|nvdla\w*|nvcudla|nvsci\w*))\.so\.[\d.]+"
)
_BACK_END = re.compile(
    r"(?i)plugin|backend|provider|bootstrap|transport|/(modules|drivers|tests?|examples?)/"
)
_RESOLVED = re.compile(r"(?m)^\s*(\S+) => (?:not found|(.+) \(0x)")
_NO_VERSION = re.compile(r"(?m)^(.+?): (.+): version `(\S+)' not found \(required by \1\)")
_UNDEFINED = re.compile(r"(?m)^\s*undefined symbol: ([^\s,]+).*\t\((.+)\)$")
_NAME = "missing-library"
OUTSIDE_THE_RUN_PATH = "is not in its run path"
_LACKING = "which the package's environment lacks"
_PYTHONS_OWN = ("Py", "_Py")
_NAMED_VERSIONS = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}
_OLDEST_GLIBC = 17  # 2.17, which conda-forge takes for granted


@dataclass
class _Binary:
    name: str  # its path in the environment
    linking: Linking
    module: str  # the name by which Python imports it, if it does
    # What keeps it from loading, by the library that this is about.
    problems: dict[str, str] = field(default_factory=dict)
    is_in_doubt: bool = False  # it can load only with what Python has, or has loaded before
    lacks_symbols: bool = False  # other than those of Python


def check_libraries(installed: Installed, allowed: Sequence[str], has_stand_ins: bool) -> Iterator[Finding]:
    """`allowed` are the patterns of the libraries that the recipe expects from outside the environment."""
    binaries = list(_binaries(installed))
    for binary in binaries:
        _load(binary, installed, allowed, has_stand_ins)
    doubted = [b for b in binaries if b.is_in_doubt and b.module and not b.problems and installed.has_python]
    for binary, loading in zip(doubted, installed.load([(b.module, "") for b in doubted]), strict=True):
        problem, file = f"cannot be imported: {loading.message[:300]}", Path(binary.name).name
        library = loading.message.partition(": cannot open shared object")[0]
        symbol = loading.message.partition(f"{binary.name}: undefined symbol: ")[2]
        if library in binary.linking.needed and not _OF_THE_SYSTEM.fullmatch(library):
            binary.problems[library] = problem
        elif symbol and not has_stand_ins:
            # One of several extensions may be a bridge to a C library that its users load first.
            if symbol.startswith(("_Z", *_PYTHONS_OWN)) or all(other.lacks_symbols for other in binaries):
                binary.problems[file] = problem
            else:
                yield warning(f"{binary.name} lacks {symbol}, unless something loads that first", _NAME, file)
    for binary in binaries:
        for library, problem in binary.problems.items():
            if not _is_optional(binary, library, binaries, installed):
                help = "add the library's package to `run`, or its development package to `host`"
                yield fault(f"{binary.name} {problem}", help if _LACKING in problem else "", _NAME, library)


def check_glibc(installed: Installed) -> Iterator[Finding]:
    """A binary must load with the oldest C library on which the solver would install its environment."""
    specs = (
        spec
        for record in installed.packages.values()
        for spec in (*record.get("depends", ()), *(record.get("constrains") or ()))
    )
    ranges = {version_range(spec) or "*" for spec in specs if package_name(spec) == "__glibc"}
    admitted = (minor for minor in range(_OLDEST_GLIBC, 100) if all(admits(r, f"2.{minor}") for r in ranges))
    oldest = next(admitted, _OLDEST_GLIBC)
    needs = [
        (int(found[1]), binary.name)
        for binary in _binaries(installed)
        for version in binary.linking.versions
        if (found := re.match(r"GLIBC_2\.(\d+)", _NAMED_VERSIONS.get(version, version)))
    ]
    newest, name = max(needs, default=(0, ""))
    if newest > oldest:
        message = f"{name} needs glibc 2.{newest}, and the package can be installed with 2.{oldest}"
        help = f"build it with conda's compilers and `stdlib('c')`, or add `__glibc >=2.{newest}` to `run`"
        yield fault(message, help, "newer-glibc", f"2.{newest}")


def _binaries(installed: Installed) -> Iterator[_Binary]:
    """The package's programs and shared libraries for this machine. A sysroot's are for another system."""
    with Path(sys.executable).open("rb") as python:
        machine = linking_of(python).machine
    modules = {path: module for module, path in installed.modules.items()}
    for name in installed.files:
        path = installed.prefix / name
        if path.is_file() and not path.is_symlink() and not re.search("(^|/)(sysroot|stubs?)/", name):
            with path.open("rb") as file:
                linking = linking_of(file) if file.read(4) == b"\x7fELF" else Linking()
            if (linking.needed or path in modules) and linking.machine == machine:
                yield _Binary(name, linking, modules.get(path, ""))


def _load(binary: _Binary, installed: Installed, allowed: Sequence[str], has_stand_ins: bool) -> None:
    """Lets the loader look for a binary's libraries and symbols, and notes what it makes of them."""
    prefix, path = installed.prefix.resolve(), installed.prefix / binary.name
    is_program = binary.linking.is_program and ".so" not in path.name
    # The programs of an environment, such as its Python, lend their search path to the libraries they load.
    lent = {} if is_program or binary.linking.has_own_search else {"LD_LIBRARY_PATH": f"{prefix}/lib"}
    environment = {"PATH": os.defpath, "LC_ALL": "C", **lent}
    listing = subprocess.run(
        ["ldd", "-r", path], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ).stdout.decode(errors="replace")
    resolved = dict(_RESOLVED.findall(listing))
    # The loader lists a file once, though a binary may need it under two names, as with BLAS and LAPACK.
    for library in (name for name in binary.linking.needed if name in resolved or "/" in name):
        place = Path(library if "/" in library else resolved.get(library, "")).resolve()
        is_found = bool(resolved.get(library)) or "/" in library
        others = [
            p for p in installed.by_file_name.get(library, ()) if not re.search("/(sysroot|stubs?)/", p)
        ]
        if is_found and _is_stub(place):
            binary.problems[library] = f"loads {library} from the stubs in {_shown(place.parent, prefix)}"
        elif (is_found and place.is_relative_to(prefix)) or _is_from_outside(library, place, allowed):
            continue
        elif "/" in library:
            binary.problems[Path(library).name] = f"names {library}, which is a path on the builder"
        elif others and not is_program:
            binary.is_in_doubt |= not is_found
        elif others:
            binary.problems[library] = (
                f"does not find {library}, as {Path(others[0]).parent} {OUTSIDE_THE_RUN_PATH}"
            )
        else:
            on_builder = f"; only the builder has it, in {place.parent}" if is_found else ""
            binary.problems[library] = f"needs {library}, {_LACKING}{on_builder}"
    for user, library, version in _NO_VERSION.findall(listing):
        if Path(user) == path and Path(library).resolve().is_relative_to(prefix):
            binary.problems[Path(library).name] = (
                f"needs {version}, which the environment's {Path(library).name} is too old for"
            )
    undefined = [name for name, user in _UNDEFINED.findall(listing) if Path(user) == path]
    if undefined and not has_stand_ins and all(resolved.values()):
        binary.is_in_doubt = True
        binary.lacks_symbols = not all(name.startswith(_PYTHONS_OWN) for name in undefined)
        if is_program:
            binary.problems.setdefault(
                path.name, f"uses the symbol {undefined[0]}, which no library of it has"
            )


def _is_stub(place: Path) -> bool:
    return not {"stub", "stubs"}.isdisjoint(place.parts[-3:-1])


def _shown(folder: Path, prefix: Path) -> str:
    return f"$PREFIX/{folder.relative_to(prefix)}" if folder.is_relative_to(prefix) else str(folder)


def _is_from_outside(library: str, place: Path, allowed: Sequence[str]) -> bool:
    """Whether a library is meant to come from the user's machine."""
    # The build tools compare these spellings with the recipe's patterns.
    names = library, f"$RPATH/{library}", f"lib/{library}", f"/lib64/{library}", str(place)
    is_allowed = any(fnmatchcase(name, pattern) for pattern in allowed for name in names)
    return is_allowed or _OF_THE_SYSTEM.fullmatch(Path(library).name) is not None


def _is_optional(binary: _Binary, library: str, binaries: Sequence[_Binary], installed: Installed) -> bool:
    """Whether a binary is one of several back ends, which the package loads only where its library is."""
    if _LACKING not in binary.problems[library] or binary.name.startswith("bin/"):
        return False
    stem = re.sub(r"^lib|[-_.\d]*\.so.*", "", library).lower()
    own = re.sub(r"\d+", "", binary.name)
    working = [other for other in binaries if not other.problems]
    in_package = binary.name.rpartition("site-packages/")[2].partition("/")[2]
    words = [word.removeprefix("lib") for word in re.split("[^a-z]+", in_package.lower())]
    is_named = stem.rpartition("_")[2] in words and not _has_another_version(library, installed)
    return (
        installed.is_optional(stem)
        or any(re.sub(r"\d+", "", other.name) == own for other in working)
        or (bool(working) and (is_named or _BACK_END.search(in_package) is not None))
    )


def _has_another_version(library: str, installed: Installed) -> bool:
    start = f"{library.partition('.so')[0]}.so."
    return any(name.startswith(start) for name in installed.by_file_name)
