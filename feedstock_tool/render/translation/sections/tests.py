"""meta.yaml's `test` as recipe.yaml's list of `tests`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from feedstock_tool.render.translation.differences import (
    INTERPRETERS,
    PIP_CHECK,
    R_LIBRARY,
    TEST_FILE_RUNNERS,
    import_language,
    needed_for_imports,
    variables_read,
    with_called_scripts,
)
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar, sequence
from feedstock_tool.render.translation.sections import variables
from feedstock_tool.render.translation.sections.commands import commands
from feedstock_tool.render.translation.sections.draft import Draft, flag
from feedstock_tool.render.translation.sections.package import Package
from feedstock_tool.render.translation.sections.requirements import match_spec, named
from feedstock_tool.render.translation.sections.scripts import (
    UNIX,
    code_of,
    read_by,
    variable_settings,
    with_build_names,
)
from feedstock_tool.render.translation.template.code import (
    FALSE,
    HOLE,
    TRUE,
    Code,
    Text,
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
)
from feedstock_tool.render.translation.template.names import FOLDERS
from feedstock_tool.render.translation.template.tree import Field, Part, when_any

_KNOWN = ("commands", "downstreams", "files", "imports", "requires", "script", "source_files")
_IMPORT_COMMANDS = {
    "python": 'python -c "import {}"',
    "perl": 'perl -e "use {};"',
    "r": "Rscript -e \"library('{}')\"",
}
_IMPORT_KEYS = {"python": "imports", "perl": "uses", "r": "libraries"}
_SYSTEMS = {".sh": (UNIX,), ".bat": (WINDOWS,)}


def tests(draft: Draft, package: Package) -> Value:
    test = package.test
    draft.refuse_others(test, _KNOWN, "test")
    files = list(_test_files(draft, package))
    steps = [*map(_running, files), *test["commands"].scalars]
    imports, steps = _imports(draft, package, steps)
    found = [
        *imports,
        _script(draft, package, steps, files),
        *(
            (part.guard, mapping({"downstream": scalar(part.text, part.line)}))
            for part in test["downstreams"].scalars
        ),
    ]
    return sequence(found, test.line)


def _test_files(draft: Draft, package: Package) -> Iterator[Part]:
    """conda-build runs a run_test file for the recipe's own package, and a `script` for any other."""
    script = package.test["script"]
    if package.line:
        files = [replace(part, text=draft.early(part.text, part.line)) for part in script.scalars]
    else:
        files = []
        if any(not re.fullmatch(r"run_test\.\w+", shape(part.text)) for part in script.scalars):
            draft.note("dropped", "test script", "conda-build runs one only for an output", script.line)
            draft.quote(script, script.line)
    if package.is_top and not files:
        names = (f"run_test{suffix}" for suffix in TEST_FILE_RUNNERS)
        files = [Part(0, text=(name,)) for name in names if draft.original.folder.has(name)]
    for part in files:
        suffix = PurePosixPath(shape(part.text)).suffix
        guard = beyond((*part.guard, *_SYSTEMS.get(suffix, ())), draft.built)
        if suffix in TEST_FILE_RUNNERS and not excludes(guard, draft.built):
            yield replace(part, guard=guard)


def _running(file: Part) -> Part:
    runner = TEST_FILE_RUNNERS[PurePosixPath(shape(file.text)).suffix]
    return replace(file, text=text_of([runner, " ./" if runner == "source" else " ", *file.text]))


def _imports(
    draft: Draft, package: Package, steps: list[Part]
) -> tuple[list[tuple[Guard, Value]], list[Part]]:
    """The import test, and the commands that are left for the script."""
    requires, modules = package.test["requires"], package.test["imports"].scalars
    language = import_language(min(draft.original.texts_at(package.name.line), default=""))
    if library := None if modules else _r_library(draft, steps):
        language, modules, steps = "r", [library], []
    if len(modules) < len(package.test["imports"].items) or (modules and language not in _IMPORT_KEYS):
        message = "recipe.yaml has no equal of these imports"
        draft.open_item(message, "import them in a command", package.test.line, package.test["imports"])
        return [], steps
    if not modules:
        return [], steps
    version, others = _python_version(draft, package) if language == "python" else (NOTHING, requires.scalars)
    names = [text for part in modules for text in draft.original.texts_at(part.line)]
    if needed_for_imports((shape(part.text) for part in others), names):
        before, _, after = _IMPORT_COMMANDS[language].partition("{}")
        return [], [*(replace(part, text=text_of([before, *part.text, after])) for part in modules), *steps]
    always = when_any(modules)
    guard = beyond((always,), draft.built)
    listed = Field((Part(package.test["imports"].line, items=tuple(part.within(guard) for part in modules)),))
    entries = {_IMPORT_KEYS[language]: draft.listed(listed)}
    if language == "python":
        with_pip = [part for part in steps if re.search(r"\bpip\b", shape(part.text))]
        checks = [p for p in with_pip[:1] if PIP_CHECK.fullmatch(shape(p.text)) and not p.guard and not guard]
        steps = [part for part in steps if part not in checks]
        entries["pip_check"] = flag(TRUE, checks[0].line) if checks else flag(FALSE, 0)
        entries["python_version"] = version
    return [(guard, mapping({language: mapping(entries)}, listed.line))], steps


