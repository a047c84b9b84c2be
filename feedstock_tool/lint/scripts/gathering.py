"""Finds a recipe's scripts: its files, and the commands that it lists."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.scripts.batch import BatchScript
from feedstock_tool.lint.scripts.script import Role, Surroundings
from feedstock_tool.lint.scripts.settings import FILE_NAME, code_lines, in_command
from feedstock_tool.lint.scripts.shell import ShellScript
from feedstock_tool.recipe.model import Job, Recipe
from feedstock_tool.yaml_nodes import Node

MAX_SCRIPT_BYTES = 100_000
_DEFAULT_SCRIPTS = ("build.sh", "bld.bat", "build.bat")
_FOREIGN_INTERPRETER = re.compile(r"#!.*\b(\w*csh|zsh|fish|python|perl)")


def scripts_of(recipe: Recipe) -> tuple[list[ShellScript], list[BatchScript]]:
    """Commands that several jobs share are given once."""
    around = Surroundings(
        recipe, [name for name in recipe.folder.names if name.endswith((".sh", ".bat", ".sh.template"))]
    )
    shell, batch = list[ShellScript](), list[BatchScript]()
    for name in around.files:
        text = recipe.folder.text(name) or ""
        if len(text) > MAX_SCRIPT_BYTES:
            continue  # a generated script, or one that carries an archive
        role = _role_of(name, recipe)
        is_shell = not name.endswith(".bat")
        is_built = any(job.is_built and job.platform.startswith("win") != is_shell for job in recipe.jobs)
        is_default = name in _DEFAULT_SCRIPTS and not re.search(r"\b(script|outputs):", recipe.text)
        is_run = is_built and (is_default or (role is not Role.OTHER and _is_named(name, recipe)))
        parts = text, partial(_in_file, recipe, name, text), name, role, is_run, around
        if not is_shell:
            batch.append(BatchScript(*parts))
        elif not _FOREIGN_INTERPRETER.match(text):
            shell.append(ShellScript(*parts))
    seen = set()
    for_unix: set[str] = set()
    for job in sorted(recipe.jobs, key=lambda job: (job.platform.startswith("win"), not job.is_built)):
        on_windows = job.platform.startswith("win")
        for role, items in _commands_of(job):
            if not on_windows:
                for_unix.update(item.text for item in items)
            elif (
                not job.is_enabled
            ):  # the recipe may never be built there, so only what is meant for it counts
                items = [item for item in items if item.text not in for_unix]
            text = "\n".join(_as_run(item) for item in items)
            if text and (on_windows, text) not in seen:
                seen.add((on_windows, text))
                listed = text, partial(_in_commands, items, job), "", role, job.is_built, around
                if on_windows:
                    batch.append(BatchScript(*listed))
                else:
                    shell.append(ShellScript(*listed))
    return shell, batch


def _as_run(command: Node) -> str:
    """A line that a selector drops is read as a blank one, which would end the line of a folded text."""
    is_folded = re.search(r"[-:] +>[-+]? *(#.*)?$", command.location.excerpt)
    return re.sub(r"\n(?= *(?:-|&&|\|\|))", " ", command.text) if is_folded else command.text


def _is_named(name: str, recipe: Recipe) -> bool:
    return name in recipe.text and any(name in line for _, line in code_lines(recipe.text))


def _role_of(name: str, recipe: Recipe) -> Role:
    if "test" in name:
        return Role.TEST
    is_named = re.search(rf"(script|file): *[\"']?{re.escape(name.rpartition('.')[0])}\b", recipe.text)
    return Role.BUILD if name in _DEFAULT_SCRIPTS or is_named else Role.OTHER


def _commands_of(job: Job) -> Iterator[tuple[Role, list[Node]]]:
    """Each list of commands for the default interpreter."""
    for holder in (job.native, *job.native["outputs"].items):
        listed = [(Role.BUILD, holder["build"]["script"]), (Role.TEST, holder["test"]["commands"])]
        listed += ((Role.TEST, test["script"]) for test in holder["tests"].items)
        for role, script in listed:
            if script and not script["interpreter"]:
                items = (script["content"] if script.mapping else script).items
                if not (len(items) == 1 and FILE_NAME.fullmatch(items[0].text)):
                    yield role, [item for item in items if item.text]


def _in_file(recipe: Recipe, name: str, text: str, start: int, end: int) -> Location:
    return Location.at_offset(recipe.folder.path / name, text, start, len(text[start:end].partition("\n")[0]))


def _in_commands(items: Sequence[Node], job: Job, start: int, end: int) -> Location:
    for item in items:
        if start <= len(item.text):
            break
        start, end = start - len(item.text) - 1, end - len(item.text) - 1
    return in_command(item, job, start, end)
