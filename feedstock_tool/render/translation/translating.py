"""Translates one feedstock, and hands on its changes only if the proof holds."""

from dataclasses import dataclass

from feedstock_tool.convert.package import Note
from feedstock_tool.diagnostics import Location, ToolError
from feedstock_tool.recipe.discovery import Feedstock
from feedstock_tool.recipe.editing.text import Text
from feedstock_tool.recipe.variant_files import VariantFile
from feedstock_tool.render.translation.differences import CRAN_KEY
from feedstock_tool.render.translation.document import document_text, place_comments
from feedstock_tool.render.translation.original import Original, cran_address
from feedstock_tool.render.translation.proof.comparison import Comparison
from feedstock_tool.render.translation.sections.draft import Corrections, Draft
from feedstock_tool.render.translation.sections.recipe import open_items_for_untranslated, recipe
from feedstock_tool.render.translation.side_files import batch_file_name, side_files
from feedstock_tool.render.translation.template.code import literal
from feedstock_tool.render.translation.template.context import Entry
from feedstock_tool.render.translation.template.expressions import VariantKeys
from feedstock_tool.render.translation.template.lines import read_template
from feedstock_tool.render.translation.template.tree import parse_template

_MOST_ATTEMPTS = 4


@dataclass(frozen=True)
class Translation:
    feedstock: Feedstock  # as it will be; its pending files are the changes
    notes: tuple[Note, ...]
    variants: int  # in how many the proof compared the two recipes


def translated(feedstock: Feedstock, pinning: VariantFile | None) -> Translation:
    """Raises the difference if the two recipes would not make the same packages."""
    target = feedstock.recipe.with_name("recipe.yaml")
    original = Original(feedstock, pinning)
    if original.folder.has_yaml(target):
        message = "the feedstock has a recipe.yaml beside its meta.yaml"
        raise ToolError(message, Location(target), "delete the one that is not in use")
    for _, rendered in original.built:
        if item := next((item for item in rendered.document["outputs"].items if not item.mapping), None):
            raise ToolError("an output must be a mapping", item.location, "write it as `- name: …`")
    batch_file = batch_file_name(original)
    others = {
        **feedstock.pending,
        **side_files(original, batch_file),
        feedstock.name_of(feedstock.recipe): None,
    }
    saved = Text.of(feedstock.content(feedstock.recipe))
    corrections = Corrections()
    for _ in range(_MOST_ATTEMPTS):
        text, notes = _recipe_text(original, corrections, batch_file)
        result = Feedstock(
            target, {feedstock.name_of(target): Text(text.replace("\n", saved.line_end)).content, **others}
        )
        comparison = Comparison(original, result)
        found = _corrected(corrections, comparison)
        if found == corrections:
            break
        corrections = found
    if fault := comparison.first_fault():
        raise fault
    return Translation(result, tuple(dict.fromkeys(notes)), len(original.variants))


def _corrected(earlier: Corrections, comparison: Comparison) -> Corrections:
    """The variant keys can be compared only once every name is defined."""
    if optional := comparison.undefined - earlier.optional:
        return Corrections(earlier.optional | optional)
    if earlier.missing_keys or earlier.surplus_keys:
        return earlier
    return Corrections(earlier.optional, *comparison.keys_to_correct())


def _recipe_text(original: Original, corrections: Corrections, batch_file: str) -> tuple[str, list[Note]]:
    template, context = read_template(
        original.selected, VariantKeys(original.key_values, corrections.optional)
    )
    is_listed = all(CRAN_KEY in view.variants.nodes for view, _ in original.variants)
    if CRAN_KEY in original.mentioned and not is_listed:
        context.entries = {CRAN_KEY: Entry(0, literal(cran_address())), **context.entries}
    draft = Draft(original, template, corrections, batch_file)
    document = recipe(draft, parse_template(template, original.selected), context)
    open_items_for_untranslated(draft, document, template.untranslated)
    place_comments(document, template.comments, original.selected.lines)
    return document_text(document), draft.notes
