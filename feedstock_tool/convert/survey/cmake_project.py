"""Whether a CMake project compiles kernels, what switches them on, and for which targets."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from feedstock_tool.convert.evidence import Finding, Kind, is_vendored
from feedstock_tool.convert.survey.cmake_language import Command, Project, is_true
from feedstock_tool.convert.survey.conditions import Truth
from feedstock_tool.convert.survey.files import KERNEL_SUFFIXES, Files
from feedstock_tool.convert.survey.switches import TARGET_NAME
from feedstock_tool.convert.survey.targets import TARGET_FLAG, TOOLKIT_PATH
from feedstock_tool.files import read_table

_Run = Sequence[tuple[Command, Truth]]

_TARGETS = "CMAKE_CUDA_ARCHITECTURES"
_GIVEN = {_TARGETS: "90"}  # as the recipe will give it
_SWITCH_NAME = re.compile(r"(?i)(\w+_)?(CUDA|GPU|CUBLAS)(_(SUPPORT|BACKEND|ENABLED?|EXT\w*))?")
_ONE_TARGET = r"(\d{1,2}\.?\d[af]?(\+PTX|-real|-virtual)?|native|all|all-major)"
_LITERAL_LIST = re.compile(rf"{_ONE_TARGET}([; ]{_ONE_TARGET})*")
_STANDARD = re.compile(r"(?:(?:CXX|CUDA)_STANDARD |(?:cxx|cuda)_std_|std[= ](?:c|gnu)\+\+)(\d\d)\b")
_FETCHING = ("fetchcontent_declare", "externalproject_add", "cpmaddpackage")
_MOST_SWITCHES = 12


def findings(files: Files) -> Iterator[Finding]:
    folder, defined = _settings(files)
    named = files.in_project(f"{folder}/CMakeLists.txt")
    top = (
        named
        if named in files.tree
        else next((n for n in files.ending("CMakeLists.txt") if not is_vendored(n)), None)
    )
    if top is None:
        return
    project, given = Project(files, top), _GIVEN | defined
    plain = run = project.reached(given)
    if _certainty(plain) < 2 and any(files.ending(*KERNEL_SUFFIXES)):
        trials = [
            (switch, project.reached(given | {switch.name: switch.setting}))
            for switch in _switches(plain, True)
        ]
        best = max(trials, key=lambda trial: _certainty(trial[1]), default=None)
        if best and _certainty(best[1]):
            yield best[0]
            run = best[1]
    site = next((command for command, _ in run if _enables_cuda(command)), None)
    if site is None and any(".cu" in " ".join(command.arguments) for command, _ in run):
        site = next((command for command, _ in run if _finds_torch(command)), None)
    if site and any(files.ending(*KERNEL_SUFFIXES)):
        yield _finding(Kind.KERNELS, "cmake", site)
        off = next(
            (s for s in _switches(plain, False) if not _certainty(project.reached(given | {s.name: "OFF"}))),
            None,
        )
        yield from filter(None, [off])
        if off or (_certainty(plain) < 2 and not _finds_torch(site)):
            yield _finding(Kind.CPU_BUILD, "cmake", site)
        yield from _targets(run)
    yield from _toolkit(run)
    yield from _libraries(run)
    yield from _standards(run)
    yield from _downloads(run)


def _settings(files: Files) -> tuple[str, dict[str, str]]:
    """The folder and the variables that pyproject.toml gives scikit-build-core."""
    with suppress(ValueError, AttributeError, KeyError, TypeError):
        table = tomllib.loads(files.text(files.in_project("pyproject.toml")))["tool"]["scikit-build"]["cmake"]
        arguments = re.findall(r"-D(\w+)(?::\w+)?=(\S*)", " ".join(table.get("args", ())))
        values = {
            name: value for name, value in table.get("define", {}).items() if not isinstance(value, dict)
        }
        return str(table.get("source-dir", ".")), dict(arguments) | {k: str(v) for k, v in values.items()}
    return ".", {}


def _finding(kind: Kind, value: str, command: Command) -> Finding:
    return Finding(kind, value, command.file, command.line)


def _enables_cuda(command: Command) -> bool:
    is_language = command.name in ("project", "enable_language") and "CUDA" in command.arguments
    return is_language or command.name in ("cuda_add_library", "cuda_compile", "cuda_add_executable")


def _finds_torch(command: Command) -> bool:
    """A pytorch that was built for CUDA enables that language for the project."""
    return command.name == "find_package" and command.arguments[:1] == ("Torch",)


def _certainty(run: _Run) -> int:
    """2 where CUDA is surely compiled, 1 where it may be, and 0 where it is not."""
    return max((2 if runs else 1 for command, runs in run if _enables_cuda(command)), default=0)


def _switches(run: _Run, turning_on: bool) -> list[Finding]:
    """The options that may turn CUDA on or off, the likeliest first. A choice of backend counts as one."""
    found = []
    for command, _ in run:
        name, *rest = command.arguments or ("",)
        is_option = command.name.endswith("option") or (command.name == "set" and "BOOL" in rest)
        default = (rest[:1] if command.name == "set" else rest[1:2]) or ["OFF"]
        if (
            is_option
            and _SWITCH_NAME.fullmatch(name)
            and ("$" in default[0] or is_true(default[0]) != turning_on)
        ):
            kind, value = (Kind.CMAKE_CUDA_SWITCH, "ON") if turning_on else (Kind.CMAKE_CPU_SWITCH, "OFF")
            found.append(_finding(kind, f"{name}={value}", command))
        elif turning_on and command.name == "set" and "STRING" in rest and re.search("BACKEND|DEVICE", name):
            found += (
                _finding(Kind.CMAKE_CUDA_SWITCH, f"{name}={word}", command) for word in ("cuda", "CUDA")
            )
    found += _undeclared_switches(run) if turning_on else ()
    return sorted(found, key=lambda switch: "CUDA" not in switch.value.upper())[:_MOST_SWITCHES]


def _undeclared_switches(run: _Run) -> list[Finding]:
    """The variables that an `if` tests and nothing sets, which only the user can give."""
    assigned = {command.arguments[0] for command, _ in run if command.name != "if" and command.arguments}
    tested = ((word, command) for command, _ in run if command.name == "if" for word in command.arguments)
    return [
        _finding(Kind.CMAKE_CUDA_SWITCH, f"{word}=ON", command)
        for word, command in tested
        if _SWITCH_NAME.fullmatch(word) and "_" in word and word not in assigned
    ]


def _toolkit(run: _Run) -> Iterator[Finding]:
    """How the project finds the toolkit, and what it reads from the environment."""
    for command, _ in run:
        text = " ".join(command.arguments)
        if command.name.startswith("cuda_add_") or (
            command.name == "find_package" and command.arguments[:1] == ("CUDA",)
        ):
            yield _finding(Kind.FIND_CUDA, "" if command.name == "find_package" else "compiles", command)
        elif command.name == "if":
            names = filter(_SWITCH_NAME.fullmatch, re.findall(r"ENV\{(\w+)\}", text))
            yield from (_finding(Kind.CUDA_SWITCH, f"{name}=ON", command) for name in names if "_" in name)
        elif command.name != "message" and (path := TOOLKIT_PATH.search(text)):
            yield _finding(Kind.TOOLKIT_PATH, path[0], command)


def _targets(run: _Run) -> Iterator[Finding]:
    for command, _ in run:
        for flag in (
            TARGET_FLAG.findall(" ".join(command.arguments)) if command.name not in ("message", "if") else ()
        ):
            yield _finding(Kind.FIXED_FLAG, flag, command)
        if command.name == "cuda_select_nvcc_arch_flags" and "$" not in command.code:
            yield _finding(Kind.FIXED_LIST, command.code, command)
        name, values = _assigned(command)
        if not TARGET_NAME.fullmatch(name) and name != "CUDA_ARCHITECTURES":
            continue
        if "CACHE" in command.arguments and "FORCE" not in command.arguments:
            yield _finding(Kind.CMAKE_TARGET_VARIABLE, f"{name}={';'.join(values)}", command)
        elif values == ["OFF"]:
            yield _finding(Kind.NO_TARGETS, "", command)
        elif values and all(map(_LITERAL_LIST.fullmatch, values)):
            yield _finding(Kind.FIXED_LIST, command.code, command)


def _assigned(command: Command) -> tuple[str, list[str]]:
    """The variable or the property that a command sets, and its values."""
    words = list(command.arguments)
    if command.name == "list" and words[:1] == ["APPEND"]:
        del words[0]
    elif command.name in ("set_target_properties", "set_property") and "CUDA_ARCHITECTURES" in words:
        words = words[words.index("CUDA_ARCHITECTURES") :][: None if command.name == "set_property" else 2]
    elif command.name != "set":
        return "", []
    ends = [index for index, word in enumerate(words) if word in ("CACHE", "PARENT_SCOPE")]
    return "".join(words[:1]), words[1 : min(ends, default=None)]


def _libraries(run: _Run) -> Iterator[Finding]:
    known = read_table("sources")["libraries"]
    for command, _ in run:
        words = [word.lower() for word in command.arguments]
        names = [found for word in words for found in re.findall(r"cuda::(\w+)|\$\{cuda_(\w+)_librar", word)]
        linked = ["".join(name) for name in names]
        if command.name == "find_package" and "required" in words:
            linked += [words[0], "cudart"] if words[0] in ("cuda", "cudatoolkit") else words[:1]
            linked = [name for name in linked if name != "cuda"]
        elif command.name == "target_link_libraries":
            linked += (word.removeprefix("-l") for word in words[1:])
        for name in (name.removesuffix("_static") for name in linked):
            if name in known or name == "torch":
                yield _finding(Kind.CMAKE_LIBRARY, name, command)


def _standards(run: _Run) -> Iterator[Finding]:
    for command, _ in run:
        for number in _STANDARD.findall(" ".join(command.arguments)) if command.name != "if" else ():
            yield _finding(Kind.STANDARD, number, command)


def _downloads(run: _Run) -> Iterator[Finding]:
    """Finds the commands that download code.

    One with FIND_PACKAGE_ARGS is only a possible download, since it prefers an installed package.
    """
    values: dict[str, list[str]] = {}  # all that a variable is ever set to
    for command in (command for command, _ in run if command.name == "set" and command.arguments[1:]):
        values.setdefault(f"${{{command.arguments[0]}}}", []).append(command.arguments[1])
    for command, runs in run:
        possible = [values.get(argument, [argument]) for argument in command.arguments]
        text = " ".join(value for own in possible for value in own)
        may_be_local = any(len({"://" in value for value in own}) > 1 for own in possible)
        is_fetching = command.name in _FETCHING or (command.name == "file" and text.startswith("DOWNLOAD"))
        if is_fetching and re.search(r"https?://|GIT(HUB)?_REPOSITORY|^gh:", text):
            is_sure = runs and "FIND_PACKAGE_ARGS" not in text and not may_be_local
            yield _finding(Kind.DOWNLOAD if is_sure else Kind.POSSIBLE_DOWNLOAD, command.name, command)
