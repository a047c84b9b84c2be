"""The whole recipe: its context, and its one package or its outputs."""

import re
from collections.abc import Mapping
from dataclasses import replace

from feedstock_tool.recipe.tags import words_in
from feedstock_tool.render.translation.document import Value, mapping, scalar
from feedstock_tool.render.translation.sections.about import about
from feedstock_tool.render.translation.sections.build import skip
from feedstock_tool.render.translation.sections.draft import Draft
from feedstock_tool.render.translation.sections.outputs import (
    for_package,
    identity,
    outputs,
    package_sections,
)
from feedstock_tool.render.translation.sections.package import Package, top_level
from feedstock_tool.render.translation.sections.scripts import script_of
from feedstock_tool.render.translation.sections.sources import sources
from feedstock_tool.render.translation.template.code import (
    Code,
    literal,
    plain,
    shape,
    text_of,
)
from feedstock_tool.render.translation.template.context import Context, Entry
from feedstock_tool.render.translation.template.tree import Field, Part

_SECTIONS = ("about", "build", "extra", "outputs", "package", "requirements", "source", "test")
# The files that conda-build reads only because they lie beside the recipe.
_READ_BY_NAME = re.compile(r"(pre-link|post-link|pre-unlink)\.(sh|bat)|recipe_(append|clobber)\.yaml")
_IN_JINJA = re.compile(r"\$\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def recipe(draft: Draft, document: Field, context: Context) -> Value:
    draft.refuse_others(document, _SECTIONS, "a recipe")
    draft.refuse_others(document["package"], ("name", "version"), "package")
    _check_side_files(draft, document)
    for selector in (s for s in draft.original.selected.selectors if not s.in_comment):
        reason = "conda-build takes it for a selector, since it ends the line, and so does the translation"
        draft.note("warning", f"[{selector.text}]", reason, selector.line)
        draft.quote(Field((Part(selector.line),)), selector.line)
    for selector in draft.original.selected.selectors:
        if re.search(r":\s+\[.*\]$", draft.original.selected.contents[selector.line - 1]):
            reason = "conda-build takes this list for a second selector and drops the line, which now counts"
            draft.note("warning", "a list in brackets", reason, selector.line)
    top = top_level(document)
    draft = for_package(draft, top)
    named = mapping(identity(draft, top), document["package"].line)
    source = sources(draft, document["source"])
    if document["outputs"]:
        top = _with_shared_number(top, context)
        shared = {"number": draft.scalar(top.build["number"], style="plain"), "skip": skip(top.build["skip"])}
        listed = Value(list(outputs(draft, document["outputs"], top)), document["outputs"].line)
        body = {
            "recipe": named,
            "source": source,
            "build": mapping(shared, top.build.line),
            "outputs": listed,
        }
    else:
        script = script_of(draft, top, takes_default=True)
        body = {
            "package": named,
            "source": source,
            **package_sections(draft, top, top, script, is_alone=True),
        }
    body |= {"about": about(draft, top.about), "extra": draft.as_it_is(document["extra"])}
    version = Value("1", style="plain")
    return mapping({"schema_version": version, "context": _context(context, mapping(body)), **body})


def _check_side_files(draft: Draft, document: Field) -> None:
    names = [name for name in draft.original.folder.names if _READ_BY_NAME.fullmatch(name)]
    if draft.original.folder.has("requirements.txt") and not document["requirements"]["run"]:
        names.append("requirements.txt")
    for name in names:
        help = "install it from the script" if "link" in name else "write what it says into the recipe"
        draft.open_item(
            f"conda-build finds {name} by its name, and rattler-build does not", help, document["build"].line
        )


def _with_shared_number(top: Package, context: Context) -> Package:
    """An output of a staging build does not take the top level's number, so all read it from `context`."""
    numbers = top.build["number"].scalars
    if (
        len(numbers) != 1
        or not (plain(numbers[0].text) or "").isdecimal()
        or "build_number" in context.entries
    ):
        return top
    context.entries["build_number"] = Entry(0, literal(int(shape(numbers[0].text))))
    number = Field((replace(numbers[0], text=(Code("build_number"),)),))
    return replace(top, build=top.build.replacing(number=number))


def _context(context: Context, body: Value) -> Value:
    """An expression that nothing reads is left out, since each key that it reads would make variants."""
    used = words_in(*(_jinja_in(value) for value in body.walk()))
    entries: dict[str, Value] = {}
    for name, entry in reversed(context.entries.items()):
        if name in used or entry.code.is_literal:
            used |= entry.code.names
            entries[name] = _context_value(entry.code, entry.line)
    return Value(dict(reversed(entries.items())))


def _jinja_in(value: Value) -> str:
    if not isinstance(value.content, str):
        return ""
    return value.content if value.style == "plain" else " ".join(_IN_JINJA.findall(value.content))


def _context_value(code: Code, line: int) -> Value:
    if code.operator == "list" and code.operands and all(item.is_literal for item in code.operands):
        return Value([_context_value(item, 0) for item in code.operands], line)
    if isinstance(code.value, str):
        return scalar(code.value, line, "" if re.fullmatch(r"[A-Za-z].*", code.value) else '"')
    text = text_of([code])
    if code.is_literal:
        return Value(code.text if code.value is not None else "${{ none }}", line, style="plain")
    # rattler-build takes text that it has put together for a number, if it looks like one.
    may_look_typed = len(text) > 1 and not re.search(r"[^\w\ue000]|[A-Za-z_]", shape(text))
    return scalar(text, line, '"' if may_look_typed else ">" if code.kind == "text" else "")


def open_items_for_untranslated(
    draft: Draft, document: Value, untranslated: Mapping[str, tuple[str, int]]
) -> None:
    used = words_in(*(value.content for value in document.walk() if isinstance(value.content, str)))
    for name, (what, line) in untranslated.items():
        if name in used:
            help = f"write its value, or an expression that gives it, in place of {name}"
            draft.open_item(f"recipe.yaml has no equal of {what}", help, line, Field((Part(line),)))
