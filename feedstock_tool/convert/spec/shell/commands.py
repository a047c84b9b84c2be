"""What each of the commands of Nix's builder becomes. A handler gives new code, or None to drop it."""

import re
from collections.abc import Callable

from feedstock_tool.convert.package import Computed, Edit, Move, Requirement
from feedstock_tool.convert.part import Sign
from feedstock_tool.convert.spec.inputs import require, require_packages_in
from feedstock_tool.convert.spec.reader import WRITE_THE_STEP
from feedstock_tool.convert.spec.shell.fragments import Fragment
from feedstock_tool.convert.spec.shell.paths import SEARCH_PATHS, PathUse, is_driver
from feedstock_tool.convert.spec.standins.values import Fetched, Reference, SpecialPath
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Placeholder
from feedstock_tool.shell.grammar import Span
from feedstock_tool.shell.parser import Command, Word

_BUILD_FILE = re.compile(
    r"(^|/)(setup\.(py|cfg)|pyproject\.toml|CMakeLists\.txt|Makefile|meson\.build)$|\.cmake$"
)
_STORE_PATH = re.compile(r"(/nix/store/|\$\{?out\b)[\w./}+-]*")
# A path on the user's system, or a template's blank.
_MUST_BE_REPLACED = re.compile(r"(?<![\w}.])/(usr|opt|etc|bin|sbin|lib|lib64)\b|@\w+@")
_ALWAYS_DROPPED = {
    **dict.fromkeys(
        ["patchShebangs", "wrapPythonPrograms", "wrapPythonProgramsIn"], "conda mends scripts itself"
    ),
    **dict.fromkeys(["autoPatchelf", "addAutoPatchelfSearchPath"], "conda-build sets library paths itself"),
    **dict.fromkeys(["addDriverRunpath", "addOpenGLRunpath"], "the loader finds the driver outside NixOS"),
    **dict.fromkeys(["remove-references-to", "nuke-refs", "moveToOutput"], "it is about the Nix store"),
    **dict.fromkeys(
        ["installShellCompletion", "installManPage"], "conda activates no completions or manuals"
    ),
}
_WITHOUT_COUNTERPART = re.compile(
    r"\w+(Phase|Hook)|(append|prepend)ToVar|concatTo|makeWrapper|makeShellWrapper|stripHash"
    r"|substitute(All|AllInPlace)?|substituteStream|unpackFile|buildPythonPath|toPythonPath|nix(-\w+)?"
)
_EDIT_OPTIONS = ("--replace", "--replace-fail", "--replace-quiet", "--replace-warn", "--subst-var-by")
_COMPILING = ("c++", "cargo", "cc", "clang", "clang++", "cmake", "cython", "g++", "gcc", "make", "nvcc")
_LOGGERS = re.compile(r"nix\w*Log")


class BuilderFragment(Fragment):
    """A fragment that may use the commands of Nix's builder."""

    def translate_command(self, command: Command) -> str | None:
        return _translate(self, command)

    def mentions_nix(self, code: str) -> bool:
        return _mentions_nix(code)


def _translate(fragment: Fragment, command: Command) -> str | None:
    name = command.name
    if not fragment.paths.testing and (
        name in _COMPILING or fragment.script[command.words[0]].strip('"${}') in ("CC", "CXX")
    ):
        fragment.reader.signs |= Sign.COMPILES
    if name in _ALWAYS_DROPPED:
        return _drop(fragment, command, name, _ALWAYS_DROPPED[name])
    if _WITHOUT_COUNTERPART.fullmatch(name):
        raise Unknowable(f"`{name}` exists only in Nix's builder", help=WRITE_THE_STEP)
    if _LOGGERS.fullmatch(name):
        return _renamed(fragment, command, "echo")
    if any(isinstance(m.value, Reference) for m in fragment.meanings_in(command.words[0])):
        return _program_by_path(fragment, command)
    return _HANDLERS.get(name, _unchanged)(fragment, command)


def _mentions_nix(code: str) -> bool:
    special = {
        *_ALWAYS_DROPPED,
        "addToSearchPath",
        "substituteInPlace",
        "wrapProgram",
        "patchelf",
        "out",
        "src",
    }
    words = re.findall(r"[\w-]+", code)
    return any(
        w in special or w.startswith(("NIX_", "nix")) or _WITHOUT_COUNTERPART.fullmatch(w) for w in words
    )


def _unchanged(fragment: Fragment, command: Command) -> str:
    return fragment.render(command, inside=command)


def _renamed(fragment: Fragment, command: Command, program: str) -> str:
    return program + fragment.render(Span(command.words[0].end, command.end))


