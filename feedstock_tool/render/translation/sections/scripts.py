"""`build.script`: the commands or the file, and their variables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.render.translation.differences import with_called_scripts
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar, sequence
from feedstock_tool.render.translation.sections import variables
from feedstock_tool.render.translation.sections.commands import commands
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.sections.package import Package
from feedstock_tool.render.translation.sections.requirements import named
from feedstock_tool.render.translation.template.code import Code, Text, names_in, plain, shape, text_of
from feedstock_tool.render.translation.template.conditions import (
    WINDOWS,
    Guard,
    all_of,
    any_of,
    beyond,
    excludes,
    implies,
    negated,
)
from feedstock_tool.render.translation.template.names import FOLDERS
from feedstock_tool.render.translation.template.tree import Field, Part

UNIX = Code("unix", kind="truth")
BATCH_FILE, V1_BATCH_FILE = "bld.bat", "build.bat"


@dataclass(frozen=True)
class Script:
    """What one build runs."""

    commands: Sequence[Part]
    files: Field
    is_default: bool  # the files are the ones that rattler-build finds by itself
    code: str  # of all variants together

    def __bool__(self) -> bool:
        return bool(self.commands or self.files)


def script_of(draft: Draft, package: Package, takes_default: bool) -> Script:
    """With `takes_default`, build.sh and bld.bat run where the recipe gives no commands."""
    folder, files = draft.original.folder, package.script_file.scalars
    own = [] if files else package.build["script"].scalars
    if takes_default and not files:
        without = negated(any_of(all_of(part.guard) for part in own))
        files = [
            Part(0, beyond((system, without), draft.built), (name,))
            for system, name in ((UNIX, "build.sh"), (WINDOWS, BATCH_FILE))
            if folder.has(name) and not excludes((system, without), draft.built)
        ]
    names = [name for part in files for name in draft.original.texts_at(part.line) or [shape(part.text)]]
    written = [code_of(part.text) for part in own]
    code = with_called_scripts("\n".join([*written, *names]), folder)
    has_stranger = folder.has(V1_BATCH_FILE) or (folder.has(BATCH_FILE) and draft.batch_file == BATCH_FILE)
    renamed = (Part(p.line, p.guard, (draft.batch_file,)) if p.text == (BATCH_FILE,) else p for p in files)
    return Script(own, Field(tuple(renamed)), takes_default and not own and not has_stranger, code)


def code_of(text: Text) -> str:
    """A command as its script will read, with the build's variables as the shell spells them."""
    return "".join(
        p
        if isinstance(p, str)
        else "".join(f"${{{n}}}" for n in names_in((p,)) & {*FOLDERS, "target_platform"})
        for p in text
    )


def build_script(
    draft: Draft, package: Package, script: Script, after: Sequence[tuple[Guard, Value]], is_alone: bool
) -> Value:
    """`after` are commands to run last. Only a package that `is_alone` has a default script."""
    line = (package.script_file | package.build["script"]).line
    settings = _settings(draft, package, script)
    if script.is_default and is_alone and not after:
        return mapping(settings)
    everywhere = implies(draft.built, (any_of(all_of(part.guard) for part in script.files.scalars),))
    if script.files and everywhere and not after and not script.commands:
        file = draft.scalar(script.files)
        is_name = plain(draft.choice(script.files)) is not None
        return file if is_name and not settings else mapping({"file": file, **settings}, line)
    items = [
        *commands(script.commands, lambda part: draft.with_package_names(part.text), draft.built),
        *((part.guard, scalar(_running(draft, part), part.line)) for part in script.files.scalars),
        *after,
    ]
    if not items:
        return NOTHING
    content = items[0][1] if len(items) == 1 and not items[0][0] else sequence(items)
    content.line, content.last_line = (
        (line, max(content.line, content.last_line))
        if not settings and line
        else (content.line, content.last_line)
    )
    return mapping({**settings, "content": content}, line) if settings else content


def _running(draft: Draft, file: Part) -> Text:
    name = draft.early(file.text, file.line)
    if shape(name).endswith(".bat"):
        return text_of(['call "%RECIPE_DIR%\\', *name, '"'])
    return text_of(["python" if shape(name).endswith(".py") else "bash -e", ' "${RECIPE_DIR}/', *name, '"'])


def _settings(draft: Draft, package: Package, script: Script) -> dict[str, Value]:
    """A variable that is only named is a secret, since any other's value would be saved in the package."""
    given: dict[str, list[Part]] = {}
    passed_on = []
    for part in package.build["script_env"].scalars:
        name, equals, rest = str(part.text[0]).partition("=")
        if not isinstance(part.text[0], str) or not re.fullmatch(r"\w+", name):
            message = "recipe.yaml cannot compute the name of a script's variable"
            draft.open_item(message, "export it in the script", part.line, Field((part,)))
        elif equals:
            text = variables.in_shell(
                draft.with_package_names(text_of([rest, *part.text[1:]])), (*draft.built, *part.guard)
            )
            given.setdefault(name, []).insert(0, Part(part.line, part.guard, text))
        elif name not in draft.original.key_values:
            passed_on.append(scalar(name, part.line))
    named_only = "".join(f" ${shape(part.text)}" for part in package.build["script_env"].scalars)
    has_r_variant = any(
        plain(part.text) == "r-base" for part in named(package.requirements["host"], "r-base")
    )
    lacking = variables.lacking_in_build(script.code, bool(package.build["noarch"]), has_r_variant)
    env = {name: draft.scalar(Field(tuple(parts))) for name, parts in given.items()}
    env |= variables.supplied(draft, lacking - env.keys(), package.build.line, in_test=False)
    env |= variables.variant_keys(draft, script.code + named_only, env)
    line = package.build["script_env"].line
    settings = {"env": mapping(env, line), "secrets": Value(passed_on, line)}
    return {key: value for key, value in settings.items() if value and script}
