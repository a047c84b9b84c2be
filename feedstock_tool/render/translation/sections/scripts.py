"""`build.script`: the commands or the file, and their variables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from feedstock_tool.render.translation.differences import variables_read, with_called_scripts
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar, sequence
from feedstock_tool.render.translation.sections import variables
from feedstock_tool.render.translation.sections.commands import commands
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.sections.package import Package
from feedstock_tool.render.translation.template.code import (
    Code,
    Text,
    names_in,
    plain,
    reshaped,
    shape,
    text_of,
)
from feedstock_tool.render.translation.template.conditions import (
    WINDOWS,
    Guard,
    beyond,
    excludes,
    implies,
    negated,
)
from feedstock_tool.render.translation.template.names import FOLDERS
from feedstock_tool.render.translation.template.tree import Field, Part, when_any
from feedstock_tool.versions import package_name

UNIX = Code("unix", kind="truth")
BATCH_FILE, V1_BATCH_FILE = "bld.bat", "build.bat"


@dataclass(frozen=True)
class Script:
    """What one build runs."""

    commands: Sequence[Part]
    files: Field
    is_default: bool  # the files are the ones that rattler-build finds by itself
    code: str  # of all variants together
    is_staging: bool = False

    def __bool__(self) -> bool:
        return bool(self.commands or self.files)


def script_of(draft: Draft, package: Package, takes_default: bool) -> Script:
    """With `takes_default`, build.sh and bld.bat run where the recipe gives no commands."""
    folder, files = draft.original.folder, package.script_file.scalars
    own = [] if files else package.build["script"].scalars
    if takes_default and not files:
        without = negated(when_any(own))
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
    everywhere = implies(draft.built, (when_any(script.files.scalars),))
    if script.files and everywhere and not after and not script.commands:
        file = draft.scalar(script.files)
        is_name = plain(draft.choice(script.files)) is not None
        return file if is_name and not settings else mapping({"file": file, **settings}, line)
    items = [
        *commands(script.commands, lambda part: with_build_names(draft, package, part.text), draft.built),
        *((part.guard, scalar(_running(draft, part), part.line)) for part in script.files.scalars),
        *after,
    ]
    if not items:
        return NOTHING
    content = items[0][1] if len(items) == 1 and not items[0][0] else sequence(items)
    if line and not settings:
        content.line, content.last_line = line, max(content.line, content.last_line)
    return mapping({**settings, "content": content}, line) if settings else content


def with_build_names(draft: Draft, package: Package, text: Text) -> Text:
    """To rattler-build, the `target_platform` of a noarch package is `noarch`."""
    names = {"target_platform": Code("host_platform")} if package.build["noarch"] else {}
    return text_of(p.with_names(names) if isinstance(p, Code) else p for p in draft.with_package_names(text))


def _running(draft: Draft, file: Part) -> Text:
    name = draft.early(file.text, file.line)
    if shape(name).endswith(".bat"):
        return text_of(['call "%RECIPE_DIR%\\', *name, '"'])
    return text_of(["python" if shape(name).endswith(".py") else "bash -e", ' "${RECIPE_DIR}/', *name, '"'])


def _settings(draft: Draft, package: Package, script: Script) -> dict[str, Value]:
    for part in package.build["script_env"].scalars:
        if not _variable_name(part):
            message = "recipe.yaml cannot compute the name of a script's variable"
            draft.open_item(message, "export it in the script", part.line, Field((part,)))
    if not script:
        return {}
    installed = {
        package_name(shape(part.text))
        for section in ("build", "host")
        for part in package.requirements[section].scalars
    }
    installed |= {"python"} if "pip" in installed else set()
    is_noarch = bool(package.build["noarch"]) or (script.is_staging and _has_noarch_output(draft))
    lacking = variables.lacking_in_build(script.code, is_noarch, script.is_staging, installed)
    # Tools read variables such as CMAKE_GENERATOR unasked, and a staging build gets none of the variant's.
    implicit = filter(str.isupper, draft.original.own_keys if script.is_staging else ())
    listed = package.build["script_env"].scalars
    keys = {*variables_read(script.code), *implicit, *map(_variable_name, listed)}
    return variable_settings(draft, listed, lacking, keys, package.build.line, in_test=False)


def _has_noarch_output(draft: Draft) -> bool:
    return any(output.noarch for _, rendered in draft.original.built for output in rendered.outputs)


def _variable_name(part: Part) -> str:
    return found[1] if (found := re.match(r"([A-Za-z_]\w*)(=|$)", shape(part.text))) else ""


def read_by(code: str, listed: Field) -> list[Part]:
    """The entries of `script_env` that some code reads."""
    names = variables_read(code)
    return [part for part in listed.scalars if _variable_name(part) in names]


def variable_settings(
    draft: Draft, listed: Sequence[Part], lacking: set[str], keys: set[str], line: int, in_test: bool
) -> dict[str, Value]:
    """A script's `env` and `secrets`: entries of `script_env`, variables of conda-build, and variant keys.

    A variable that is only named is a secret, since any other's value would be saved in the package.
    """
    given: dict[str, list[Part]] = {}
    passed_on = []
    for part in filter(_variable_name, listed):
        name, equals, rest = str(part.text[0]).partition("=")
        if equals:
            text = text_of([rest, *part.text[1:]])
            if not implies((*draft.built, *part.guard), (WINDOWS,)):  # the shell takes the quotes away
                text = reshaped(text, shape(text).replace('"', ""))
            text = variables.in_shell(draft.with_package_names(text), (*draft.built, *part.guard))
            given.setdefault(name, []).insert(0, Part(0 if in_test else part.line, part.guard, text))
        elif name not in draft.original.key_values:
            passed_on.append(scalar(name, 0 if in_test else part.line))
    env = {name: draft.scalar(Field(tuple(parts))) for name, parts in given.items()}
    env |= variables.supplied(draft, lacking - env.keys(), line, in_test)
    env |= variables.variant_keys(draft, keys - env.keys())
    settings = {"env": mapping(env), "secrets": Value(passed_on)}
    return {key: value for key, value in settings.items() if value}