def _drop(fragment: Fragment, span: Span, subject: str, reason: str) -> str | None:
    """Drops what only Nix needs. The packages whose paths it held are needed at run time."""
    location = fragment.location(span)
    reason += require_packages_in(fragment.reader, fragment.part(span), location)
    fragment.reader.note("dropped", subject, reason, location)
    for meaning in fragment.meanings_in(span):
        if isinstance(meaning.value, Placeholder):
            advice = (
                f"the packages in `{meaning.value.name}` are unknown; list those that are loaded in `run`"
            )
            fragment.reader.note("warning", subject, advice, location)
    return None


def _program_by_path(fragment: Fragment, command: Command) -> str:
    """`${package}/bin/tool` is on PATH once its package is a requirement."""
    package = next(m.value for m in fragment.meanings_in(command.words[0]) if isinstance(m.value, Reference))
    if "/bin/" not in command.name or package.path == "stdenv.cc":
        return fragment.render(command, PathUse.BUILD, inside=command)
    if package.path == "python":
        return _renamed(fragment, command, fragment.paths.python)
    require(fragment.reader, fragment.paths.tools, package, fragment.location(command))
    return _renamed(fragment, command, command.name.rpartition("/")[2])


def _python(fragment: Fragment, command: Command) -> str:
    if any(meaning.value is SpecialPath.INTERPRETER for meaning in fragment.meanings_in(command.words[0])):
        return _unchanged(fragment, command)
    return _renamed(fragment, command, fragment.paths.python)


def _build_wheel(fragment: Fragment, command: Command) -> str:
    fragment.reader.add(fragment.paths.libraries, Requirement("python-build"))
    return _renamed(fragment, command, f"{fragment.paths.python} -m build")


def _substitute_in_place(fragment: Fragment, command: Command) -> str | None:
    words = list(command.words[1:])
    count = next((i for i, word in enumerate(words) if (word.literal or "").startswith("--")), len(words))
    files, options = words[:count], words[count:]
    if not files or len(options) % 3 or any(word.literal not in _EDIT_OPTIONS for word in options[::3]):
        raise Unknowable("this form of source edit has no translation", help="write it with `sed`")
    in_build_file = all(_BUILD_FILE.search(file.literal or "") for file in files)
    use = PathUse.BUILD if in_build_file else PathUse.RUN
    calls = []
    for flag, old, new in zip(options[::3], options[1::3], options[2::3], strict=True):
        is_blank = flag.literal == "--subst-var-by"
        pair = fragment.meanings_in(Span(old.start, new.end))
        if unknown := [meaning for meaning in pair if isinstance(meaning.value, Placeholder)]:
            with fragment.reader.attempt(fragment.paths.script, fragment.name, fragment.location(new)):
                fragment.refuse(unknown)
            continue
        if not is_blank and _is_nix_only(fragment, old, new, in_build_file):
            _drop(
                fragment,
                new,
                f"an edit of {fragment.script[files[0]]}",
                "it writes a path that only Nix needs",
            )
            continue
        if (
            in_build_file
            and not is_blank
            and old.literal
            and new.literal is not None
            and command.whole.holds(fragment.statement)
        ):
            fragment.edits += (Edit(file.literal or "", old.literal, new.literal) for file in files)
        helper = "replace_or_fail" if flag.literal == "--replace-fail" else "replace_if_found"
        fragment.paths.use_helper(helper)
        arguments = [fragment.render(word, use) for word in (old, new, *files)]
        arguments[0] = f"@{arguments[0]}@" if is_blank else arguments[0]
        calls.append((" \\\n  " if len(" ".join(arguments)) > 80 else " ").join([helper, *arguments]))
    if len(calls) > 1 and not command.holds(fragment.statement):
        return "{ " + " && ".join(calls) + "; }"
    return "\n".join(calls) or None


def _is_nix_only(fragment: Fragment, old: Word, new: Word, in_build_file: bool) -> bool:
    """Whether an edit only turns a bare name or a search into a path. conda's loader and PATH find those."""
    paths = [meaning for meaning in fragment.meanings_in(new) if not isinstance(meaning.value, Computed)]
    if any(is_driver(path.value) for path in paths):
        return True
    if in_build_file or any(isinstance(path.value, Fetched | Placeholder) for path in paths):
        return False
    before, after = fragment.script[old], _STORE_PATH.sub("", fragment.script[new])
    if re.search(r"/include\b", fragment.script[new]) and "include" not in before:
        return False  # nothing searches for headers at run time
    adds_words = not set(re.findall(r"\w+", after)) <= set(re.findall(r"\w+", before))
    return after != fragment.script[new] and not adds_words and not _MUST_BE_REPLACED.search(before)


