"""What the hooks of Nix's Python builder do after the installation, as steps of the build script."""

import re
import shlex

from packaging.utils import canonicalize_name

from feedstock_tool.convert.package import Slot, Step
from feedstock_tool.convert.reading import EVERY_NAME
from feedstock_tool.convert.spec.inputs import require_packages_in
from feedstock_tool.convert.spec.reader import Reader
from feedstock_tool.convert.spec.shell.paths import SEARCH_PATHS, Paths
from feedstock_tool.nix.operators import to_string
from feedstock_tool.nix.source import Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Foreign, as_text, attribute


def after_install(reader: Reader) -> tuple[list[str], list[str]]:
    """Adds the steps that follow the installation. Returns the relaxed and the removed dependencies."""
    _read_wrapper_arguments(reader)
    relaxed, removed = (_listed_names(reader, f"python{verb}Deps") for verb in ("Relax", "Remove"))
    steps = [*_edit_requirements(reader, relaxed, removed), *_namespaces(reader)]
    reader.add(Slot.SCRIPT, *(Step(code, "install") for code in steps))
    return relaxed, removed


def _listed_names(reader: Reader, option: str) -> list[str]:
    with reader.attempt(Slot.SCRIPT, option):
        if isinstance(value := reader.take(option), bool):
            return [EVERY_NAME] if value else []
        found = (
            attribute(v, "pname") if isinstance(v, Foreign) else v
            for v, _ in reader.entries(option, Slot.SCRIPT)
        )
        return [
            canonicalize_name(name)
            for entry in found
            for name in re.findall(r"[\w.-]+", as_text(entry), re.ASCII)
        ]
    return []


def _edit_requirements(reader: Reader, relaxed: list[str], removed: list[str]) -> list[str]:
    """Steps that relax or remove dependencies in the installed metadata.

    `pip check` then passes for this package and for those that depend on it.
    """
    calls = {"relax_requirements": relaxed, "remove_requirements": removed}
    steps = [shlex.join([helper, *names]) for helper, names in calls.items() if names]
    if steps:
        Paths(reader).use_helper("edit_requirements")
    return steps


def _namespaces(reader: Reader) -> list[str]:
    """Steps that remove the `__init__.py` of each namespace, which no package that shares it may own."""
    folders = []
    for value, location in reader.entries("pythonNamespaces", Slot.SCRIPT):
        with reader.attempt(Slot.SCRIPT, "pythonNamespaces", location):
            if not all(part.isidentifier() for part in as_text(value).split(".")):
                raise Unknowable(
                    f"`{as_text(value)}` is no module's name", help="remove its `__init__.py` here"
                )
            parts = as_text(value).split(".")
            folders += ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    return [f'rm -f "${{SP_DIR}}/{folder}/__init__.py"' for folder in dict.fromkeys(folders)]


def _read_wrapper_arguments(reader: Reader) -> None:
    arguments = Str.join(
        (to_string(v) for v, _ in reader.entries("makeWrapperArgs", Slot.SCRIPT)), Str.of(" ")
    )
    words = [word.strip("'\"") for word in arguments.text.split() if "WrapperArgs[@]" not in word]
    while words[:1] in (["--prefix"], ["--suffix"], ["--unset"]) and set(words[1:2]) & SEARCH_PATHS:
        words = words[2 if words[0] == "--unset" else 4 :]
    location = reader.where("makeWrapperArgs")
    if words:
        message = "makeWrapperArgs: the programs are wrapped to get their own environment"
        reader.leave_open(Slot.SCRIPT, message, "set the same variables in an activation script", location)
    elif arguments.text:
        with reader.attempt(Slot.RUN, "makeWrapperArgs"):
            reason = "an active conda environment is searched already" + require_packages_in(
                reader, arguments, location
            )
            reader.note("dropped", "makeWrapperArgs", reason, location)
