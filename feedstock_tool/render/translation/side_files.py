"""The files beside the recipe that must follow it into the other format."""

import re
from collections.abc import Iterator

import jinja2

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.recipe.editing.text import Edit, Span, Text
from feedstock_tool.recipe.selectors import SelectedText
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.render.translation.original import Original
from feedstock_tool.render.translation.sections.scripts import BATCH_FILE, V1_BATCH_FILE
from feedstock_tool.render.translation.template.expressions import Translator, VariantKeys
from feedstock_tool.render.translation.template.lines import remark_beside
from feedstock_tool.render.translation.template.methods import NoEqual

_TOOL_KEY = "conda_build_tool"
# conda-build takes a value that stands alone for a list of one, and rattler-build refuses it.
_SINGLE_VALUE = re.compile(r"(?m)^([\w-]+): +([^\s#\[{|>&*].*?)((?: +#.*)?)$")
# What rattler-build and conda-smithy both know in the selectors of a variant file.
_READ_ALIKE = frozenset(
    [
        *(
            "aarch64",
            "arm64",
            "armv7l",
            "emscripten",
            "linux",
            "linux64",
            "osx",
            "ppc64le",
            "riscv64",
            "s390x",
        ),
        *("unix", "win", "win64", "x86_64", "and", "in", "not", "or", "os", "environ", "get", "startswith"),
        *("build_platform", "True", "False"),
    ]
)


def batch_file_name(original: Original) -> str:
    """rattler-build looks for build.bat. The file keeps its name where another file asks for it by that."""
    folder, recipe = original.folder, original.selected
    texts = [folder.text(name) or "" for name in folder.names if name not in (BATCH_FILE, recipe.path.name)]
    texts += (line for line in recipe.contents if not re.fullmatch(rf" *script: *{BATCH_FILE}", line))
    return BATCH_FILE if folder.has(V1_BATCH_FILE) or any(BATCH_FILE in t for t in texts) else V1_BATCH_FILE


def side_files(original: Original, batch_file: str) -> dict[str, bytes | None]:
    """The changes to all files but the recipe, by their paths from the feedstock's root."""
    folder, feedstock = original.folder, original.folder.feedstock
    changes: dict[str, bytes | None] = {}
    if folder.has(BATCH_FILE) and batch_file != BATCH_FILE:
        changes[feedstock.name_of(folder.path / batch_file)] = feedstock.content(folder.path / BATCH_FILE)
        changes[feedstock.name_of(folder.path / BATCH_FILE)] = None
    if folder.has_yaml(feedstock.root / FORGE_CONFIG):
        text = Text.of(feedstock.content(feedstock.root / FORGE_CONFIG))
        changes[FORGE_CONFIG] = text.edited([_choosing_rattler_build(original, text)]).content
    elif feedstock.root != feedstock.recipe_folder:
        changes[FORGE_CONFIG] = f"{_TOOL_KEY}: rattler-build\n".encode()
    if variants := original.matrices.variant_file:
        text = Text.of(feedstock.content(variants.path))
        edited = text.edited(_for_rattler_build(variants.selected, text))
        if (listed := _SINGLE_VALUE.sub(r"\1:\3\n  - \2\3", edited.plain)) != text.plain:
            changes[feedstock.name_of(variants.path)] = text.saved_alike(listed).content
    return changes


def _choosing_rattler_build(original: Original, text: Text) -> Edit:
    config, line = original.forge_config, f"{_TOOL_KEY}: rattler-build"
    if config[_TOOL_KEY] and (span := text.span_at(config[_TOOL_KEY].location)):
        return Edit(span, "rattler-build")
    if config.value == {}:
        return Edit(text.line(config.location.line), line)
    if flow := re.search(r"(?m)^\{", text.raw):
        return Edit(Span(flow.end(), flow.end()), f"{line}, ")
    lines = re.sub(r"(?m)^\.\.\.\s*\Z", "", text.plain).rstrip("\n").split("\n")
    return text.inserting(len(lines) if text.plain.strip() else 0, [line])


def _for_rattler_build(selected: SelectedText, text: Text) -> Iterator[Edit]:
    """rattler-build reads conda_build_config.yaml too, but a selector only if it is a line's whole comment.

    It takes one that it cannot evaluate for false, and `x86` for 32 bits.
    """
    for selector in selected.selectors:
        condition = selector.text
        if not words_in(re.sub(r"""(["']).*?\1""", "", condition)) <= _READ_ALIKE:
            condition = _translated(selected, selector.line, condition)
        content, line = selected.contents[selector.line - 1], selected.lines[selector.line - 1]
        remark = remark_beside(selected, selector)
        if remark or condition != selector.text or not selector.in_comment:
            above = f"{line[: len(line) - len(line.lstrip())]}# {remark}\n" if remark else ""
            yield Edit(text.line(selector.line), f"{above}{content}  # [{condition}]")


def _translated(selected: SelectedText, line: int, condition: str) -> str:
    """conda-build has no variant yet while it reads this file, so any name but a platform's is false."""
    names = words_in(re.sub(r"""(["']).*?\1""", "", condition))
    try:
        (output,) = jinja2.Environment().parse("{{ " + condition + " }}").body
        code = Translator(VariantKeys(), lambda _: None, in_selector=True).condition(
            next(output.iter_child_nodes())
        )
    except (NoEqual, jinja2.TemplateSyntaxError):
        code = None
    if code is None or not code.names - {"x86"} <= _READ_ALIKE or "environ" in names:
        selector = next(selector for selector in selected.selectors if selector.line == line)
        message = "conda-build and rattler-build would read this selector differently"
        raise ToolError(
            message, selected.location(selector), "ask only for platforms here, and `skip` the rest"
        )
    return code.text