def _sed(fragment: Fragment, command: Command) -> str:
    edits_build = _BUILD_FILE.search(command.words[-1].literal or "") is not None
    return fragment.render(command, PathUse.BUILD if edits_build else None, inside=command)


def _patchelf(fragment: Fragment, command: Command) -> str | None:
    options = {word.literal for word in command.words if (word.literal or "").startswith("--")}
    if options <= {"--add-rpath", "--set-rpath", "--shrink-rpath", "--force-rpath", "--print-rpath"}:
        return _drop(fragment, command, "patchelf", "conda-build sets library paths itself")
    fragment.reader.add(fragment.paths.tools, Requirement("patchelf"))
    return _unchanged(fragment, command)


def _wrap_program(fragment: Fragment, command: Command) -> str | None:
    options = [word.literal for word in command.words[2:]]
    if len(options) % 4 or set(options[::4]) - {"--prefix", "--suffix"} or set(options[1::4]) - SEARCH_PATHS:
        help = "set the same variables in an activation script"
        raise Unknowable("a program is wrapped to get its own environment", help=help)
    return _drop(fragment, command, "wrapProgram", "an active conda environment is searched already")


def _trees(fragment: Fragment, span: Span) -> list[Span]:
    main = fragment.reader.spec.source
    return [m for m in fragment.meanings_in(span) if isinstance(m.value, Fetched) and m.value is not main]


def _link_or_copy(fragment: Fragment, command: Command) -> str | None:
    operands = [word for word in command.words[1:] if not fragment.script[word].startswith("-")]
    if len(operands) != 2:
        return _unchanged(fragment, command)
    source, target = operands
    values = [meaning.value for meaning in fragment.meanings_in(source)]
    if (
        command.name == "ln"
        and fragment.names_own_output(target)
        and any(isinstance(v, Reference) for v in values)
    ):
        name = fragment.script[source].strip("'\"").rpartition("/")[2]
        return _drop(fragment, command, f"the link to {name}", "conda puts it in the same prefix")
    code = _unchanged(fragment, command)
    # A git source brings its submodules, so what is an empty folder to Nix is full here.
    whole_tree = any(
        fragment.script[source].strip("'\"") == fragment.script[t] for t in _trees(fragment, source)
    )
    names_folder = re.fullmatch(r"(\./)?[\w+-][\w.+-]*(/[\w+-][\w.+-]*)*", target.literal or "")
    earlier = (c for s in fragment.statements for c in s.commands if c.end <= command.start)
    removed = {word.literal for c in earlier if c.name in ("rm", "rmdir") for word in c.words[1:]}
    if (
        whole_tree
        and names_folder
        and target.literal not in removed
        and "fetchurl" not in (getattr(value, "function", "") for value in values)
    ):
        removal = f"rm -rf {fragment.script[target]}"
        return f"{removal}\n{code}" if command.holds(fragment.statement) else f"{{ {removal} && {code}; }}"
    return code


def _remove_folder(fragment: Fragment, command: Command) -> str | None:
    plain = not any(fragment.script[word].startswith("-") for word in command.words[1:])
    if plain and _trees(fragment, Span(command.end, len(fragment.script.text))):
        return _renamed(fragment, command, "rm -rf")
    return _unchanged(fragment, command)


def _change_folder(fragment: Fragment, command: Command) -> str:
    """Follows the script to the folder whose project it builds."""
    if command.whole.holds(fragment.statement):
        fragment.move = Move(command.name, command.words[-1].literal or "?")
    return _unchanged(fragment, command)


def _add_to_search_path(fragment: Fragment, command: Command) -> str:
    if len(command.words) != 3 or not (name := command.words[1].literal or "").isidentifier():
        raise Unknowable("this form of `addToSearchPath` has no translation", help="write it with `export`")
    return f'export {name}="${{{name}:+${{{name}}}:}}"{fragment.render(command.words[2], PathUse.BUILD)}'


_HANDLERS: dict[str, Callable[[Fragment, Command], str | None]] = {
    **dict.fromkeys(["cd", "popd", "pushd"], _change_folder),
    "addToSearchPath": _add_to_search_path,
    "cp": _link_or_copy,
    "ln": _link_or_copy,
    "patchelf": _patchelf,
    "pyproject-build": _build_wheel,
    "python": _python,
    "python3": _python,
    "rmdir": _remove_folder,
    "sed": _sed,
    "substituteInPlace": _substitute_in_place,
    "wrapProgram": _wrap_program,
}