def _r_library(draft: Draft, steps: Sequence[Part]) -> Part | None:
    """The library, if the commands only load one on every platform, as those of R's usual recipe do."""
    found = [R_LIBRARY.fullmatch(plain(part.text) or "") for part in steps]
    names = {match and match[1] for match in found}
    if len(names) != 1 or not implies(draft.built, (when_any(steps),)):
        return None
    return Part(steps[0].line, text=(name,)) if (name := names.pop()) else None


def _python_version(draft: Draft, package: Package) -> tuple[Value, list[Part]]:
    """The one Python that the test asks for, and its requirements beside that and those of the package."""
    at_run_time = [part.text for part in package.requirements["run"].scalars if not part.guard]
    others = [p for p in package.test["requires"].scalars if p.text not in (*at_run_time, ("python",))]
    pythons = [part for part in named(package.test["requires"], "python") if part in others]
    if len(pythons) == 1 and not pythons[0].guard:
        spec = match_spec(draft, pythons[0])
        if found := re.fullmatch(rf"python (?:=([\d.{HOLE}]+)|([\d.{HOLE}]+)\.\*)", shape(spec)):
            others.remove(pythons[0])
            return scalar(reshaped(spec, f"{found[1] or found[2]}.*"), pythons[0].line), others
    return scalar("*") if _lacks(package, "python") else NOTHING, others


def _script(
    draft: Draft, package: Package, steps: Sequence[Part], files: Sequence[Part]
) -> tuple[Guard, Value]:
    if not steps:
        return (), NOTHING
    test, folder = package.test, draft.original.folder
    guard = beyond((when_any(steps),), draft.built)
    guard = guard if len({part.guard for part in steps}) == 1 and not steps[0].loops else ()
    draft = draft.where(*guard)
    written = [code_of(part.text) for part in steps]
    in_python = [folder.text(shape(part.text)) or "" for part in files if shape(part.text).endswith(".py")]
    code = with_called_scripts("\n".join(written), folder)
    code += "".join(
        f" ${name}" for text in in_python for name in re.findall(r"""env\w*(?:\.get)?[(\[]["'](\w+)""", text)
    )
    content = sequence(
        commands([p.within(guard) for p in steps], partial(_command, draft, package), draft.built, True)
    )
    content.line = test["commands"].line
    listed, lacking = read_by(code, package.build["script_env"]), variables.lacking_in_test(code)
    settings = variable_settings(draft, listed, lacking, variables_read(code), test.line, in_test=True)
    requires = [part.within(guard) for part in test["requires"].scalars if not excludes(part.guard, guard)]
    uses_pip = re.search(r"\bpip\b", code + "".join(in_python))
    specs = [
        (p.guard, scalar(match_spec(draft, p), p.line)) for p in requires if uses_pip or p.text != ("pip",)
    ]
    specs += (
        [((), scalar("pip"))]
        if uses_pip and not any(not p.guard for p in named(test["requires"], "pip"))
        else []
    )
    interpreters = {INTERPRETERS.get(PurePosixPath(shape(part.text)).suffix, "") for part in files}
    specs += (((), scalar(name)) for name in sorted(interpreters) if name and _lacks(package, name))
    from_recipe = [
        *draft.items(test["files"]),
        *((p.guard, scalar(p.text)) for p in files if p.text not in [f.text for f in test["files"].scalars]),
    ]
    if "RECIPE_DIR" in variables_read(code):
        from_recipe = [((), scalar("**"))]
    entries = {
        "script": mapping({**settings, "content": content}) if settings else content,
        "requirements": mapping({"run": sequence(specs, test["requires"].line)}),
        "files": mapping(
            {
                "recipe": sequence(from_recipe, test["files"].line),
                "source": draft.listed(test["source_files"]),
            }
        ),
    }
    return guard, mapping(entries)


def _lacks(package: Package, name: str) -> bool:
    """Whether nothing tells that the test's environment has this interpreter."""
    lists = (package.requirements["host"], package.requirements["run"], package.test["requires"])
    return not any(named(listed, name) for listed in lists)


def _command(draft: Draft, package: Package, part: Part) -> Text:
    """rattler-build renders a test while it packages, when a folder or the platform is not the test's."""
    text = with_build_names(draft, package, part.text)
    text = text_of("python" if p == Code("PYTHON", kind="text") else p for p in text)
    for index, piece in enumerate(text):
        before = re.sub(r'"[^"]*"', "", shape(text[:index]))
        if isinstance(piece, Code) and piece.text in FOLDERS and '"' not in before and before.count("'") % 2:
            return draft.early(text, part.line)  # in single quotes, the shell would not fill it in
    return draft.early(variables.in_shell(text, (*draft.built, *part.guard)), part.line)
